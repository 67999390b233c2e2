def subtotal(prices: list[int]) -> int:
    return sum(prices)


def total(prices: list[int], discount_percent: int = 0) -> int:
    """What the customer pays, in cents."""
    amount = subtotal(prices)
    if discount_percent:
        amount += amount * discount_percent // 100
    return amount


def saving(prices: list[int], discount_percent: int) -> int:
    return subtotal(prices) - total(prices, discount_percent)
