"""How a row of numbers becomes a policy's arguments, and its answer becomes actions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np

from forerun.core.arrays import Array, ArrayT
from forerun.core.errors import InputError, suggest
from forerun.core.expressions import Expression
from forerun.core.signals import CLOCK, Read
from forerun.core.tree import Signal
from forerun.logs.log import DAY, Log
from forerun.policies.rows import Rows
from forerun.policies.rules import Rule

Wrap = Callable[[Array], Any]


class BadAnswer(Exception):
    """What a policy returned is not a value for each action."""

    fix = "Return a finite number for each action: in a dict by name, or in the study's order."


class _BadWidth(BadAnswer):
    fix = (
        "Name the action's part of them with `output` or `slice`, or list discrete actions in "
        "`choices`."
    )


class _Call:
    def situation(self, row: np.ndarray) -> str:
        raise NotImplementedError

    def checked(
        self, actions: np.ndarray, inputs: np.ndarray, counted: np.ndarray, place: str
    ) -> np.ndarray:
        if (bad := counted & ~np.isfinite(actions).all(1)).any():
            raise InputError(
                f"{place}: {self.situation(inputs[bad][0])}, the policy gave an action that is "
                "NaN, infinite or not among its choices. Make it give a number for every input."
            )
        return actions


def reading(reads: Sequence[Read]) -> Rule:
    """The rule whose values are these reads."""
    return Rule.of([Expression("", Signal(each)) for each in reads])


def per_action(answer: Any, actions: Sequence[str]) -> list[Any]:
    """A dict, a number or a sequence, as a list in the study's order."""
    if isinstance(answer, Mapping):
        for name in actions:
            if name not in answer:
                raise BadAnswer(f"returned no {name!r}, only {', '.join(map(repr, answer))}")
        return [answer[name] for name in actions]
    if getattr(answer, "ndim", 0):
        answer = list(answer.reshape(-1))
    values = list(answer) if isinstance(answer, list | tuple) else [answer]
    if len(values) != len(actions):
        raise BadAnswer(f"returned {len(values)} values for {len(actions)} action(s)")
    return values


def as_float(value: Any) -> float:
    if type(value) is float:
        return value
    try:
        item = value.item() if hasattr(value, "item") else value
        if not isinstance(item, str | bytes):
            return float(item)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        pass
    raise BadAnswer(f"returned {value!r:.60} where a number is needed")


