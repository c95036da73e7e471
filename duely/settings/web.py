from typing import Annotated

from pydantic import Field, SecretStr

from duely.billing.values import Value


class WebSettings(Value):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 8400
    public_url: str | None = None
    """Where customers and gateways reach `duely serve`."""
    link_keys: tuple[SecretStr, ...] = ()
    """The first signs links, and all of them verify."""
