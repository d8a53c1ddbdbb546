"""Charts and tables as plain data, so that any job can add to the report."""

from dataclasses import dataclass
from typing import Literal

Section = Literal["trajectories", "range", "validation", "learning", "data", "results", "savings"]


@dataclass(frozen=True)
class Series:
    """Times are ISO strings, and None breaks a line. `low` and `high` make a band or bars."""

    name: str
    x: list[float] | list[str]
    y: list[float | None]
    low: list[float | None] | None = None
    high: list[float | None] | None = None
    style: Literal["line", "dashed", "points", "bars"] = "line"
    reference: bool = False  # what the others are compared with, which is drawn in grey


@dataclass(frozen=True)
class Chart:
    section: Section
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    caption: str = ""
    policy: str | None = None  # set where the chart is about one candidate
    log_y: bool = False


@dataclass(frozen=True)
class Table:
    section: Section
    title: str
    columns: list[str]
    rows: list[list[float | str | None]]
    caption: str = ""
    policy: str | None = None

    def __post_init__(self) -> None:
        # Counts and NumPy's numbers match no member of a cell's type when it is written as JSON.
        rows = [[x if isinstance(x, str | None) else float(x) for x in row] for row in self.rows]
        object.__setattr__(self, "rows", rows)
