"""How a command ends: what it prints, and its exit code."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from forerun.core.errors import InputError, suggest

if TYPE_CHECKING:
    from forerun.api.portfolio import Portfolio
    from forerun.api.result import Result

EXIT_CODES = {"pass": 0, "fail": 1, "undecided": 3}


class Gated(Exception):
    """A verdict's exit code. Libraries exit with 1 too, so it does not travel as an exit."""


def show(result: "Result", out: Path | None) -> None:
    from forerun.report import terminal

    terminal.show(result)
    if out:
        paths("Controller", [out / "controller"] * (result.controller is not None))
        paths("Report", [out / "report.html"])


def show_many(portfolio: "Portfolio", out: Path) -> None:
    from forerun.report import portfolio as report
    from forerun.report import terminal

    report.show(portfolio.job, portfolio.results, portfolio.errors)
    if portfolio.reused:
        terminal.say(terminal.plain(f"{len(portfolio.reused):,} unchanged, and not run again."))
    paths("Report", [out / "report.html"])
    if portfolio.errors:
        raise InputError("\n".join(f"{name}: {why}" for name, why in portfolio.errors.items()))


def gate(results: Mapping[str, "Result"], names: Sequence[str] = ()) -> None:
    """Exit with the worst verdict on the named candidates, or on them all."""
    from forerun.report.summary import worst

    verdicts = []
    for study, result in results.items():
        for name in set(names) - result.policies.keys():
            hint = suggest(name, result.policies)
            raise InputError(f"{study}: --gate-on {name!r} is not a candidate. {hint}")
        verdicts += [result.policies[name].verdict for name in names] or [result.verdict]
        if None in verdicts:
            raise InputError(f"{study}: there is no verdict to gate on. Add [limits] to the study.")
    raise Gated(EXIT_CODES[worst(verdicts) or "undecided"])


def paths(label: str, written: Iterable[Path]) -> None:
    from forerun.report.terminal import plain, say

    for path in written:
        say(plain(f"{label}: ", "dim"), plain(str(path)))
