"""`--column NAME=HEADING`: a file's own headings for the columns that Duely knows."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from duely.billing.errors import InvalidInput
from duely.imports.entries import quoted
from duely.imports.sheets import Sheet, name_of


def read_options(options: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Gives the headings by Duely's names."""
    headings: dict[str, str] = {}
    for option in options:
        name, heading = _pair(option, known)
        if headings.setdefault(name, heading) != heading:
            raise InvalidInput(f"--column: {name} is given twice")
    return headings


def _pair(option: str, known: Collection[str]) -> tuple[str, str]:
    """Where only the right side is a name of Duely's, the other way round is as clear."""
    for name, _, heading in (option.partition("="), option.rpartition("=")[::-1]):
        if not (name.strip() and heading.strip()):
            raise InvalidInput('--column: write NAME=HEADING, such as "email=E-mail address"')
        if name_of(name) in known:
            return name_of(name), heading.strip()
    name = option.partition("=")[0]
    raise InvalidInput(f"--column: Duely has no column {quoted(name)}{_hint(name, known)}")


def require_headings(sheet: Sheet, headings: Iterable[str]) -> None:
    for heading in headings:
        if name_of(heading) not in sheet.header:
            raise InvalidInput(
                f"--column: the header in row {sheet.header_row} has no {quoted(heading)}"
                + _hint(heading, sheet.header)
            )


def _hint(text: str, names: Collection[str]) -> str:
    nearest = get_close_matches(name_of(text), list(names), n=1)
    return f"; did you mean {quoted(nearest[0])}?" if nearest else ""
