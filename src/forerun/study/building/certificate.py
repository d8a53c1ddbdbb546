"""What the report shows of a learned building controller."""

from forerun.core.charts import Chart, Series, Table
from forerun.learning.building.learner import Attempt
from forerun.logs.log import Log


def learning_charts(attempt: Attempt) -> list[Chart]:
    limited = [name for name in attempt.whole.target.limits if name not in attempt.minimise]
    return [chart for name in limited if (chart := _trade_off(attempt, name))]


def safeguards(attempt: Attempt) -> Table:
    broken = attempt.whole.broken[attempt.best.rung]
    rows: list[list[float | str | None]] = [
        [each.promise, "no" if each in broken else "yes", each.key]
        for each in attempt.safety.safeguards.values()
        if attempt.best.status != "unanswered"
    ]
    caption = "These hold whatever the study's costs leave out. [learn.safety] relaxes each."
    return Table("learning", "Safeguards", ["safeguard", "kept", "setting"], rows, caption)


def certificate(log: Log, attempt: Attempt) -> Table:
    target, found = attempt.unseen.target, attempt.unseen.found[attempt.best.rung]
    rows: list[list[float | str | None]] = []
    for name, cost in found.costs.items():
        values = target.baseline[name], cost.estimate, cost.low, cost.high, target.limits.get(name)
        rows.append([name, *(None if value is None else float(value) for value in values)])
    caption = (
        f"{target.days.sum()} of the log's {len(log.dates)} days were kept from the learner. "
        "Each limit is moved in step with today's cost on those days."
    )
    columns = ["cost", "today", "learned", "low", "high", "limit"]
    return Table("learning", "On days that the learner never saw", columns, rows, caption)


def _trade_off(attempt: Attempt, name: str) -> Chart | None:
    main, target = attempt.minimise[0], attempt.whole.target
    rungs = [attempt.whole.found[rung] for rung in attempt.best.ladder]
    points = sorted(
        (x.estimate, y.estimate, y.low, y.high)
        for x, y in ((each.costs[name], each.costs[main]) for each in rungs)
        if x.estimate is not None and y.estimate is not None
    )
    if not points:
        return None
    x, y, low, high = map(list, zip(*points, strict=True))
    span = [min(*low, target.baseline[main]), max(*high, target.baseline[main])]
    series = [
        Series("controllers found", x, y, low, high),
        Series(
            "today",
            [target.baseline[name]],
            [target.baseline[main]],
            style="points",
            reference=True,
        ),
        Series("limit", [target.limits[name]] * 2, span, style="dashed", reference=True),
    ]
    chosen = attempt.whole.found[attempt.best.rung].costs
    if attempt.best.certified and (across := chosen[name].estimate) is not None:
        series.append(Series("learned", [across], [chosen[main].estimate], style="points"))
    caption = (
        f"What each step of {name} buys in {main}, over the whole log. A controller is handed "
        "over only if its whole interval is within the limit, so it stands short of the line."
    )
    return Chart("learning", f"The trade between {main} and {name}", name, main, series, caption)
