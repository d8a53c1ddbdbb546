"""Writing rules as the text that an engineer would type, and reading them back."""

import keyword
import re
from collections.abc import Collection, Sequence

import numpy as np

from forerun.core.expressions import Expression
from forerun.core.parser import parse
from forerun.core.signals import AS_LOGGED, CLOCK, Read
from forerun.core.tree import map_reads
from forerun.logs.log import Log

NEVER, ALWAYS = "0", "1"


class Language:
    """A log's signals as names in text. One that no expression can hold is respelled."""

    def __init__(self, log: Log) -> None:
        self.log, self._names = log, dict[str, str]()
        for signal in log.signals.names:
            name = signal
            if not (signal.isidentifier() and not keyword.iskeyword(signal)):
                name = "_" + re.sub(r"\W", "_", signal, flags=re.ASCII)
                while name in (*log.signals.names, *self._names.values()):
                    name += "_"
            self._names[signal] = name

    def __getitem__(self, signal: str) -> str:
        return self._names[signal]

    def parse(self, text: str, symbols: Collection[str] = ()) -> Expression:
        signals = {name: signal for signal, name in self._names.items()}
        names, step = (*signals, *CLOCK, *symbols), self.log.step
        found = parse(text, "learn", names, step, {"step_hours": step / 3600}, signals)
        signals |= {AS_LOGGED + name: AS_LOGGED + signal for name, signal in signals.items()}

        def respelled(read: Read) -> Read:
            return read._replace(signal=signals.get(read.signal, read.signal))

        return Expression(found.text, map_reads(found.tree, respelled))

    def values(self, text: str) -> np.ndarray:
        """On each logged row."""
        return self.log.evaluate(self.parse(text))

    def among(self, function: str, signals: Sequence[str]) -> str:
        names = ", ".join(self[signal] for signal in signals)
        return f"{function}({names})" if len(signals) > 1 else names

    def steps(self, hours: Sequence[float]) -> list[int]:
        """The distinct whole steps that are nearest to those hours."""
        return list(dict.fromkeys(round(each * 3600 / self.log.step) for each in hours))

    def shifted(self, text: str, steps: int) -> str:
        """`text` so many steps ahead, or before."""
        seconds = abs(steps) * self.log.step
        span = str(abs(steps))
        if not seconds % 60:
            span = f"'{seconds / 60:g}min'" if seconds % 3600 else f"'{seconds / 3600:g}h'"
        return f"{'ahead' if steps > 0 else 'before'}({text}, {span})" if steps else text


def number(value: float, digits: int = 6) -> str:
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")


def where(test: str, yes: str, no: str) -> str:
    if test == ALWAYS:
        return yes
    return no if test == NEVER or yes == no else f"where({test}, {yes}, {no})"


def either(*tests: str) -> str:
    kept = list(dict.fromkeys(test for test in tests if test != NEVER))
    return " or ".join(_grouped(test, " and ", len(kept)) for test in kept) or NEVER


def both(*tests: str) -> str:
    return NEVER if NEVER in tests else " and ".join(_grouped(t, " or ", len(tests)) for t in tests)


def plus(coefficient: str, factor: str = "") -> str:
    """A term to append to a sum, or nothing if its coefficient is 0."""
    if coefficient == NEVER:
        return ""
    sign, size = ("-", coefficient[1:]) if coefficient.startswith("-") else ("+", coefficient)
    return f" {sign} {size if not factor else factor if size == '1' else f'{size} * {factor}'}"


def clipped(text: str, low: str, high: str) -> str:
    """A constant is clipped at once."""
    try:
        return number(min(max(float(text), float(low)), float(high)))
    except ValueError:
        return f"clip({text}, {low}, {high})"


def _grouped(test: str, operator: str, count: int) -> str:
    bare, changed = test, 1
    while changed:
        bare, changed = re.subn(r"\([^()]*\)", "", bare)
    return f"({test})" if count > 1 and operator in bare else test
