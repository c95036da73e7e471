import re
from datetime import timedelta

from sqlalchemy import select

from duely.ledger.tables.staff import staff as accounts
from duely.ledger.tables.staff import staff_sessions
from duely.operations.access import staff
from duely.operations.safeguards import charging
from duely.web.console import actions, alerts, lists, reports, subscription
from tests.console.conftest import PASSWORD, desk_at, text_of
from tests.support.cli import run_cli


def routes(method, id):
    values = {"id": id, "name": "pause", "purpose": "portal", "verb": "grant", "sheet": "orders"}
    for part in (lists, subscription, actions, alerts, reports):
        for route in part.router.routes:
            if method in route.methods:
                yield route.path.format(**values | ({"id": 1} if "alerts" in route.path else {}))


async def test_nothing_is_open_to_a_stranger(stranger):
    for method in ("GET", "POST"):
        for path in routes(method, "sub_1"):
            response = await stranger.http.request(method, path)
            assert response.url.path == "/console/sign-in", path


async def test_signing_in_leads_to_the_page_that_was_wanted_and_signing_out_ends_it(stranger):
    response = await stranger.sign_in(path="/sign-in?then=/dunning")
    assert response.url.path == "/console/dunning"
    assert "HttpOnly" in response.history[0].headers["set-cookie"]
    token = stranger.http.cookies["duely_console"]
    await stranger.press("", "Sign out")
    assert stranger.http.cookies["duely_console"] == token
    assert "Sign in to Duely" in await stranger.text("")


async def test_signing_in_never_leads_outside_the_console(stranger):
    response = await stranger.sign_in(path="/sign-in?then=/../mail")
    assert response.url.path == "/console"


async def test_signing_in_keeps_the_query(stranger):
    asked = {"q": "Müller & Söhne #3/4?", "status": "active"}
    sent_to = (await stranger.http.get("/console/subscriptions", params=asked)).url
    form = stranger.forms_in(await stranger.http.get(sent_to))["Sign in"]
    form.action = str(sent_to)
    response = await form.send(name=stranger.name, password=PASSWORD)
    assert (response.url.path, dict(response.url.params)) == ("/console/subscriptions", asked)


async def test_after_five_wrong_passwords_even_the_right_one_must_wait(stranger):
    for _ in range(5):
        assert (await stranger.sign_in("not the password")).status_code == 401
    response = await stranger.sign_in()
    assert response.status_code == 429
    assert 0 < int(response.headers["retry-after"]) <= 300


async def test_a_form_needs_its_own_sessions_token_and_our_own_origin(shop, operator, stranger):
    story = await shop.subscribe()
    cancel = (await operator.forms(f"/subscriptions/{story.id}"))["Cancel now"]
    another = (await stranger.forms("/sign-in"))["Sign in"].fields["token"]
    for token in ("", "é.é", another):
        assert (await cancel.send(token=token)).status_code == 403
    elsewhere = {"sec-fetch-site": "cross-site"}
    response = await operator.http.post(cancel.action, data=cancel.fields, headers=elsewhere)
    assert response.status_code == 403
    unsigned = {"name": stranger.name, "password": PASSWORD}
    assert (await stranger.http.post("/console/sign-in", data=unsigned)).status_code == 403
    assert (await story.show()).status == "active"


async def test_a_viewer_sees_everything_and_can_change_nothing(shop):
    story = await shop.subscribe()
    async with desk_at(shop, "viewer") as viewer:
        forms = await viewer.forms(f"/subscriptions/{story.id}")
        assert list(forms) == list(await viewer.forms("/alerts")) == ["Sign out"]
        assert "Cycle 1" in await viewer.text(f"/subscriptions/{story.id}")
        for path in routes("POST", story.id):
            response = await viewer.http.post(path, data=forms["Sign out"].fields | {"reason": "x"})
            assert (response.status_code, "viewer cannot" in text_of(response)) == (403, True), path
    assert (await story.show()).status == "active"
    assert not (await charging.status(shop.services)).stopped


async def test_a_session_expires(stranger, monkeypatch):
    monkeypatch.setattr(staff, "SESSION_LIFE", timedelta(0))
    assert (await stranger.sign_in()).url.path == "/console/sign-in"


async def test_accounts_are_managed_from_the_command_line(shop):
    added = (await run_cli(shop, "staff", "add", "Noor", "--json")).json
    assert (added["name"], added["role"]) == ("noor", "viewer")
    token = await staff.sign_in(shop.services, "NOOR", added["password"])
    async with shop.services.ledger.reading() as connection:
        kept = str((await connection.execute(select(accounts.join(staff_sessions)))).all())
    assert re.search(r"'noor', 'viewer', '\$argon2id\$", kept)
    assert token not in kept
    assert (await run_cli(shop, "staff", "add", "noor", "--json")).error["code"] == "name_taken"

    change = ("staff", "password", "noor", "--password-stdin")
    assert (await run_cli(shop, *change, stdin="short\n")).status == 2
    assert (await run_cli(shop, *change, stdin=f"{PASSWORD}\n")).status == 0
    assert await staff.signed_in(shop.services, token) is None
    assert await staff.sign_in(shop.services, "noor", added["password"]) is None

    await run_cli(shop, "staff", "role", "noor", "operator")
    token = await staff.sign_in(shop.services, "noor", PASSWORD)
    assert (await staff.signed_in(shop.services, token)).may_change
    await run_cli(shop, "staff", "remove", "noor")
    assert await staff.signed_in(shop.services, token) is None
