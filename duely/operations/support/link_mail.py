"""Staff have a link mailed, if the customer could use it."""

from duely.billing.errors import Refused
from duely.operations.access.links import Purpose
from duely.operations.outbox.mail import mail_fresh_link
from duely.operations.subscriptions.projection import Projection
from duely.operations.support.alert_inbox import note


def obstacle(projection: Projection, purpose: Purpose) -> Refused | None:
    subscription, overdue = projection.subscription, projection.subscription.overdue_cycle
    if subscription.dormant:
        return Refused("dormant", "The old system still writes to this customer")
    if subscription.customer.is_erased:
        return Refused("erased", "The customer is erased, and has no address")
    if not projection.services.settings.mail.sends("fresh_link"):
        return Refused("mail_off", "The fresh_link mail is turned off in the settings")
    if purpose == "checkout" and not projection.awaits_method:
        return Refused("has_method", "No link was sent: the checkout is over")
    if purpose == "recovery" and overdue and overdue.is_disputed:
        return Refused("disputed", f"No link was sent: {overdue.label} is disputed")
    if purpose == "recovery" and not (overdue and projection.payable):
        return Refused("nothing_owed", "No link was sent: nothing can be paid through one now")
    return None


async def send_link(projection: Projection, purpose: Purpose) -> bool:
    """False if one has just gone to the same address."""
    if refusal := obstacle(projection, purpose):
        raise refusal
    services, id = projection.services, projection.subscription.id
    if is_queued := await mail_fresh_link(services, id, purpose):
        async with services.ledger.transaction() as connection:
            await note(connection, id, f"Asked for a {purpose} link to be mailed", projection.actor)
    return is_queued
