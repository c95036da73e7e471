import shutil
import ssl
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from aiosmtpd.smtp import AuthResult
from sqlalchemy import insert, select, update

from duely.billing.errors import Unavailable
from duely.ledger import alerts
from duely.ledger.tables.timeline import outbox
from duely.notify import smtp
from duely.notify.letters import Letter
from duely.settings import Settings
from tests.support.servers import eventually
from tests.support.signups import PAYS, SOFT, card
from tests.support.storefront import STAFF, MailServer, text_of


@pytest.fixture
async def server():
    server = MailServer()
    await server.start()
    yield server
    server.stop()


async def failed_mail(shop, story):
    async def probe():
        query = select(outbox).where(
            outbox.c.channel == "mail",
            outbox.c.subscription_id == story.id,
            outbox.c.last_error.is_not(None),
        )
        async with shop.services.ledger.reading() as connection:
            return (await connection.execute(query)).first()

    return await eventually(probe)


async def age_mail(shop, story, age):
    now = datetime.now(UTC)
    aged = update(outbox).values(created_at=now - age, available_at=now)
    async with shop.services.ledger.statement() as connection:
        await connection.execute(aged.where(outbox.c.subscription_id == story.id))


async def test_an_hour_without_smtp_delays_no_charge_and_drops_only_what_has_become_untrue(shop):
    shop.smtp.stop()
    try:
        story = await shop.renewed_on_1_march(SOFT)
        await story.set_method(card(PAYS))
        await story.advance(days=32)
        assert await story.charges() == [(2, "declined"), (2, "paid"), (3, "paid")]
        assert "cannot be used" in (await failed_mail(shop, story)).last_error
        await age_mail(shop, story, timedelta(hours=1))
    finally:
        await shop.smtp.start()

    orders = [cycle.order_id for cycle in (await story.show()).cycles[1:]]
    assert sorted(await shop.subjects(story)) == sorted(
        f"Your receipt for order {order}" for order in orders
    )


async def test_an_address_refused_for_good_is_tried_once_and_staff_are_told(shop):
    story = shop.story()
    address = story.signup["customer"]["email"]
    shop.smtp.refusals[address] = f"550 5.1.1 {address} is unknown"
    await story.subscribe()

    assert await shop.mails(story) == []

    assert shop.smtp.offered.count(address) == 1
    [alert] = (await story.show()).alerts
    assert alert.message.endswith("(receipt): the SMTP server refused it with 550 5.1.1")
    assert any(story.id in mail["subject"] for mail in shop.smtp.to(STAFF))


@pytest.mark.parametrize(
    ("command", "reply"),
    [
        ("RCPT", "550 5.1.1 <ada@example.com>: User unknown in relay recipient table"),
        ("RCPT", "550-5.1.1 The email account that you tried to reach\r\n550 5.1.1 is not there"),
        ("RCPT", "556 5.1.10 Domain example.com does not accept mail (nullMX)"),
        ("RCPT", "501 5.1.3 Bad recipient address syntax"),
        ("RCPT", "550 5.2.1 The email account that you tried to reach is disabled"),
        ("RCPT", "550 5.5.0 Requested action not taken: mailbox unavailable"),
        ("RCPT", "550 Unrouteable address"),
        ("RCPT", "550 ada@example.com is unknown"),
        ("RCPT", "550 No such user <sender@example.com>"),
        ("RCPT", "501 Invalid RCPT TO address provided"),
        ("DATA", "550 5.1.1 User unknown"),
    ],
)
async def test_a_wrong_address_is_given_up(server, command, reply):
    with pytest.raises(smtp.Undeliverable, match=reply[:3]):
        await send_refused(server, command, reply)


@pytest.mark.parametrize(
    ("command", "reply"),
    [
        ("DATA", "550 5.4.5 Daily user sending limit exceeded"),
        ("RCPT", "550 5.4.5 Daily user sending limit exceeded"),
        ("RCPT", "554 5.7.1 <ada@example.com>: Relay access denied"),
        ("RCPT", "554 5.7.1 <ada@example.com>: Recipient address rejected: Access denied"),
        ("RCPT", "550 5.1.0 <billing@hillside.example>: Sender address rejected: User unknown"),
        ("RCPT", "550 5.1.8 Access denied, bad outbound sender"),
        ("RCPT", "550 5.2.1 The user is receiving mail at a rate that prevents delivery"),
        ("RCPT", "552 5.2.2 Mailbox full"),
        ("RCPT", "530 5.7.0 Authentication required"),
        ("RCPT", "550 relay not permitted"),
        ("RCPT", "550-Unrouteable address\r\n550 Sender verify failed"),
        ("RCPT", "550 Mailbox unavailable: rejected by policy"),
        ("RCPT", "550 No"),
        ("RCPT", "550 5.1.2 Relay not allowed."),
        ("RCPT", "550 Your account is disabled"),
        ("MAIL", "550 5.1.1 User unknown"),
        ("DATA", "554 Message rejected: Email address is not verified"),
        ("DATA", "550 Invalid address"),
    ],
)
async def test_any_other_refusal_may_pass(server, command, reply):
    with pytest.raises(smtp.Rejected, match=reply[:3]):
        await send_refused(server, command, reply)


async def send_refused(server, command, reply):
    async def refuse_address(server, session, envelope, address, options):
        return reply

    async def refuse_data(server, session, envelope):
        return reply

    setattr(server, f"handle_{command}", refuse_data if command == "DATA" else refuse_address)
    letter = Letter("ada@example.com", "Hi", "Hi", "<p>Hi</p>")
    await smtp.send(Settings(mail=server.settings), letter, "evt_1")


