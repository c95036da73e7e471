from types import SimpleNamespace
from typing import get_args

import pytest

from duely.billing.errors import InvalidInput
from duely.notify.formats import ink_on
from duely.notify.letters import Draft, Stationery, check_templates
from duely.operations.startup.requirements import require_sound_settings
from duely.settings import Settings
from duely.settings.mail import MailName
from duely.settings.merchant import Merchant

LIVE = {"mode": "live", "database_url": "postgresql://127.0.0.1/unused"}
WEB = {"public_url": "https://billing.example.com", "link_keys": ["k" * 32]}


def test_a_merchants_template_wins_and_one_for_the_language_wins_over_that(tmp_path):
    (tmp_path / "de").mkdir()
    (tmp_path / "receipt.j2").write_text("{% set subject %}Ta & bye{% endset %}\nFor\n{{ who }}")
    (tmp_path / "de/receipt.j2").write_text("{% set subject %}Danke{% endset %}\nFür {{ who }}")
    paper = Stationery(Merchant(), tmp_path)

    english, german = (
        paper.write(Draft("receipt", "ada@example.com", locale, {"who": "<Ada>"}))
        for locale in ("en_GB", "de_AT")
    )

    assert (english.subject, german.subject) == ("Ta & bye", "Danke")
    assert english.text.startswith("For <Ada>\n")
    assert "Ta &amp; bye</h1>" in english.html
    assert "Für &lt;Ada&gt;</p>" in german.html


@pytest.mark.parametrize(
    ("source", "fault"), [("\n{% if %}", r"receipt.j2, line 2"), ("Hi", "sets no subject")]
)
def test_a_broken_template_is_named_at_start_up(tmp_path, source, fault):
    (tmp_path / "receipt.j2").write_text(source)

    with pytest.raises(InvalidInput, match=fault):
        check_templates(Merchant(), tmp_path)


def test_every_mail_has_a_template():
    templates = Stationery(Merchant(), None).text.environment.list_templates(["j2"])

    assert set(templates) == {f"{name}.j2" for name in get_args(MailName)}


def test_a_button_is_legible_on_a_light_colour_and_on_a_dark_one():
    assert (ink_on("#ffd400"), ink_on("#0f6b5c")) == ("#000000", "#ffffff")


async def test_live_mode_names_all_that_it_lacks_and_starts_with_mail_turned_off():
    def services(**settings):
        return SimpleNamespace(
            gateways={}, gateways_before_rotation={}, settings=Settings(**LIVE | settings)
        )

    with pytest.raises(InvalidInput, match=r"web.public_url.*web.link_keys.*mail.smtp_host"):
        await require_sound_settings(services(web={"public_url": "http://billing.example.com"}))
    with pytest.raises(InvalidInput, match=r"needs mail.smtp_host"):
        await require_sound_settings(services(web=WEB))
    await require_sound_settings(services(web=WEB, mail={"enabled": False}))
