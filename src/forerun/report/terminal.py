"""A result in a terminal. All text goes through `plain`, so none of it is read as markup."""

from collections import Counter
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from forerun.core import charts
from forerun.core.findings import Finding
from forerun.report import figures, owner, summary
from forerun.report.notes import experiments, grouped
from forerun.report.text import visible
from forerun.study.result import CostResult, Result

MOST_ROWS = 40
MOST_FINDINGS, MOST_ALIKE = 15, 3
STYLES = {"pass": "green", "fail": "red", "undecided": "yellow", None: ""}


def plain(text: str, style: str = "") -> Text:
    return Text(visible(text), style=style)


def say(*parts: Text, console: Console | None = None) -> None:
    """Print without breaking lines, so that a path or a message can be copied and searched."""
    (console or Console()).print(Text.assemble(*parts), soft_wrap=True)


def print_table(columns: Iterable[str], rows: Iterable[Iterable[Text]], title: str = "") -> None:
    table = Table(
        *(Column(plain(name), overflow="fold") for name in columns),
        title=plain(title, "bold") if title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*row)
    _console().print(table)


def show(result: Result) -> None:
    """The figures, then the findings, then the answer, which is so left in view."""
    ranked = summary.ordered(result)
    if any(policy.costs for _, policy in ranked):
        _show_candidates(result)
    for table in result.tables:
        if result.job == "check" or (result.job != "evaluate" and table.section == "results"):
            _show_table(table)
    answer = summary.summarise(result)
    _show_findings(result.findings, answer.detail, every=result.job == "check")
    for plan, names in list(experiments(result).items())[:3]:
        say(plain("experiment: ", "cyan"), plain(f"{plan} (for {figures.some(names, 3)})"))
    if result.learned and result.learned.rule:
        for action, rule in result.learned.rule.items():
            say(plain("rule: ", "cyan"), plain(f"{action} = {rule}"))
    for heading, text in owner.handover(result).items():
        say(plain(f"{heading.lower()}: ", "cyan"), plain(text))
    say(plain(f"\n{answer.label}: ", f"bold {STYLES[answer.tone]}"), plain(answer.sentence, "bold"))
    if answer.detail:
        say(plain(answer.detail))
    if answer.featured and (answer.tone == "pass" or result.job == "verify"):
        for card in owner.cards(result, answer.featured):
            if card.total:
                say(plain(f"{card.name}: {card.figure} {card.way}. {'. '.join(card.lines)}."))
    if answer.advice:
        say(plain(answer.advice, "bold"))


def _console() -> Console:
    """A file or a pipe has no width to fit."""
    console = Console()
    return console if console.is_terminal else Console(width=200)


def _show_candidates(result: Result) -> None:
    ranked, costs = summary.ordered(result), summary.cost_names(result)
    # As many costs side by side as fit, so that no figure is broken across lines.
    room = _console().width - min(max(len(name) for name, _ in ranked), 30) - 20
    across = max(room // 25, 1)
    for start in range(0, len(costs), across):
        names = costs[start : start + across]
        rows = [
            [plain(""), plain(label, "dim"), plain("")]
            + [plain(figures.number(values[each]) if each in values else "") for each in names]
            for label, values in (
                (summary.baseline_label(result).lower(), result.baseline),
                ("limit", result.limits),
            )
            if values
        ]
        for name, policy in ranked[:MOST_ROWS]:
            verdict = plain(policy.verdict or "", STYLES[policy.verdict])
            cells = [_cell(policy.costs.get(each), result.baseline.get(each)) for each in names]
            rows.append([plain(str(policy.rank or "")), plain(name, "bold"), verdict, *cells])
        print_table(
            ["#", "candidate", "verdict", *(figures.labelled(result, it) for it in names)], rows
        )
    rest = f" {len(ranked) - MOST_ROWS:,} more candidates are in the report."
    unit = "Costs for a day" if result.kind == "building" else "Costs for an episode"
    say(plain(f"{unit}, each above its 95% interval.{rest * (len(ranked) > MOST_ROWS)}", "dim"))


def _cell(cost: CostResult | None, base: float | None) -> Text:
    if cost is None:
        return plain("")
    text = plain("withheld", "yellow")
    if cost.estimate is not None:
        text = plain(figures.number(cost.estimate))
        if cost.change and cost.measured is None:
            text.append(f" ({figures.judged(cost.change, base)[0]})")
        text.append(f"\n{figures.interval(cost)}", "dim")
    if cost.measured is not None:
        text.append(f"\nmeasured {figures.number(cost.measured)}")
    return text


def _show_table(table: charts.Table) -> None:
    rows = [[plain(figures.cell(value)) for value in row] for row in table.rows[:MOST_ROWS]]
    print_table(table.columns, rows, table.title)
    rest = f"{len(table.rows) - MOST_ROWS:,} more rows are in the report. "
    if note := rest * (len(table.rows) > MOST_ROWS) + table.caption:
        say(plain(note + "\n", "dim"))


def _show_findings(findings: list[Finding], said: str, every: bool) -> None:
    groups = [each for each in grouped(findings) if each.message != said]
    shown, codes = 0, Counter[str]()
    for finding in groups:
        codes[finding.code] += 1
        if every or (codes[finding.code] <= MOST_ALIKE and shown < MOST_FINDINGS):
            shown += 1
            style = {"refusal": "red", "warning": "yellow", "note": "dim"}[finding.severity]
            say(plain(f"{finding.severity}: ", style), plain(finding.message))
    if shown < len(groups):
        rest = figures.count(len(groups) - shown, "more finding")
        say(plain(f"The report has {rest}.", "dim"))
