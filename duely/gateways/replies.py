"""What came back from one HTTP request, with the failures sorted by what they prove."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from duely.billing.answers import Unknown
from duely.gateways.protocol import TryLater

Json = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    status: int | None
    """None when there was no reply, or none that could be read."""
    body: Json = field(default_factory=dict)
    code: str | None = None
    """The gateway's error code, or the kind of network failure. Never its free text."""
    headers: Mapping[str, str] = field(default_factory=dict)
    unsent: bool = False

    @classmethod
    def lost(cls, error: BaseException) -> "Reply":
        import httpx2

        never_connected = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
        return cls(None, code=type(error).__name__, unsent=isinstance(error, never_connected))

    @classmethod
    def unreadable(cls, status: int | None) -> "Reply":
        """Not in the gateway's own words, so perhaps a proxy's: only a 429 proves anything."""
        return cls(429 if status == 429 else None, code=f"unreadable HTTP {status}")

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def denied(self) -> bool:
        return self.status in (401, 403)

    def __str__(self) -> str:
        status = f"HTTP {self.status}" if self.status else "no reply"
        return f"{status} ({self.code})" if self.code else status

    def unknown(self) -> Unknown:
        return Unknown(reason=str(self))

    def or_try_later(self) -> "Reply":
        """Raises if the request certainly did nothing and is worth repeating."""
        if self.unsent or self.status == 429:
            raise TryLater(str(self))
        return self
