"""The language of a request, kept with it so that a failure further on is told in it too."""

from fastapi import Request

from duely.notify.languages import ENGLISH, Language, languages_of


def speak(request: Request, locale: str | None) -> Language:
    """From here on, answer a customer of this locale. With none, in the merchant's language."""
    language = languages_of(request.app.state.services.settings.merchant).choose(locale)
    request.state.language = language
    return language


def language_of(request: Request) -> Language:
    """Staff and programs get English."""
    return getattr(request.state, "language", ENGLISH)
