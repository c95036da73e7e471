"""Addresses as a form asks for them and a page shows them."""

import unicodedata
from collections.abc import Mapping

from babel import Locale

from duely.billing.errors import InvalidInput, checked
from duely.billing.subscriptions.customer import Address

_NO_COUNTRY = {"EU", "EZ", "QO", "UN", "XA", "XB", "ZZ"}
_POSTCODE_LAST = {"AU", "CA", "GB", "IE", "IN", "NZ", "SG", "US", "ZA"}
_REQUIRED = {"line1": "street", "city": "town or city", "country": "country"}

COUNTRIES = {
    code: name
    for code, name in sorted(
        Locale("en").territories.items(), key=lambda pair: unicodedata.normalize("NFD", pair[1])
    )
    if code.isalpha() and code not in _NO_COUNTRY
}


def read_address(form: Mapping[str, str]) -> Address:
    for field, words in _REQUIRED.items():
        if field not in form:
            raise InvalidInput(f"Please give the {words}.")
    if form["country"] not in COUNTRIES:
        raise InvalidInput("Please choose a country from the list.")
    return checked(Address, {name: form.get(name) for name in Address.model_fields})


def address_lines(address: Address) -> list[str]:
    if address.country in _POSTCODE_LAST:
        place = [" ".join(filter(None, (address.city, address.region, address.postcode)))]
    else:
        place = [" ".join(filter(None, (address.postcode, address.city))), address.region or ""]
    country = COUNTRIES.get(address.country, address.country)
    lines = (address.name, address.company, address.line1, address.line2, *place, country)
    return [line for line in lines if line]
