import shop


def test_rate():
    assert shop.RATE > 0, "no rate"
