"""Reading a study file into its tables, with errors that name the place."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from forerun.core.errors import InputError

MAX_STUDY_BYTES = 5_000_000
MAX_ERRORS_SHOWN = 5

Model = TypeVar("Model", bound=BaseModel)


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
