from shop import cart


def test_total():
    assert cart.total([450, 900]) == 1350


def test_discount():
    assert cart.total([450, 900], discount_percent=10) == 1215


def test_a_full_discount_leaves_nothing_to_pay():
    assert not cart.total([450], discount_percent=100)


def test_a_discount_is_a_saving():
    assert cart.saving([450, 900], discount_percent=20) == 270
