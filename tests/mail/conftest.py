from tests.support.storefront import own_shop, shop  # noqa: F401
