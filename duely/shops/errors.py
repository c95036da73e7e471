"""How a call to a shop fails, sorted by what that proves."""

from duely.billing.errors import DuelyError


class ShopError(DuelyError):
    def __init__(self, message: str, shop_code: str = "") -> None:
        super().__init__("shop_error", message)
        self.shop_code = shop_code


class ShopUnreachable(ShopError):
    """The request did nothing, and is worth repeating as it is."""


class ShopDenied(ShopUnreachable):
    """The address or the credentials are wrong, so it takes a person to mend it."""


class ShopRefused(ShopError):
    """The shop understood the request and will not do it."""


class ShopHasNoSuch(ShopRefused):
    pass


class ReplyLost(ShopError):
    """The shop may have done it, or may still be doing it."""
