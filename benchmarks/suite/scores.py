"""The suite's tables, from one row for each case, method, candidate and cost. Figures are in %."""

import polars as pl
from polars import col

NO_CHANGE = "nothing changes"

ERROR = 100 * (col("estimate") / col("truth") - 1).abs()
WITHHELD = col("estimate").is_null()
HOLDS = col("truth").is_between("low", "high").fill_null(False)
HALF_WIDTH = 50 * (col("high") - col("low")) / col("truth").abs()
HAS_INTERVALS = col("method").first() != NO_CHANGE


def accuracy(table: pl.DataFrame, *groups: str) -> pl.DataFrame:
    """A withheld figure has no error, and counts as an interval that misses."""
    return table.group_by(*groups, "method", maintain_order=True).agg(
        figures=pl.len(),
        withheld=WITHHELD.sum(),
        error=ERROR.mean(),
        coverage=pl.when(HAS_INTERVALS).then(100 * HOLDS.mean()),
        half_width=HALF_WIDTH.median(),
    )


def against_rivals(scores: pl.DataFrame) -> pl.DataFrame:
    """Add the error as a share of that of the better of arx and "nothing changes"."""
    rival = col("method").is_in(["arx", NO_CHANGE])
    best = col("error").filter(rival).min().over("distance", "cost")
    scores = scores.with_columns(of_best_rival=pl.when(~rival).then(100 * col("error") / best))
    return scores.sort("distance", "cost", descending=[True, False], maintain_order=True)


def verdicts(table: pl.DataFrame) -> pl.DataFrame:
    breaks, clear = col("of_limit") > 1, col("of_limit") <= 0.9
    passed, failed = col("verdict") == "pass", col("verdict") == "fail"
    candidates = table.unique(["case", "method", "candidate"], maintain_order=True)
    return candidates.group_by("method", maintain_order=True).agg(
        break_a_limit=breaks.sum(),
        of_those_passed=100 * passed.filter(breaks).mean(),
        meet_by_a_tenth=clear.sum(),
        of_these_passed=100 * passed.filter(clear).mean(),
        false_fails=(failed & ~breaks).sum(),
    )


def blind(table: pl.DataFrame) -> pl.DataFrame:
    return table.group_by("method", maintain_order=True).agg(
        figures=pl.len(),
        withheld=WITHHELD.sum(),
        held=HOLDS.sum(),
        missed=(~WITHHELD & ~HOLDS).sum(),
        false_passes=pl.struct("case", "candidate")
        .filter((col("of_limit") > 1) & (col("verdict") == "pass"))
        .n_unique(),
    )


def report(table: pl.DataFrame, by_case: bool = False) -> str:
    answerable = table.filter(~col("blind"))
    sections = {
        "Accuracy": against_rivals(accuracy(answerable, "distance", "cost")),
        "All costs": accuracy(answerable, "distance").sort(
            "distance", descending=True, maintain_order=True
        ),
        "All figures": accuracy(answerable),
        "Verdicts": verdicts(answerable),
        "Metered energy with setpoints as the action": accuracy(
            answerable.filter(col("by_setpoint"), cost="heat")
        ),
        "Blind logs": blind(table.filter("blind", col("method") != NO_CHANGE)),
    }
    if by_case:
        sections["By case"] = accuracy(table, "case", "distance")
    return as_text(sections)


def as_text(sections: dict[str, pl.DataFrame]) -> str:
    with pl.Config(
        tbl_formatting="ASCII_MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=200,
        fmt_str_lengths=60,
        float_precision=2,
    ):
        return "\n\n".join(f"{title}\n{rows}" for title, rows in sections.items() if len(rows))