async def test_a_sender_that_the_server_cannot_spell_is_no_fault_of_the_recipient(server):
    settings = Settings(mail=server.settings | {"sender": "zoë@hillside.example"})
    with pytest.raises(Unavailable):
        await smtp.send(settings, Letter("ada@example.com", "Hi", "Hi", "<p>Hi</p>"), "evt_1")


async def test_over_a_quota_mail_is_kept_and_staff_get_one_alert_that_names_nobody(own_shop):
    async with own_shop() as shop:
        stories = [shop.story(), shop.story()]
        for address in (STAFF, *(story.signup["customer"]["email"] for story in stories)):
            user = address.partition("@")[0]
            shop.smtp.refusals[address] = f"550 5.4.5 <{address}>: Daily limit exceeded for {user}"
        for story in stories:
            await story.subscribe()
            assert (await failed_mail(shop, story)).last_error.endswith("refuses with 550 5.4.5")

        async with shop.services.ledger.reading() as connection:
            [alert] = await alerts.open_after(connection, 0, 10)
        assert (alert.kind, alert.subscription_id) == ("undeliverable", None)
        assert '"550 5.4.5 [address] Daily limit exceeded for [address]"' in alert.message

        shop.smtp.refusals.clear()
        assert [len(await shop.mails(story)) for story in stories] == [1, 1]

        async def mailed_to_staff():
            return shop.smtp.to(STAFF)

        [mail] = await eventually(mailed_to_staff)
        assert "5.4.5" in text_of(mail)


async def test_a_passing_refusal_is_retried_for_five_days_and_logs_no_address(shop):
    story = shop.story()
    address = story.signup["customer"]["email"]
    shop.smtp.refusals[address] = f"451 4.7.1 {address} is greylisted"
    await story.subscribe()
    assert (await failed_mail(shop, story)).last_error.endswith("SMTPRecipientsRefused 451")

    await age_mail(shop, story, timedelta(days=5))

    view = await story.shown_when(lambda view: view.alerts)
    assert "given up after 5 days" in view.alerts[0].message


async def test_a_mail_that_was_sent_just_before_a_crash_is_not_sent_again(shop):
    story = shop.story()
    address = story.signup["customer"]["email"]
    shop.smtp.refusals[address] = "451 Later"
    await story.subscribe()
    row = await failed_mail(shop, story)
    del shop.smtp.refusals[address]
    await shop.mails(story)

    async with shop.services.ledger.statement() as connection:
        await connection.execute(insert(outbox), row._asdict())

    assert len(await shop.mails(story)) == 1


async def test_a_header_holds_no_more_than_its_text(server):
    encoded = "=?utf-8?q?x=0D=0ABcc:_eve@example.com?="
    settings = Settings(mail=server.settings, merchant={"name": f'Zoë, "Shop" {encoded}'})

    await smtp.send(settings, Letter("ada@bücher.example", encoded, "Hi", "<p>Hi</p>"), "evt_1")

    [(recipient, mail)] = server.received
    assert recipient == "ada@xn--bcher-kva.example"
    assert mail["bcc"] is None
    assert mail["subject"].replace("\N{ZERO WIDTH SPACE}", "") == encoded
    [sender] = mail["from"].addresses
    assert sender.addr_spec == "billing@hillside.example"
    assert text_of(mail).strip() == "Hi"


async def test_the_check_sends_nothing_and_never_falls_back_to_plain_text(server):
    await smtp.check_smtp(Settings(mail=server.settings))

    with pytest.raises(Unavailable, match="STARTTLS"):
        await smtp.check_smtp(Settings(mail=server.settings | {"smtp_security": "starttls"}))
    assert server.offered == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
@pytest.mark.filterwarnings("ignore:Requiring AUTH while not requiring TLS")
@pytest.mark.parametrize("security", ["starttls", "tls"])
async def test_a_login_goes_only_to_a_server_whose_certificate_is_trusted(
    tmp_path, monkeypatch, security
):
    pem = tmp_path / "server.pem"
    make = (
        "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(pem)

    def log_in(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"right", handled=False)

    options = {"authenticator": log_in, "auth_required": True, "enable_SMTPUTF8": True}
    if security == "starttls":
        server = MailServer(tls_context=context, require_starttls=True, **options)
        await server.start()
    else:
        # aiosmtpd counts only STARTTLS as encryption.
        server = MailServer(auth_require_tls=False, **options)
        await server.start(ssl=context)

    async def send(password):
        login = {"smtp_security": security, "smtp_username": "shop", "smtp_password": password}
        letter = Letter("zoë@example.com", "Hi", "Hi", "<p>Hi</p>")
        await smtp.send(Settings(mail=server.settings | login), letter, "evt_1")

    with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
        await send("right")
    monkeypatch.setattr(smtp, "tls_context", lambda: ssl.create_default_context(cafile=pem))
    with pytest.raises(Unavailable, match="535"):
        await send("wrong")
    await send("right")
    server.stop()
    assert len(server.to("zoë@example.com")) == 1


async def test_with_no_smtp_server_mail_is_shown_to_this_machine_alone(own_shop, shop):
    async with own_shop(mail={"smtp_host": None, "skip": ["receipt"]}) as local:
        for token in (PAYS, SOFT):
            await local.mails(await local.renewed_on_1_march(token))

        listing = (await local.http.get("/mail")).text
        assert "Your payment did not go through" in listing
        assert "receipt" not in listing
        assert "/recovery/" in (await local.http.get("/mail/1")).text
        for headers in ({"x-forwarded-for": "127.0.0.1"}, {"host": "billing.example.com"}):
            for path in ("/mail", "/mail/1", "/mail/1/text"):
                assert (await local.http.get(path, headers=headers)).status_code == 404
    assert (await shop.http.get("/mail")).status_code == 404
