"""The `adyen` settings."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from duely.billing.values import Text
from duely.gateways.options import GatewayOptions, Secret


def _hexadecimal(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"([0-9A-Fa-f]{2})+", key.get_secret_value()):
        raise ValueError("must be the hexadecimal key that the Customer Area shows")
    return key


HmacKey = Annotated[Secret, AfterValidator(_hexadecimal)]


class AdyenOptions(GatewayOptions):
    api_key: Secret
    merchant_account: Text
    live_url_prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    """Adyen's keys do not say whether they are live. Having this does."""
    webhook_hmac_key: HmacKey | None = None
    token_webhook_hmac_key: HmacKey | None = None
    """Token events are a webhook of their own, which may have another key."""
    webhook_username: Text | None = None
    webhook_password: Secret | None = None

    @model_validator(mode="after")
    def _live_only_by_prefix(self) -> Self:
        host = urlsplit(self.api_base or "").hostname or ""
        if self.api_base and (self.live or "-live" in host or "adyenpayments" in host):
            raise ValueError(
                "api_base is for a sandbox; for live payments set live_url_prefix alone"
            )
        return self

    @model_validator(mode="after")
    def _webhooks_have_a_password(self) -> Self:
        if self.webhook_hmac_key and not (self.webhook_username and self.webhook_password):
            raise ValueError(
                "webhook_hmac_key needs webhook_username and webhook_password, because Adyen's "
                "signature does not cover a saved card's token"
            )
        return self

    @property
    def live(self) -> bool:
        return self.live_url_prefix is not None

    @property
    def checkout_url(self) -> str:
        if self.live:
            return f"https://{self.live_url_prefix}-checkout-live.adyenpayments.com/checkout/v72"
        return f"{self.api_base or 'https://checkout-test.adyen.com'}/v72"
