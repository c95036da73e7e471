"""What a customer chose shows wherever the line does, and stays text."""

from tests.support.cli import run_cli
from tests.support.storefront import text_of

OPTIONS = {"Grind": "<b>Fine</b>", "items": "2"}
AS_TEXT, AS_HTML = "Grind: <b>Fine</b>, items: 2", "Grind: &lt;b&gt;Fine&lt;/b&gt;, items: 2"


async def test_staff_and_the_customer_see_the_options(shop, operator):
    coffee = {"name": "Coffee", "unit_price": "20.00", "options": OPTIONS}
    story = await shop.subscribe(lines=[coffee], first_cycle="charge")
    [cycle] = (await story.shown_when(lambda view: view.cycles and view.cycles[0].order_id)).cycles
    portal = await shop.link(story, "portal")

    assert cycle.lines[0].options == OPTIONS
    assert "<b>Fine</b>" in (await run_cli(shop, "show", story.id)).out
    assert (await operator.http.get(f"/console/subscriptions/{story.id}")).text.count(AS_HTML) == 2
    for url in (portal, f"{portal}/orders/{cycle.order_id}"):
        assert AS_HTML in (await shop.http.get(url)).text
    mails = await shop.mails(story)
    assert any(AS_TEXT in text_of(mail) and AS_HTML in text_of(mail, "html") for mail in mails)
