"""The settings that every gateway has."""

import hashlib
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from duely.billing.values import Value


def _base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be a URL such as http://127.0.0.1:8400")
    return url.rstrip("/")


def _fits_a_header(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("must be one line of ASCII text")
    return SecretStr(text)


Secret = Annotated[SecretStr, AfterValidator(_fits_a_header)]


class GatewayOptions(Value):
    api_base: Annotated[str, AfterValidator(_base_url)] | None = None
    charges_per_second: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    timeout: Annotated[float, Field(gt=0, le=20)] = 20
    """Seconds to wait for one reply."""


def fingerprint(*parts: str | None) -> str:
    """Stands for credentials without revealing them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
