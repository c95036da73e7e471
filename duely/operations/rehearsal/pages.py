"""Opens a hosted page as a recovery link would, and closes it unused."""

from urllib.parse import urlsplit

from duely import real_time
from duely.billing.answers import NotSent, Unknown
from duely.billing.money import Money
from duely.billing.payments.pages import PAGE_LIFE
from duely.gateways.forms import OwnForm
from duely.gateways.protocol import Gateway, Page
from duely.gateways.rehearsal import EMAIL, SUBSCRIPTION, TestAccount
from duely.operations.rehearsal.verdicts import Failed, described


def amounts(gateway: Gateway, price: Money) -> list[Money]:
    """One for each kind of page, since an account can allow one kind and refuse the other."""
    nothing = Money(minor=0, currency=price.currency)
    return [price] * gateway.pages_take_money + [nothing] * gateway.pages_save_methods


def new_page(reference: str, amount: Money) -> Page:
    return Page(
        reference=reference,
        subscription=SUBSCRIPTION,
        cycle=3 if amount.minor else None,
        amount=amount,
        description="Duely's rehearsal",
        customer_id=SUBSCRIPTION,
        gateway_customer=None,
        email=EMAIL,
        locale="en_US",
        expires_at=real_time.now() + PAGE_LIFE,
    )


async def try_page(gateway: Gateway, account: TestAccount, page: Page, base_url: str) -> str:
    """Says which kind of page it was."""
    kind = "a page to pay" if page.amount.minor else "a page to save a method"
    opened = await gateway.open_page(page, f"{base_url}/")
    if isinstance(gateway, OwnForm) and (visit := gateway.visit(opened.url.rpartition("/")[2])):
        # The gateway is asked for its card fields only when Duely's own form is shown.
        address = urlsplit(base_url)
        await gateway.form_values(visit, f"{address.scheme}://{address.netloc}")
    closed = await gateway.close_page(page, opened.id)
    if isinstance(closed, NotSent):
        return kind
    if isinstance(closed, Unknown) and not account.closes_pages_at_once:
        return f"{kind} (not seen to close)"
    raise Failed(f"Duely opened {kind}, but on closing it was {described(closed)}")
