"""Pages that Duely serves for gateways that host none. Card numbers go straight to the gateway."""

from abc import abstractmethod
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any, ClassVar

from itsdangerous import BadData, URLSafeSerializer
from jinja2 import Environment, PackageLoader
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


@cache
def _templates() -> Environment:
    return Environment(loader=PackageLoader("duely", "gateways"), autoescape=True)


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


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
        )
        ticket = self._signer().dumps(visit.model_dump(mode="json"))
        return OpenPage(id=page_id, url=f"/gateways/{self.name}/{ticket}")

    def visit(self, ticket: str) -> Visit | None:
        """None unless this account issued the ticket and it is still good."""
        try:
            visit = Visit.model_validate(self._signer().loads(ticket))
        except BadData:
            return None
        return visit if real_time.now() < visit.expires_at else None

    def _signer(self) -> URLSafeSerializer:
        return URLSafeSerializer(self._secret.get_secret_value(), salt=f"duely/form/{self.name}")
