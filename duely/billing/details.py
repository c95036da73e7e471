"""Details that the shop or the customer keeps up to date. An open cycle's bill stays as it is."""

from duely.billing.commands import CUSTOMER, Update
from duely.billing.draft import Draft
from duely.billing.effects import Kind
from duely.billing.errors import InvalidInput, Refused

_OF_CUSTOMER = {"name", "email", "locale"}
_OF_SUBSCRIPTION = {"billing_address", "shipping_address", "metadata"}
_OF_PRICE = {"tax_rates", "shipping"}


def update(draft: Draft, command: Update) -> None:
    subscription = draft.subscription
    editable = _OF_CUSTOMER | _OF_SUBSCRIPTION | _OF_PRICE
    given = {name: value for name, value in command if name in editable and value is not None}
    if not given:
        raise InvalidInput(f"give at least one of {', '.join(sorted(editable))}")
    if command.actor == CUSTOMER and given.keys() & _OF_PRICE:
        raise Refused("not_allowed", "Only the shop can change tax and shipping")

    changes = {name: given[name] for name in given.keys() & _OF_CUSTOMER}
    subscription.customer = subscription.customer.model_copy(update=changes)
    for name in given.keys() & _OF_SUBSCRIPTION:
        setattr(subscription, name, given[name])
    lines = subscription.terms.lines
    if command.tax_rates is not None:
        if len(command.tax_rates) != len(lines):
            raise InvalidInput(f"tax_rates: give one rate for each of the {len(lines)} lines")
        lines = tuple(
            line.model_copy(update={"tax_rate": rate})
            for line, rate in zip(lines, command.tax_rates, strict=True)
        )
    shipping = command.shipping or subscription.terms.shipping
    subscription.terms = subscription.terms.but(lines=lines, shipping=shipping)
    fields = sorted(given)
    draft.note(Kind.UPDATED, f"Updated {', '.join(fields).replace('_', ' ')}", fields=fields)
