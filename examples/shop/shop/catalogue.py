from shop import api


def prices(service: str) -> dict[str, int]:
    """The price of each product, in euro cents."""
    return {product["name"]: product["cents"] for product in api.call(f"{service}/products")}
