"""A command's fields, as an interface needs to know them."""

from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import AwareDatetime
from pydantic.fields import FieldInfo

from duely.billing.commands import INTERNAL, BaseCommand


def public_fields(kind: type[BaseCommand]) -> dict[str, FieldInfo]:
    """What a person fills in. The interface itself says which command it is, and who sends it."""
    return {
        name: field
        for name, field in kind.model_fields.items()
        if name not in ("type", *BaseCommand.model_fields) and INTERNAL not in field.metadata
    }


def bare_type(annotation: Any) -> Any:
    """Without its constraints and its None: `int` for `CycleNumber | None`."""
    if get_origin(annotation) is Annotated:
        return bare_type(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        first, *others = (member for member in get_args(annotation) if member is not NoneType)
        return annotation if others else bare_type(first)
    return annotation


def is_time(field: FieldInfo) -> bool:
    return bare_type(field.annotation) is AwareDatetime
