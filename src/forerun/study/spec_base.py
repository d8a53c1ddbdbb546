"""What every table of a study file shares: strict keys, and errors that name the place."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from forerun.core.errors import InputError, suggest

MAX_STUDY_BYTES = 5_000_000
MAX_ERRORS_SHOWN = 5

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)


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


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_STUDY_BYTES:
            raise InputError(
                f"{path}: a study file may have {MAX_STUDY_BYTES // 10**6} MB. If this is a log, "
                "draft a study for it with `forerun init`."
            )
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a study.toml.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save the study as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: this is not valid TOML: {error}. Put text in quotes, and a Windows path in "
            "single quotes. To draft a study from a log, run `forerun init`."
        ) from None


def validated(model: type[Model], data: Mapping[str, Any], source: str) -> Model:
    """`data` as a `model`, or an error that names `source`, the table and the key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        lines = dict.fromkeys(f"{source}: {_explain(each, data)}" for each in error.errors())
        raise InputError("\n".join(list(lines)[:MAX_ERRORS_SHOWN])) from None


def _explain(error: Mapping[str, Any], data: Any) -> str:
    keys = []
    for part in error["loc"]:  # keep the keys that the user wrote, not pydantic's own labels
        if isinstance(data, Mapping) and part in data:
            keys.append(str(part))
            data = data[part]
    place = f"[{keys[0]}] {'.'.join(keys[1:])}".rstrip() + ": " if keys else ""
    match error["type"]:
        case "missing" if not keys:
            return f"the table [{error['loc'][-1]}] is missing. Add it."
        case "missing":
            return f"{place}{error['loc'][-1]!r} is missing. Add it."
        case "value_error":
            return f"{place}{error['ctx']['error']}"
        case "extra_forbidden":
            return f"{place}unknown key. Remove it, or correct its spelling."
        case "model_type" | "dict_type" | "model_attributes_type":
            return f"{place}{data!r:.80} should be a table, such as {{ key = value }}."
    return place + error["msg"].replace("Input", repr(error["input"])[:80], 1) + "."
