"""Addresses as a form asks for them and a page shows them."""

import unicodedata
from collections.abc import Mapping
from functools import cache

from babel import Locale
from pydantic import ValidationError

from duely.billing.subscriptions.customer import Address
from duely.web.customer.forms import BadForm

_NO_COUNTRY = {"EU", "EZ", "QO", "UN", "XA", "XB", "ZZ"}
_POSTCODE_LAST = {"AU", "CA", "GB", "IE", "IN", "NZ", "SG", "US", "ZA"}
_DELIVERS_WITHOUT_POSTCODE = """
    AE AG AO AW BF BI BJ BO BQ BS BW BZ CD CF CG CI CK CM CW DJ DM ER FJ GA GD GH GM GQ GY HK IE
    JM KI KM KN KP LY ML MO MR MW NR NU PA QA RW SB SC SL SO SR SS ST SX SY TD TF TG TK TL TO TV
    UG VU YE ZW
"""


@cache
def countries(locale: Locale) -> dict[str, str]:
    """Their names by code, in the order of a list."""
    names = dict(Locale("en").territories) | dict(locale.territories)
    return {
        code: names[code]
        for code in sorted(names, key=lambda code: _as_filed(names[code]))
        if code.isalpha() and code not in _NO_COUNTRY
    }


def _as_filed(name: str) -> str:
    """Without accents, so that Ägypten stands between Afghanistan and Albanien."""
    letters = unicodedata.normalize("NFD", name.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def read_address(form: Mapping[str, str], *, is_for_delivery: bool) -> Address:
    country = form.get("country", "")
    is_known = country in countries(Locale("en"))
    has_postcodes = is_known and country not in _DELIVERS_WITHOUT_POSTCODE.split()
    needed = {
        "name": is_for_delivery,
        "line1": True,
        "postcode": is_for_delivery and has_postcodes,
        "city": True,
    }
    faults = [f"no_{field}" for field in needed if needed[field] and field not in form]
    if not is_known:
        faults.append("no_country")
    if faults:
        raise BadForm(*faults)
    try:
        return Address.model_validate({name: form.get(name) for name in Address.model_fields})
    except ValidationError as error:
        raise BadForm(*(f"bad_{fault['loc'][0]}" for fault in error.errors())) from None


def address_lines(address: Address, locale: Locale) -> list[str]:
    if address.country in _POSTCODE_LAST:
        place = [" ".join(filter(None, (address.city, address.region, address.postcode)))]
    else:
        place = [" ".join(filter(None, (address.postcode, address.city))), address.region or ""]
    country = countries(locale).get(address.country, address.country)
    lines = (address.name, address.company, address.line1, address.line2, *place, country)
    return [line for line in lines if line]
