"""Many studies in one table, as a page or in a terminal, with the greatest saving first."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote

from forerun.core.estimates import Estimate
from forerun.report import figures, owner, summary, terminal, totals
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
    logged: str = ""  # the period that the figures are for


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
        totals=cards(results),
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
    for card in cards(results):
        terminal.say(plain(f"{card.name}: {card.figure} {card.way}. {card.lines[0]}."))
    terminal.say(plain(sentence(job, results, errors), "bold"))


def cards(results: Results) -> list[owner.Card]:
    """For each unit, what the advised candidates save."""
    period: dict[tuple[str, str], list[Estimate]] = defaultdict(list)
    year: dict[tuple[str, str], list[Estimate]] = defaultdict(list)
    for result in results.values():
        for key, (logged, yearly) in _saved(result).items():
            period[key].append(logged)
            year[key] += filter(None, [yearly])
    found = []
    for (kind, unit), changes in sorted(period.items(), reverse=True):
        said = totals.said(totals.added(changes), unit)
        lines = [f"In the logged days of {_buildings(len(changes))}; likely {said.span}"]
        if yearly_changes := year[kind, unit]:
            annual = totals.said(totals.added(yearly_changes), unit)
            whole = f"{_buildings(len(yearly_changes))} logged for long enough"
            lines.append(f"A year, in {whole}: {annual}; likely {annual.span}")
        name = f"Total {kind}" + f", {_NO_CURRENCY}" * (not unit)
        found.append(owner.Card(name, said.figure, said.way, said.tone, (*lines,)))
    return found


def _buildings(amount: int) -> str:
    return figures.count(amount, "building")


def _saved(result: Result) -> dict[tuple[str, str], tuple[Estimate, Estimate | None]]:
    """By kind and unit, the advised candidate's change over the logged period and over a year."""
    answer = summary.summarise(result)
    if answer.tone != "pass" or not answer.featured or not result.period:
        return {}
    costs, found = result.policies[answer.featured].costs, {}
    for key, names in totals.groups(result, answer.featured).items():
        whole = totals.together([costs[name] for name in names])
        logged = totals.added([whole.change or Estimate()], result.period.days)
        found[key] = logged, whole.year.change if whole.year else None
    return found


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
    logged = owner.period(result.period.days) if result.period else ""
    if answer.featured is None or (answer.tone != "pass" and result.limits):
        return Line(name, link, answer, next_step=step, warnings=warnings, logged=logged)
    costs, savings = result.policies[answer.featured].costs, []
    for (_, unit), (change, _) in sorted(_saved(result).items(), reverse=True):
        said = totals.said(change, unit)
        savings.append((str(said), said.span))
    main = summary.cost_names(result)[0]
    cost, base = costs[main], result.baseline.get(main)
    if cost.change:
        size, span = figures.judged(cost.change, base)
        savings.append((f"{main} {size}", span))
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
    return Line(name, link, answer, tuple(savings), "; ".join(comfort), step, warnings, logged)


def _next_step(result: Result, answer: Summary) -> str:
    if answer.tone != "undecided" and answer.advice:
        return answer.advice
    if plans := experiments(result):
        return f"{next(iter(plans))} Then evaluate again."
    if answer.tone != "undecided":
        return "" if result.limits else "Add limits to the study."
    if answer.featured is None:
        return answer.detail
    return (
        f"{answer.featured} is too close to a limit to call. Try a milder setting, or measure it "
        f"with forerun trial --policy {answer.featured}."
    )
