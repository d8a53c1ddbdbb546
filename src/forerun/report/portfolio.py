"""Many studies in one table, as a page or in a terminal, with the greatest saving first."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote

from forerun.core.estimates import Estimate
from forerun.report import figures, owner, summary, terminal
from forerun.report.html import page
from forerun.report.notes import experiments
from forerun.report.summary import Summary
from forerun.report.terminal import plain
from forerun.study.result import Result

Results = Mapping[str, Result]
_NO_CURRENCY = "in the prices' currency"


@dataclass(frozen=True)
class Line:
    """A study, and what the candidate that it advises would do."""

    name: str
    link: str
    answer: Summary
    savings: tuple[tuple[str, str], ...] = ()  # each figure, and its range
    comfort: str = ""
    next_step: str = ""
    warnings: int = 0


def sentence(job: str, results: Results, errors: Mapping[str, str]) -> str:
    total = len(results) + len(errors)
    studies = f"{total:,} {'study' if total == 1 else 'studies'}"
    answers = [summary.summarise(each) for each in results.values()]
    good = sum(each.tone == "pass" for each in answers)
    if job == "learn":
        text = f"A controller was certified in {good:,} of {studies}."
    elif any(each.limits for each in results.values()):
        idle = sum(each.label == summary.NO_SAVING for each in answers)
        but = f", though in {idle:,} it shows no saving" * bool(idle)
        text = f"A candidate keeps within the limits in {good + idle:,} of {studies}{but}."
    else:
        text = f"Evaluated {len(results):,} of {studies}."
    return text + f" {len(errors):,} could not be run." * bool(errors)


def render(job: str, results: Results, errors: Mapping[str, str]) -> str:
    lines = _lines(results)
    return page(
        "portfolio.html",
        job=job,
        sentence=sentence(job, results, errors),
        lines=lines,
        totals=totals(results),
        errors=errors,
        tally=Counter(line.answer.label for line in lines).most_common(),
        runs=dict.fromkeys(
            f"forerun {each.provenance.version}, method {each.method}, seed {each.provenance.seed}"
            for each in results.values()
            if each.provenance
        ),
    )


def show(job: str, results: Results, errors: Mapping[str, str]) -> None:
    rows = [
        [
            plain(line.name, "bold"),
            plain(line.answer.label, terminal.STYLES[line.answer.tone]),
            plain("\n".join(figure for figure, _ in line.savings)),
            *map(plain, (line.comfort, line.next_step)),
        ]
        for line in _lines(results)
    ]
    rows += [[plain(name, "bold"), plain("Error", "red")] for name in errors]
    terminal.print_table(["study", "answer", "saving", "comfort", "next step"], rows)
    for card in totals(results):
        terminal.say(plain(f"{card.name}: {card.figure} {card.way}. {card.lines[0]}."))
    terminal.say(plain(sentence(job, results, errors), "bold"))


def totals(results: Results) -> list[owner.Card]:
    """For each unit, what the advised candidates save. The models' errors may well be shared, so
    the ends of their ranges are added."""
    period: dict[tuple[str, str], list[Estimate]] = defaultdict(list)
    year: dict[tuple[str, str], list[Estimate]] = defaultdict(list)
    for result in results.values():
        for key, (logged, yearly) in _saved(result).items():
            period[key].append(logged)
            year[key] += filter(None, [yearly])
    cards = []
    for (kind, unit), changes in sorted(period.items(), reverse=True):
        way, figure, span = _summed(changes, unit)
        lines = [f"Over the logs of {_buildings(len(changes))}; likely {span}"]
        if yearly_changes := year[kind, unit]:
            word, size, span = _summed(yearly_changes, unit)
            whole = f"{_buildings(len(yearly_changes))} with every season logged"
            lines.append(f"A year, in {whole}: {size} {word}; likely {span}")
        name = f"Total {kind}" + f", {_NO_CURRENCY}" * (not unit)
        cards.append(owner.Card(name, figure, way, "pass" if way == "saved" else "note", (*lines,)))
    return cards


def _buildings(amount: int) -> str:
    return figures.count(amount, "building")


def _summed(changes: list[Estimate], unit: str) -> tuple[str, str, str]:
    change = _sum(changes)
    way = figures.direction(change, None)
    word = {"better": "saved", "worse": "more"}.get(way, way)
    return word, *owner.total(change, 1, unit, way)


def _sum(changes: list[Estimate], times: float = 1) -> Estimate:
    ends = ("estimate", "low", "high")
    return Estimate(*(times * sum(getattr(each, end) for each in changes) for end in ends))


def _saved(result: Result) -> dict[tuple[str, str], tuple[Estimate, Estimate | None]]:
    """By kind and unit, the advised candidate's change over the logged period and over a year."""
    answer = summary.summarise(result)
    if answer.tone != "pass" or not answer.featured or not result.period:
        return {}
    groups = defaultdict(list)
    for name, cost in result.policies[answer.featured].costs.items():
        measure = figures.measure(result, name)
        if measure.in_totals and cost.change and cost.change.low is not None:
            groups[measure.kind, measure.unit].append(cost)
    return {
        key: (
            _sum([cost.change for cost in costs if cost.change], result.period.days),
            _sum(years) if len(years := [c.year.change for c in costs if c.year]) else None,
        )
        for key, costs in groups.items()
    }


