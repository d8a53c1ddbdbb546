"""The result that the public functions return."""

import html
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import PrivateAttr, ValidationError

from forerun.api import frames, output
from forerun.core.errors import InputError
from forerun.core.estimates import Estimate, Verdict
from forerun.report import summary
from forerun.report.html import render
from forerun.study import result as stored

if TYPE_CHECKING:
    import polars as pl

FORMAT = 1
_FIGURES = ("estimate", "low", "high", "baseline", "change", "change_low", "change_high")
COLUMNS = {
    "policy": str,
    "cost": str,
    **dict.fromkeys((*_FIGURES, "limit", "measured"), float),
    "verdict": str,
    "rank": int,
}


class Result(stored.Result):
    """The content of result.json, with ways to show it. A notebook displays its report."""

    _controller: Any = PrivateAttr(None)
    _deliverables: output.Files = PrivateAttr(default_factory=dict)

    @classmethod
    def of(
        cls, result: stored.Result, controller: Any = None, deliverables: output.Files | None = None
    ) -> Self:
        made = cls.model_construct(**dict(result))
        made._controller, made._deliverables = controller, deliverables or {}
        made._live = result._live
        return made

    @property
    def controller(self) -> Any:
        """What `learn` or `imitate` made in this run. None if nothing was certified."""
        return self._controller

    @property
    def sentence(self) -> str:
        """The answer, as the top of the report gives it."""
        return summary.summarise(self).sentence

    @property
    def verdict(self) -> Verdict | None:
        """Pass if every candidate passes, and fail if one fails. For `learn`, whether certified."""
        return summary.overall(self)

    def rows(self) -> list[tuple]:
        """One for each candidate and cost, in the order of COLUMNS."""
        return [
            (
                *(name, cost, each.estimate, each.low, each.high, self.baseline.get(cost)),
                *(change.estimate, change.low, change.high, self.limits.get(cost), each.measured),
                *(policy.verdict, policy.rank),
            )
            for name, policy in self.policies.items()
            for cost, each in policy.costs.items()
            for change in [each.change or Estimate()]
        ]

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with a row for each candidate and cost."""
        import polars as pl

        return pl.DataFrame(self.rows(), schema=COLUMNS, orient="row")

    def to_pandas(self) -> Any:
        """The same table in pandas."""
        return as_pandas(self.to_frame())

    def trajectory(self, name: str) -> "pl.DataFrame":
        """Over the whole log: `time`, and each state, action and meter under that candidate."""
        return frames.trajectory(self, name)

    def daily_costs(self, name: str | None = None) -> "pl.DataFrame":
        """`date`, and each cost under that candidate or, with no name, today's controller."""
        return frames.daily_costs(self, name)

    def cleaned_log(self) -> "pl.DataFrame":
        """The log as it was used: `time` and each signal, on one step and without its gaps."""
        return frames.cleaned_log(self)

    def to_html(self) -> str:
        return render(self)

    def files(self) -> dict[str, bytes]:
        """What `save` writes, by path."""
        return {**output.documents(self), **self._deliverables}

    def save(self, out: str | Path) -> Self:
        """Write result.json, report.html and any controller into the folder `out`."""
        output.publish_run(self.files(), Path(out).expanduser(), self.job)
        return self

    def __repr__(self) -> str:
        return f"<Result of {self.job}: {self.sentence}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return framed(self.to_html())


def load_result(path: str | Path) -> Result:
    """A stored result, from its result.json or its folder."""
    path = Path(path).expanduser()
    path = path / output.RESULT if path.is_dir() else path
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise InputError(
                f"{path}: this result has format {content['format']}, which is newer than this "
                f"forerun reads ({FORMAT}). Upgrade forerun."
            )
        return Result.model_validate(content)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a run's folder.") from None
    except (
        json.JSONDecodeError,
        UnicodeDecodeError,
        ValidationError,
        TypeError,
        KeyError,
    ) as error:
        raise InputError(
            f"{path}: this is damaged, or is not a result of forerun. Run the study again."
        ) from error


def as_pandas(frame: "pl.DataFrame") -> Any:
    import pandas as pd

    # Through NumPy, since Polars's own conversion also needs pyarrow.
    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def framed(page: str) -> str:
    """A page inside a notebook, where its styles must not reach the other cells."""
    style = "width:100%;height:720px;border:0;resize:vertical"
    frame = f'<iframe sandbox="allow-scripts" title="Report" style="{style}"'
    return f'{frame} srcdoc="{html.escape(page)}"></iframe>'
