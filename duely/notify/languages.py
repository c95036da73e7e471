"""Chooses a customer's language, and gives Python and Jinja its words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from gettext import GNUTranslations, NullTranslations
from io import BytesIO
from pathlib import Path

from babel import Locale
from jinja2 import Environment
from markupsafe import escape

from duely.billing.errors import InvalidInput
from duely.notify import po_files
from duely.settings.merchant import Merchant

BUILT_IN = Path(__file__).with_name("locales")

parse_locale = cache(Locale.parse)


@dataclass(frozen=True)
class Language:
    locale: Locale
    """Words the dates, so that they match the text around them."""
    translations: NullTranslations

    @property
    def tag(self) -> str:
        """For HTML's `lang`."""
        return str(self.locale).replace("_", "-")

    def gettext(self, message: str, /, **values: object) -> str:
        return self.translations.gettext(message) % values

    def ngettext(self, singular: str, plural: str, num: int, /, **values: object) -> str:
        return self.translations.ngettext(singular, plural, num) % {"num": num, **values}


ENGLISH = Language(parse_locale("en_GB"), NullTranslations())


def translatable(message: str) -> str:
    """Puts a message in the catalogues that reaches `gettext` only later, in a variable."""
    return message


def lineage(locale: str) -> list[str]:
    """From the most particular: de_AT, de."""
    parts = locale.split("_")
    return ["_".join(parts[:length]) for length in range(len(parts), 0, -1)]


class Languages:
    """The built-in catalogues, under the merchant's own."""

    def __init__(self, merchant: Merchant) -> None:
        self._default = merchant.locale
        self._files = _catalogues_in(BUILT_IN)
        if merchant.translations:
            self._files = _merchants_catalogues(merchant.translations) + self._files

    def choose(self, locale: str | None) -> Language:
        """The customer's if there are words for it, or else the merchant's, or else English."""
        known = (each for each in (locale, self._default) if each and self._has_words_for(each))
        return self.of(next(known, str(ENGLISH.locale)))

    def of(self, locale: str) -> Language:
        """What no catalogue translates stays English."""
        return Language(parse_locale(locale), _layered(self._files_for(locale)))

    def _has_words_for(self, locale: str) -> bool:
        return lineage(locale)[-1] == "en" or bool(self._files_for(locale))

    def _files_for(self, locale: str) -> tuple[bytes, ...]:
        return tuple(file for each in lineage(locale) for name, file in self._files if name == each)


languages_of = cache(Languages)


def translating(templates: Environment, language: Language) -> Environment:
    """The same templates, with `_()`, `ngettext()` and `{% trans %}` in this language."""
    return _translating(templates, language.translations)


@cache
def _translating(templates: Environment, translations: NullTranslations) -> Environment:
    def as_text(look_up: Callable[..., str]) -> Callable[..., str]:
        """Jinja would take a translation for HTML."""
        return (lambda *keys: escape(look_up(*keys))) if templates.autoescape else look_up

    overlay = templates.overlay()
    overlay.globals = dict(templates.globals)
    overlay.policies = templates.policies | {"ext.i18n.trimmed": True}
    overlay.add_extension("jinja2.ext.i18n")
    names = ("gettext", "ngettext", "pgettext", "npgettext")
    look_ups = {name: as_text(getattr(translations, name)) for name in names}
    overlay.install_gettext_callables(**look_ups, newstyle=True)  # type: ignore[attr-defined]
    return overlay


@cache
def _layered(files: tuple[bytes, ...]) -> NullTranslations:
    translations = NullTranslations()
    for file in files:
        translations.add_fallback(GNUTranslations(BytesIO(file)))
    return translations


def _catalogues_in(folder: Path) -> list[tuple[str, bytes]]:
    files = {path: po_files.compiled(path) for path in sorted(folder.glob("[!.]*.[pP][oO]"))}
    return [(str(po_files.locale_of(path)), file) for path, file in files.items() if file]


def _merchants_catalogues(folder: Path) -> list[tuple[str, bytes]]:
    try:
        if nested := next(folder.glob("[!.]*/**/*.po"), None):
            fault = f"move it from {nested.parent} into {folder}, named such as de.po"
            raise po_files.BadCatalogue(nested, fault)
        return _catalogues_in(folder)
    except po_files.BadCatalogue as error:
        raise InvalidInput(f"Bad setting merchant.translations: {error}") from None