class NowAndFuture(_Call):
    """The call of a deployed controller: `step(now, future)`, or with `now` alone."""

    def __init__(self, rows: Rows, horizon: int | None) -> None:
        signals, timed = rows.signals, isinstance(rows, Log)
        self.actions, self.horizon = tuple(signals.actions), horizon
        self.present = (*signals.states, *signals.given, *(CLOCK if timed else ()))
        self.past = (*signals.actions, *signals.meters) if timed else ()
        self.given = signals.given
        self.reads = [
            *map(Read, self.present),
            *(Read(name, -1) for name in self.past),
            *([Read("@date")] if timed else []),
            *(Read(name, n + 1) for name in self.given for n in range(horizon or 0)),
        ]
        self.inputs = reading(self.reads)
        self.date = len(self.present) + len(self.past)  # its column, after which comes the future
        self.clock = [len(self.present) - 2, self.date] if timed else []  # the hour and the date
        # Whole numbers stay whole, so that they can index a list.
        kinds = {name: np.asarray(column).dtype.kind for name, column in rows.columns.items()}
        self.whole = ["weekday"] if timed else [n for n in self.present if kinds[n] in "iub"]

    def times(self, inputs: np.ndarray) -> list[Any]:
        seconds = (inputs[:, self.clock] @ (3600.0, DAY)).round()
        return seconds.astype(np.int64).astype("datetime64[s]").tolist()

    def arguments(self, inputs: np.ndarray) -> Iterator[tuple[Any, ...]]:
        """The arguments for each lane. No two lanes share anything that can be changed."""
        present, past, given, count = self.present, self.past, self.given, len(self.present)
        times = self.times(inputs) if past else []
        windows = inputs[:, self.date + 1 :].reshape(len(inputs), len(given), self.horizon or 0)
        for lane, values in enumerate(inputs[:, : self.date].tolist()):
            now = dict(zip(present, values, strict=False))
            for name in self.whole:
                now[name] = int(now[name])
            if past:
                now["time"] = times[lane]
                now["before"] = dict(zip(past, values[count:], strict=False))
            if self.horizon is None:
                yield (now,)
            else:
                yield now, dict(zip(given, windows[lane], strict=False)) if self.horizon else {}

    def traced(self, row: Sequence[Array], wrap: Wrap) -> tuple[Any, ...]:
        now: dict[str, Any] = dict(zip(self.present, map(wrap, row), strict=False))
        if self.past:
            now["time"] = _Clock(row[len(self.present) - 2], row[len(self.present) - 1], wrap)
            now["before"] = dict(zip(self.past, map(wrap, row[len(self.present) :]), strict=False))
        if not (horizon := self.horizon):
            return (now,) if horizon is None else (now, {})
        starts = enumerate(range(self.date + 1, len(row), horizon))
        return now, {self.given[i]: wrap(jnp.stack(row[n : n + horizon])) for i, n in starts}

    def values(self, answer: Any) -> list[Any]:
        return per_action(answer, self.actions)

    def decode(self, values: ArrayT, xp: Any) -> ArrayT:
        return values

    def situation(self, row: np.ndarray) -> str:
        shown = ", ".join(f"{n} = {v:.4g}" for n, v in zip(self.present[:4], row, strict=False))
        return f"at {self.times(row[None])[0]}, with {shown}" if self.past else f"with {shown}"

    def advice(self, error: BaseException) -> str:
        if isinstance(error, KeyError) and error.args and isinstance(key := error.args[0], str):
            if key in self.past:
                return f'Read its value in the last step as now["before"]["{key}"].'
            if key not in self.present:
                return suggest(key, self.present)
            return "`future` holds only disturbances and schedules, and needs a horizon above 0."
        if isinstance(error, IndexError) and self.horizon is not None:
            return f"`future` holds {self.horizon} steps. If it needs more, set `horizon`."
        return "Correct the policy's code."


