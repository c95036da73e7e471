from bench.lives.shrink import story


def signed_up(at, terms, *steps):
    signup = {
        "id": "life",
        "customer": {"id": "ada", "email": "ada@example.com"},
        "currency": "EUR",
        "first_cycle": "charge",
        "payment_method": {"gateway": "stripe", "token": "stripe_1"},
    }
    return story(at, {"policy": {}, "signup": signup | terms}, *steps)
