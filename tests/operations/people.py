"""A customer whose every detail is easy to find again, in a log or in a table."""

from tests.support.signups import STOLEN
from tests.support.storefront import link_in

EMAIL, LATER_EMAIL = "zelda.quill@example.com", "zq.later@example.com"
ADDRESS = {
    "name": "Zelda Quill",
    "company": "Quillworks",
    "line1": "7 Larkspur Lane",
    "city": "Oberammergau",
    "postcode": "ZQ9 7XY",
    "phone": "+49 8822 555",
    "country": "DE",
}
SIGNUP = {
    "customer": {"id": "c42", "email": EMAIL, "name": "Zelda Quill"},
    "billing_address": ADDRESS,
    "shipping_address": ADDRESS | {"country": "AT"},
    "metadata": {"note": "likes marmalade"},
    "payment_method": {"gateway": "stripe", "customer": "cus_zelda", "token": STOLEN},
}
DETAILS = [
    *("zelda", "quill", "zq.later", "larkspur", "oberammergau", "zq9 7xy", "8822 555", "marmalade"),
    *("pm_", '"last4":'),
]


def details_in(text):
    return [detail for detail in DETAILS if detail in text.lower()]


async def recover_and_save_another_card(shop):
    """Is declined, pays by the mailed link, and saves a card. Gives the story and its links."""
    story = await shop.subscribe(**SIGNUP)
    links = [link_in((await shop.mails(story))[0]), await shop.link(story, "portal")]
    for page, action in ((links[0], "pay"), (f"{links[1]}/method", "method")):
        before = (await story.show()).payment_method.token
        hosted = await shop.hosted_page(page, action)
        links.append((await shop.http.post(hosted, data={"card": "pays"})).headers["location"])
        await shop.http.get(links[-1])
        await story.shown_when(lambda view, before=before: view.payment_method.token != before)
    return story, links
