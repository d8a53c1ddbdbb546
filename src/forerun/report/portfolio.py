"""Many studies in one table, as a page or in a terminal."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote

from forerun.report import figures, summary, terminal
from forerun.report.html import page
from forerun.report.summary import Summary
from forerun.report.terminal import plain
from forerun.study.result import Result

Results = Mapping[str, Result]


@dataclass(frozen=True)
class Line:
    """A study, and what the candidate that its report features does to the main cost."""

    name: str
    link: str
    answer: Summary
    cost: str = ""
    figure: str = ""
    interval: str = ""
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
    lines = [_line(name, result) for name, result in results.items()]
    return page(
        "portfolio.html",
        job=job,
        sentence=sentence(job, results, errors),
        lines=lines,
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
            *map(plain, (line.answer.featured or "", line.cost, line.figure, line.interval)),
        ]
        for line in (_line(name, result) for name, result in results.items())
    ]
    rows += [[plain(name, "bold"), plain("Error", "red")] for name in errors]
    terminal.print_table(["study", "answer", "candidate", "cost", "effect", "95% interval"], rows)
    terminal.say(plain(sentence(job, results, errors), "bold"))


def _line(name: str, result: Result) -> Line:
    answer, link = summary.summarise(result), quote(name, safe="") + "/report.html"
    warnings = len(summary.cautions(result, answer))
    if answer.featured is None:
        return Line(name, link, answer, warnings=warnings)
    main = summary.cost_names(result)[0]
    cost, base = result.policies[answer.featured].costs[main], result.baseline.get(main)
    figure, interval = figures.number(cost.estimate), figures.interval(cost)
    if cost.change:
        figure = figures.relative(cost.change.estimate, base)
        interval = figures.change_interval(cost.change, base)
    return Line(name, link, answer, main, figure, interval, warnings)
