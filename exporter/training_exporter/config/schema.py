"""What the config models say about their keys."""

import enum
import types
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo


def alternatives(annotation: Any) -> list[Any]:
    """The members of a union, or the type itself, without Annotated."""
    if get_origin(annotation) is Annotated:
        return alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, types.UnionType):
        return [each for member in get_args(annotation) for each in alternatives(member)]
    return [annotation]


def _extends(annotation: Any, bases: Any) -> bool:
    kind = get_origin(annotation) or annotation
    return isinstance(kind, type) and issubclass(kind, bases)


def section_of(annotation: Any) -> type[BaseModel] | None:
    return next((each for each in alternatives(annotation) if _extends(each, BaseModel)), None)


def item_of(annotation: Any) -> Any:
    """The type of a list's items; None if this is no list."""
    for each in alternatives(annotation):
        if _extends(each, (Sequence, Set)) and get_args(each):
            return get_args(each)[0]
    return None


def value_of(annotation: Any) -> Any:
    """The type of the values of a mapping whose keys the user chooses; None if this is not one."""
    for each in alternatives(annotation):
        if _extends(each, Mapping) and get_args(each):
            return get_args(each)[1]
    return None


def choices_of(annotation: Any) -> list[str]:
    choices: list[Any] = []
    for each in alternatives(annotation):
        if get_origin(each) is Literal:
            choices += get_args(each)
        elif _extends(each, enum.Enum):
            choices += [member.value for member in each]
    return [choice for choice in choices if isinstance(choice, str)]


def fields_of(section: type[BaseModel]) -> dict[str, FieldInfo]:
    """By the key that is written in the file."""
    return {field.alias or name: field for name, field in section.model_fields.items()}


def walk_keys(section: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every key at any depth, such as `mail.to`, `chat[].url` and `detection.limits.NAME.max`."""
    for key, field in fields_of(section).items():
        yield prefix + key, field
        kind = field.annotation
        for inner, joint in ((kind, "."), (item_of(kind), "[]."), (value_of(kind), ".NAME.")):
            if child := section_of(inner):
                yield from walk_keys(child, prefix + key + joint)
