from tests.support.browser import browser, page  # noqa: F401
from tests.support.storefront import own_shop, shop  # noqa: F401
