"""The base of every table of settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from forerun.core.errors import suggest

T = TypeVar("T")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _text(value: Any) -> Any:
    plain = isinstance(value, int | float | Path) and not isinstance(value, bool)
    return str(value) if plain else value


Many = Annotated[tuple[T, ...], BeforeValidator(_listed)]  # a list, or its only item
Text = Annotated[str, BeforeValidator(_text)]  # an expression or a path; a number will do


class Strict(BaseModel):
    """A table that refuses a key it does not know, since a misspelt setting would do nothing."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
        return data
