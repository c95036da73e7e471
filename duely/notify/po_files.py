"""Reads a gettext catalogue, and refuses one that would put wrong words before a customer."""

import re
from collections.abc import Iterator
from gettext import c2py
from io import BytesIO
from pathlib import Path
from typing import Any

from babel import Locale, UnknownLocaleError
from babel.messages import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import PoFileError, PoFileParser

_LINE = re.compile(r'|#.*|(?:(msgctxt|msgid|msgid_plural|msgstr(?:\[\d\])?) +)?"(?:[^"\\]|\\.)*"')
_PLACEHOLDER = re.compile(r"%\(\w+\)s|%%")
_COUNT = "%(num)s"


class BadCatalogue(Exception):
    def __init__(self, path: Path, fault: str, line: int | None = None) -> None:
        super().__init__(f"{path.name}, line {line}: {fault}" if line else f"{path.name}: {fault}")


class _WithoutRepeats(Catalog):
    """Babel would keep the first of two translations, where a person means the last."""

    def __setitem__(self, id: Any, message: Message) -> None:
        if earlier := self.get(id, message.context):
            fault = f"this msgid is on line {earlier.lineno} already"
            raise PoFileError(fault, self, "", (message.lineno or 1) - 1)
        super().__setitem__(id, message)


def locale_of(path: Path) -> Locale:
    try:
        return Locale.parse(path.stem.replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        raise BadCatalogue(path, "name it after its locale, such as de.po or pt_BR.po") from None


def read(path: Path, locale: Locale | None = None) -> Catalog:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise BadCatalogue(path, "save it as UTF-8") from None
    except OSError as error:
        raise BadCatalogue(path, f"cannot be read: {error.strerror}") from None
    _require_sound_lines(path, lines)
    catalogue = _WithoutRepeats(locale, fuzzy=False)
    try:
        PoFileParser(catalogue, abort_invalid=True).parse(lines)
        c2py(catalogue.plural_expr)
    except PoFileError as error:
        raise BadCatalogue(path, str(error).rpartition(" on ")[0], error.lineno + 1) from None
    except ValueError as error:
        raise BadCatalogue(path, f"its header is wrong: {error}") from None
    catalogue.charset = "utf-8"
    return catalogue


def compiled(path: Path) -> bytes | None:
    """Its finished translations, if it has any, in the form that `gettext` reads."""
    catalogue = read(path, locale_of(path))
    for message in [message for message in catalogue if message.id]:
        if not is_translated(message):
            catalogue.delete(message.id, message.context)
        elif fault := next(_faults(message), None):
            raise BadCatalogue(path, fault, message.lineno)
    if not len(catalogue):
        return None
    with BytesIO() as file:
        write_mo(file, catalogue)
        return file.getvalue()


def is_translated(message: Message) -> bool:
    return any(_forms(message.string)) and not message.fuzzy


def _require_sound_lines(path: Path, lines: list[str]) -> None:
    """Babel would cut a letter off for a missing quote, or give a msgstr to the wrong msgid."""
    previous = None
    for number, line in enumerate(lines, 1):
        if not (parsed := _LINE.fullmatch(line.strip())):
            fault = r'expected a line such as msgstr "Text", with \" for a quote inside the text'
            raise BadCatalogue(path, fault, number)
        keyword = parsed[1]
        if keyword in ("msgstr", "msgstr[0]") and previous not in ("msgid", "msgid_plural"):
            raise BadCatalogue(path, "a msgid is missing before this msgstr", number)
        previous = keyword or previous


def _faults(message: Message) -> Iterator[str]:
    needed = {name for english in _forms(message.id) for name in _placeholders(english)}
    # A plural form may spell its number out.
    optional = {_COUNT} if message.pluralizable else set()
    for text in _forms(message.string):
        if not text:
            yield "one of its plural forms is empty"
        for name in sorted(_placeholders(text) - needed - optional):
            yield f"the translation has {name}, which its msgid lacks"
        for name in sorted(needed - optional - _placeholders(text)):
            yield f"the translation lacks {name}"
        if "%" in _PLACEHOLDER.sub("", text):
            yield "the translation has a lone %; write %% for a percent sign"


def _placeholders(text: str) -> set[str]:
    return set(_PLACEHOLDER.findall(text)) - {"%%"}


def _forms(text: str | tuple[str, ...] | list[str] | None) -> list[str]:
    return [text] if isinstance(text, str) else list(text or ())
