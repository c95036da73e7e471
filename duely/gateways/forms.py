"""Pages that Duely serves for gateways that host none. Card numbers go straight to the gateway."""

from abc import abstractmethod
from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar

from itsdangerous import BadData, URLSafeSerializer
from pydantic import SecretStr

from duely import real_time
from duely.billing.payments.methods import PaymentMethod
from duely.billing.values import Value
from duely.gateways.adapter import SavesOnPages
from duely.gateways.protocol import OpenPage, Page


class Visit(Value):
    """All that a form needs. It travels, signed, in the form's address."""

    page_id: str
    reference: str
    description: str
    currency: str
    return_url: str
    expires_at: datetime
    locale: str | None = None


class OwnForm(SavesOnPages):
    name: ClassVar[str]

    @property
    @abstractmethod
    def _secret(self) -> SecretStr: ...

    @abstractmethod
    async def form_values(self, visit: Visit, origin: str) -> dict[str, Any]:
        """For this gateway's `form.html`. Raises GatewayError or TryLater."""

    async def submit(self, visit: Visit, fields: Mapping[str, str]) -> PaymentMethod | bool:
        """Saves the card that the gateway's script stood a token in for. False if it is refused.

        Gives the method itself where reading the page would be slow to find it.
        """
        return False

    def _form(self, page: Page, page_id: str, return_url: str) -> OpenPage:
        visit = Visit(
            page_id=page_id,
            reference=page.reference,
            description=page.description,
            currency=page.amount.currency,
            return_url=return_url,
            expires_at=page.expires_at,
            locale=page.locale,
        )
        ticket = self._signer().dumps(visit.model_dump(mode="json"))
        return OpenPage(id=page_id, url=f"/gateways/{self.name}/{ticket}")

    def visit(self, ticket: str) -> Visit | None:
        """None unless this account issued the ticket and it is still good."""
        visit = self._issued(ticket)
        return visit if visit and real_time.now() < visit.expires_at else None

    def locale_in(self, ticket: str) -> str | None:
        """The customer's, also once the ticket has expired."""
        visit = self._issued(ticket)
        return visit.locale if visit else None

    def _issued(self, ticket: str) -> Visit | None:
        try:
            return Visit.model_validate(self._signer().loads(ticket))
        except BadData:
            return None

    def _signer(self) -> URLSafeSerializer:
        return URLSafeSerializer(self._secret.get_secret_value(), salt=f"duely/form/{self.name}")
