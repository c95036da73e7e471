"""Renders a mail. One template gives both the HTML and the plain text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template, TemplateSyntaxError
from markupsafe import Markup

from duely.billing.errors import InvalidInput
from duely.notify.formats import ink_on
from duely.settings.merchant import Merchant

_BUILT_IN = Path(__file__).with_name("templates")
_BLANK_LINES = re.compile(r"\n{2,}")


@dataclass(frozen=True)
class Letter:
    recipient: str
    subject: str
    text: str
    html: str


class _Edition:
    """The templates, with the parts and the layout of one format."""

    def __init__(self, folders: Sequence[Path], merchant: Merchant, suffix: str) -> None:
        self.environment = Environment(
            loader=FileSystemLoader(folders, encoding="utf-8-sig"),
            autoescape=suffix == "html",
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        shared: dict[str, Any] = self.environment.globals
        shared |= {"merchant": merchant, "ink": ink_on(merchant.colour)}
        parts = vars(self.environment.get_template(f"parts.{suffix}").module)
        shared |= {name: macro for name, macro in parts.items() if not name.startswith("_")}
        self.layout = self.environment.get_template(f"layout.{suffix}")
        self._names = set(self.environment.list_templates())

    def template(self, name: str, locale: str) -> Template:
        choices = (f"{locale}/{name}.j2", f"{locale.partition('_')[0]}/{name}.j2")
        own = next((choice for choice in choices if choice in self._names), f"{name}.j2")
        return self.environment.get_template(own)


class Stationery:
    def __init__(self, merchant: Merchant, overrides: Path | None) -> None:
        folders = [overrides, _BUILT_IN] if overrides else [_BUILT_IN]
        self.text = _Edition(folders, merchant, "txt")
        self.html = _Edition(folders, merchant, "html")

    def write(self, name: str, recipient: str, locale: str, facts: Mapping[str, Any]) -> Letter:
        """Raises jinja2's TemplateError where a merchant's template is at fault."""
        plain = self.text.template(name, locale).make_module(dict(facts))
        subject = " ".join(vars(plain)["subject"].split("\n")).strip()
        # A part is indented in plain text and is an element in HTML. The rest is prose.
        text = [
            block if block.startswith(" ") else block.replace("\n", " ")
            for block in _blocks(str(plain))
        ]
        html = [
            Markup(block if block.startswith("<") else f'<p style="margin:0 0 16px">{block}</p>')
            for block in _blocks(self.html.template(name, locale).render(facts))
        ]
        return Letter(
            recipient=recipient,
            subject=subject,
            text=self.text.layout.render(facts, subject=subject, blocks=text),
            html=self.html.layout.render(facts, subject=subject, blocks=html),
        )


stationery = cache(Stationery)


def check_templates(merchant: Merchant, overrides: Path) -> None:
    """Finds a merchant's typing error at start-up, and not when a mail is due."""
    try:
        environment = stationery(merchant, overrides).text.environment
        for name in environment.list_templates(["j2"]):
            template = environment.get_template(name)
            if not re.search(r"set\s+subject\b", Path(template.filename or "").read_text("utf-8")):
                raise InvalidInput(f"Bad setting mail.templates: {name} sets no subject")
    except TemplateSyntaxError as error:
        place = f"{error.name}, line {error.lineno}"
        raise InvalidInput(f"Bad setting mail.templates: {place}: {error.message}") from None


def _blocks(body: str) -> list[str]:
    return [block.strip("\n") for block in _BLANK_LINES.split(body) if block.strip()]
