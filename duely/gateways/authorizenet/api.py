"""Authorize.Net's settings and its one endpoint, which answers 200 whatever went wrong."""

from dataclasses import replace
from typing import Any, Self

from pydantic import model_validator

from duely.billing.money import Currency
from duely.billing.values import Text
from duely.gateways.options import Secret, TwoHostOptions
from duely.gateways.replies import Json, Reply
from duely.gateways.wire import Wire

# An error that is not listed may have come after the money moved.
_STATUSES = {
    **dict.fromkeys(("E00005", "E00006", "E00007", "E00008"), 401),
    **dict.fromkeys(("E00009", "E00010", "E00011", "E00044"), 403),
    **dict.fromkeys(("E00003", "E00004", "E00013", "E00014", "E00015", "E00039"), 400),
    "E00040": 404,
}


class AuthorizeNetOptions(TwoHostOptions):
    live_host = "api2.authorize.net"
    test_host = "apitest.authorize.net"

    login_id: Text
    transaction_key: Secret
    signature_key: Secret | None = None
    currency: Currency | None = None

    @model_validator(mode="after")
    def _knows_its_currency(self) -> Self:
        if self.currency is None and self.api_base is None:
            raise ValueError("set currency: an account takes every amount in its one currency")
        return self

    @property
    def form_url(self) -> str:
        host = self.api_base or f"https://{'accept' if self.live else 'test'}.authorize.net"
        return f"{host}/customer/addPayment"


def _error(body: Json) -> Any:
    messages = body.get("messages", {})
    return messages["message"][0]["code"] if messages.get("resultCode") == "Error" else None


class Api:
    def __init__(self, options: AuthorizeNetOptions) -> None:
        self._options = options
        self._wire = Wire(options.url, options.timeout, _error)

    async def call(self, name: str, **fields: Any) -> Reply:
        """The JSON is read as XML, so `fields` must be in the schema's order."""
        credentials = {
            "name": self._options.login_id,
            "transactionKey": self._options.transaction_key.get_secret_value(),
        }
        body = {f"{name}Request": {"merchantAuthentication": credentials, **fields}}
        reply = await self._wire.request("POST", "/xml/v1/request.api", json=body)
        if reply.ok and reply.code:
            return replace(reply, status=_STATUSES.get(reply.code, 500))
        return reply

    async def transact(self, kind: str, **fields: Any) -> Reply:
        request = {"transactionType": f"{kind}Transaction", **fields}
        return await self.call("createTransaction", transactionRequest=request)

    async def details(self, id: str) -> Reply:
        return await self.call("getTransactionDetails", transId=id)

    async def newest(self, name: str, **fields: Any) -> Reply:
        return await self.call(
            name,
            **fields,
            sorting={"orderBy": "submitTimeUTC", "orderDescending": "true"},
            paging={"limit": "1000", "offset": "1"},
        )

    async def close(self) -> None:
        await self._wire.close()


def settings(**values: str) -> Json:
    return {"setting": [{"settingName": name, "settingValue": v} for name, v in values.items()]}
