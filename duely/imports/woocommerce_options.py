"""What a customer chose for a line, out of the meta data that WooCommerce keeps on it."""

import html
import re
from collections.abc import Iterable

from duely.billing.plans.terms import MAX_OPTIONS
from duely.imports.entries import Entry, Json, one_line, quoted

Options = tuple[tuple[str, str], ...]

_ENTITY = re.compile(r"&#?\w+;|&(?:amp|lt|gt|quot|#039)(?![A-Za-z]*;)")
"""The exporter drops every semicolon from an option, also an entity's."""
# The exporter escapes neither sign, so a `+` separates only where a likely name and `=` follow it.
_BETWEEN_OPTIONS = re.compile(r'\+(?![0-9]+=)(?=[^\s+="{}](?:[^+="{}]*[^\s+="{}])?=(?!=))')
_STOCK_NOTE = "Backordered"


def text_of(markup: object) -> str:
    """`html.unescape` alone would also make "Salt¬es" of "Salt&notes"."""
    return " ".join(_ENTITY.sub(lambda found: html.unescape(found[0]), str(markup)).split())


def in_line(entry: Entry, line: Json) -> Options:
    """As the shop shows them: an attribute's name and term, not their slugs."""
    return _options(
        entry,
        (
            (meta.get("display_key") or meta["key"], meta.get("display_value") or meta["value"])
            for meta in line.get("meta_data", ())
            if not meta["key"].startswith("_")
        ),
    )


def in_shipping_line(entry: Entry, line: Json) -> Options:
    """A pickup point and the like, less the list of contents, whose name is translated."""
    return tuple(
        each for each in in_line(entry, line) if " \N{MULTIPLICATION SIGN} " not in each[1]
    )


def in_cell(entry: Entry, cell: str) -> Options:
    """An export's `pa_grind=espresso+Card=Hello`, where a list is what is left of its JSON."""
    pairs = (pair.partition("=") for pair in _BETWEEN_OPTIONS.split(cell))
    return _options(
        entry,
        (
            (_attribute_name(key), [value] if value.startswith(('{"', '["', "[{")) else value)
            for key, _, value in pairs
            if not key.startswith("_")
        ),
    )


def _attribute_name(key: str) -> str:
    return key[3:].replace("-", " ").capitalize() if key.startswith("pa_") else key


def _options(entry: Entry, pairs: Iterable[tuple[str, object]]) -> Options:
    chosen: dict[str, list[str]] = {}
    for key, value in pairs:
        if not (name := one_line(text_of(key))) or name == _STOCK_NOTE or value is None:
            continue
        if isinstance(value, list | dict):
            entry.warn("terms", f"the option {quoted(name)} is not text, and is left out")
        elif text := text_of(value):
            chosen.setdefault(name, []).append(text)
    options = []
    for name, values in chosen.items():
        whole = ", ".join(values)
        options.append((name, one_line(whole) or ""))
        if options[-1][1] != whole:
            entry.warn("terms", f"the option {quoted(name)} is cut to 255 characters")
    if len(options) > MAX_OPTIONS:
        entry.warn("terms", f"a line keeps only its first {MAX_OPTIONS} options")
    return tuple(options[:MAX_OPTIONS])
