"""The tables, from one row for each case, method, candidate and cost. Shares are in %."""

import polars as pl
from polars import col

from benchmarks.suite.scores import HAS_INTERVALS, as_text

ENERGY = ("gas", "elec", "heat", "reheat")
# A meter with less than this share of a case's energy, such as gas in summer, changes by large
# fractions of next to nothing. It counts in the coverage, but not in the figures on energy.
TRACE = 0.02
ROUNDING = 1e-6  # of a cost: where nothing changes, its interval has no width

GIVEN = col("estimate").is_not_null()
SLACK = ROUNDING * col("truth").abs()
HOLDS = col("truth").is_between(col("low") - SLACK, col("high") + SLACK)
TRUE_CHANGE = col("truth") / col("baseline") - 1
MISS = (col("change") / col("baseline") - TRUE_CHANGE).abs()


def scores(table: pl.DataFrame, *groups: str) -> pl.DataFrame:
    metered = col("cost").is_in(ENERGY)
    total = col("baseline").filter(metered).sum().over("case", "method", "candidate")
    table = table.with_columns(energy=metered & (col("baseline") > TRACE * total))
    judged, saves = col("energy") & GIVEN, col("energy") & (TRUE_CHANGE <= -0.05)
    size, candidate = TRUE_CHANGE.abs(), pl.struct("case", "candidate")
    half_width = (col("change_high") - col("change_low")) / 2 / col("baseline")
    with_intervals = {
        "coverage": HOLDS.mean(),
        "energy_coverage": HOLDS.filter("energy").mean(),
        "half_width": half_width.filter(judged).median(),
        "savings_found": (col("change_high") < 0).fill_null(False).filter(saves).mean(),
    }
    return table.group_by(*groups, "method", maintain_order=True).agg(
        cases=col("case").n_unique(),
        error_of_sums=(100 * MISS.filter(judged).sum() / size.filter(judged).sum()).fill_nan(None),
        mean_error=100 * (MISS / size).filter(judged, size >= 0.01).mean(),
        given=100 * GIVEN.mean(),
        **{name: pl.when(HAS_INTERVALS).then(100 * each) for name, each in with_intervals.items()},
        savings=saves.sum(),
        false_passes=candidate.filter("breaks", col("verdict") == "pass").n_unique(),
        bad=candidate.filter("breaks").n_unique(),
    )


def report(table: pl.DataFrame, by_case: bool = False) -> str:
    sections = {"By case": scores(table, "case")} if by_case else {}
    return as_text(sections | {"By kind": scores(table, "kind"), "In all": scores(table)})
