"""The shop that gets an order for each of Duely's."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from duely.billing.subscriptions.customer import Country
from duely.billing.values import Id, Text, Value

_NEEDED = {
    "woocommerce": ("url", "consumer_key", "consumer_secret"),
    "magento": ("url", "consumer_key", "consumer_secret", "access_token", "access_token_secret"),
}


def _home_page(url: str) -> str:
    parts = urlsplit(url)
    plain = url.isascii() and not (parts.query or parts.fragment or parts.username)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not plain:
        raise ValueError("must be the shop's home page, such as https://shop.example")
    return url.rstrip("/")


class ShopSettings(Value):
    kind: Literal["woocommerce", "magento"] | None = None
    url: Annotated[str, AfterValidator(_home_page)] | None = None
    consumer_key: SecretStr | None = None
    consumer_secret: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    """WooCommerce only. Without it, news comes by polling alone."""
    access_token: SecretStr | None = None
    access_token_secret: SecretStr | None = None
    store_code: Id = "default"
    store_id: Annotated[int, Field(ge=1)] = 1
    default_country: Country | None = None
    """For a subscription without an address. These five are Magento's."""
    link_customers: bool | Literal["same_email"] = "same_email"
    """When a customer ID that is a number means that account in the shop."""
    payment_methods: dict[str, Text] = {}
    """The shop's code for a gateway or a way of paying by hand, where the default does not suit."""
    timeout: Annotated[float, Field(gt=0, le=60)] = 20
    lost_reply_wait: Annotated[float, Field(gt=0, le=3600)] = 300
    """Seconds that the shop may still be working on a request that got no reply."""
    poll_seconds: Annotated[float, Field(gt=0, le=86_400)] = 300

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind is None:
            if self.url:
                raise ValueError("kind: must be woocommerce or magento, since url is set")
        elif missing := [name for name in _NEEDED[self.kind] if not getattr(self, name)]:
            raise ValueError(f"{self.kind} needs {', '.join(missing)}")
        return self
