"""Text in the one form in which it is searched. The databases would each fold it their own way."""

import re
from unicodedata import normalize

_ACCENTS = re.compile(r"[\u0300-\u036f]")
_ALIKE = str.maketrans(
    {"\N{LATIN SMALL LETTER DOTLESS I}": "i", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
)


def folded(*parts: str | None) -> str:
    """Without case, accents or Unicode's variant forms. Changing it takes a migration."""
    text = normalize("NFKD", " ".join(filter(None, parts)))
    return _ACCENTS.sub("", normalize("NFKD", text.casefold())).translate(_ALIKE)
