"""A catalogue as it is written down."""

import tomllib
from decimal import Decimal

from duely.billing import exact_json
from duely.billing.errors import InvalidInput, checked
from duely.billing.plans.catalogue import Catalogue


def read(raw: bytes, name: str, *, is_toml: bool) -> Catalogue:
    """`name` stands for it in an error."""
    if not is_toml:
        return checked(Catalogue, exact_json.object_in(raw, name))
    try:
        fields = tomllib.loads(raw.decode("utf-8-sig"), parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise InvalidInput(f"{name} is not valid TOML: {error}") from None
    return checked(Catalogue, fields)