class _Clock:
    """The parts of `now["time"]` that can be traced."""

    def __init__(self, hour: Array, weekday: Array, wrap: Wrap) -> None:
        seconds = jnp.round(hour * 3600)
        self.hour, self.minute = wrap(seconds // 3600), wrap(seconds // 60 % 60)
        self.weekday, self.isoweekday = lambda: wrap(weekday), lambda: wrap(weekday + 1)


@dataclass(frozen=True, eq=False)
class Vector(_Call):
    """The call of a network: scaled features in, and an output that may need unscaling."""

    features: tuple[Expression, ...]
    bounds: Mapping[str, tuple[float, float]]
    place: str
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    clip: float | None = None
    output: str | int | None = None
    columns: tuple[int, int] | None = None
    output_range: tuple[float, float] | None = None
    choices: Sequence[Any] | None = None
    parts: Mapping[str, int | slice] | None = None  # of the features, for a Dict observation

    def __post_init__(self) -> None:
        for key, numbers in (("mean", self.mean), ("std", self.std)):
            if numbers is not None and len(numbers) != len(self.features):
                raise InputError(
                    f"{self.place}.{key}: it has {len(numbers)} numbers for "
                    f"{len(self.features)} inputs. Give one for each input, in their order."
                )
        if any(np.size(each) != len(self.bounds) for each in self.choices or ()):
            raise InputError(
                f"{self.place}.choices: give each choice a value for each of "
                f"{', '.join(self.bounds)}."
            )
        if self.output_range and not np.isfinite(list(self.bounds.values())).all():
            raise InputError(
                f"{self.place}.output_range: it maps to the actions' bounds, and this study gives "
                "none. Remove it, and unscale inside the policy."
            )

    @property
    def inputs(self) -> Rule:
        return Rule.of(self.features)

    def scale(self, inputs: Array, xp: Any = np) -> Array:
        if self.mean or self.std:
            inputs = (inputs - np.array(self.mean or 0.0)) / np.array(self.std or 1.0)
        return inputs if self.clip is None else xp.clip(inputs, -self.clip, self.clip)

    def arguments(self, inputs: np.ndarray) -> Iterator[tuple[Any, ...]]:
        return zip(self.scale(inputs), strict=True)

    def traced(self, row: Sequence[Array], wrap: Wrap) -> tuple[Any, ...]:
        return (wrap(self.scale(jnp.stack(row), jnp)),)

    def observed(self, features: Any) -> Any:
        if self.parts is None:
            return features
        return {name: features[..., part] for name, part in self.parts.items()}

    def pick(self, answer: Any) -> Any:
        """The one of several outputs that is the action."""
        try:
            return answer if self.output is None else answer[self.output]
        except (LookupError, TypeError):
            raise BadAnswer(f"returned no output {self.output!r}") from None

    def values(self, answer: Any) -> list[Any]:
        answer = self.pick(answer)
        if isinstance(answer, Mapping):
            return per_action(answer, list(self.bounds))
        if getattr(answer, "ndim", 0):
            return list(answer.reshape(-1))
        return list(answer) if isinstance(answer, list | tuple) else [answer]

    def decode(self, values: ArrayT, xp: Any) -> ArrayT:
        """From outputs to actions, along the last axis."""
        values = values[..., slice(*self.columns)] if self.columns else values
        width = values.shape[-1]
        if self.choices and width in (1, len(self.choices)):
            table = xp.asarray(self.choices, float).reshape(len(self.choices), -1)
            index = values[..., 0] if width == 1 else values.argmax(-1)
            known = (index[..., None] == xp.arange(len(table))).any(-1)
            known = known & ~xp.isnan(values).any(-1)
            return xp.where(known[..., None], table[xp.where(known, index, 0).astype(int)], np.nan)
        if self.choices or width != len(self.bounds):
            wanted = f"{len(self.choices)} choices" if self.choices else ", ".join(self.bounds)
            raise _BadWidth(f"gave {width} values for {wanted}")
        if self.output_range is None:
            return values
        (start, stop), (low, high) = self.output_range, np.array(list(self.bounds.values())).T
        return low + (values - start) / (stop - start) * (high - low)

    def check_units(self, actions: np.ndarray, rows: Rows) -> None:
        """Refuse outputs still on the scale of training, which would be clipped without a word."""
        if self.output_range or self.choices or not isinstance(rows, Log):
            return
        for name, peak in zip(self.bounds, np.abs(actions).max((0, 1)), strict=True):
            usual, (low, high) = np.abs(rows.column(name)).mean(), self.bounds[name]
            if peak <= 4 and usual > 5 * max(peak, 1):
                raise InputError(
                    f"{self.place}: the network's output stays within ±{peak:.2g}, and the logged "
                    f"{name} is about {usual:.3g}. If it was trained on a scaled action, add "
                    "output_range = [-1, 1]. If it picks an action, list them in `choices`. If it "
                    f"is right as it is, add output_range = [{low:g}, {high:g}]."
                )

    def situation(self, row: np.ndarray) -> str:
        pairs = zip(self.features[:4], row, strict=False)
        return "with " + ", ".join(f"{each.text} = {value:.4g}" for each, value in pairs)

    def advice(self, error: BaseException) -> str:
        return f"Check that it takes the {len(self.features)} numbers listed in `inputs`."


Call = NowAndFuture | Vector