def _lines(results: Results) -> list[Line]:
    """Savings that pass come first: by money, then energy, then share. Logs differ in length, so
    they are compared for a day."""

    def place(line: Line) -> tuple:
        result = results[line.name]
        days = result.period.days if result.period else 1
        saved = {kind: (it.estimate or 0) / days for (kind, _), (it, _) in _saved(result).items()}
        group = {"pass": 0, "undecided": 1, None: 2, "fail": 3}[line.answer.tone]
        share = 0.0
        if line.answer.tone == "pass" and line.answer.featured:
            main = summary.cost_names(result)[0]
            change = result.policies[line.answer.featured].costs[main].change or Estimate()
            share = (change.estimate or 0) / (abs(result.baseline.get(main, 0)) or 1)
        return group, saved.get("money", 0), saved.get("energy", 0), share

    return sorted((_line(name, result) for name, result in results.items()), key=place)


def _line(name: str, result: Result) -> Line:
    answer, link = summary.summarise(result), quote(name, safe="") + "/report.html"
    warnings, step = len(summary.cautions(result, answer)), _next_step(result, answer)
    if answer.featured is None or (answer.tone != "pass" and result.limits):
        return Line(name, link, answer, next_step=step, warnings=warnings)
    costs, savings = result.policies[answer.featured].costs, []
    for (_, unit), (change, _) in sorted(_saved(result).items(), reverse=True):
        way, figure, span = _summed([change], unit)
        savings.append((f"{figure} {way}", span))
    main = summary.cost_names(result)[0]
    cost, base = costs[main], result.baseline.get(main)
    if cost.change:
        size = figures.relative(cost.change.estimate, base)
        savings.append((f"{main} {size}", figures.change_interval(cost.change, base)))
    else:
        savings.append((f"{main} {figures.number(cost.estimate)}", figures.interval(cost)))
    comfort = []
    for key, cost in costs.items():
        today = figures.measure(result, key).outside
        if cost.outside and today:
            new, old = (figures.amount(each.hours) for each in (cost.outside, today))
            comfort.append(f"{new} h outside the band, today {old} h")
        elif key in result.limits and cost.change:
            way = figures.direction(cost.change, result.baseline.get(key))
            comfort.append(f"{key}: {way}")
    return Line(name, link, answer, tuple(savings), "; ".join(comfort), step, warnings)


def _next_step(result: Result, answer: Summary) -> str:
    if answer.tone != "undecided" and answer.advice:
        return answer.advice
    if plans := experiments(summary.ordered(result)):
        return f"{next(iter(plans))} Then evaluate again."
    if answer.tone != "undecided":
        return "" if result.limits else "Add limits to the study."
    if causes := summary.cautions(result, answer):
        return min(causes, key=lambda each: each.severity != "refusal").message
    return (
        f"{answer.featured or 'It'} is too close to a limit to call. "
        "Try a milder setting, or a trial in the building."
    )
