"""A building controller to deploy: it is saved, loaded, and called once a step."""

import logging
import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.errors import InputError, suggest
from forerun.core.files import staged, write_file
from forerun.core.policy import Policy, check_reads
from forerun.core.signals import AS_LOGGED, CALENDAR, MONTH, Read, spelled
from forerun.logs.log import Log
from forerun.policies.onnx.export import controller_onnx
from forerun.policies.stored import folder as store
from forerun.policies.stored.format import decode, encode
from forerun.policies.stored.guard import Guarded

KIND = "building"
_LARGEST = 1e30  # within single precision, in which networks are stored


class Controller:
    """Call `step` once every `step_seconds`. Its actions keep to their bounds and rate limit.

    Where an input that it needs is missing or not finite, it gives `fallback`, or moves towards
    it as fast as the rate limit allows, and `missing` names those inputs.
    """

    def __init__(self, policy: Guarded, settings: Mapping[str, Any]) -> None:
        self.policy, self._settings = policy, dict(settings)
        self.step_seconds: float = settings["step_seconds"]
        actions = settings["actions"]
        self.bounds = {each["name"]: (each["min"], each["max"]) for each in actions}
        self.fallback: dict[str, float] = {each["name"]: each["fallback"] for each in actions}
        self.rate_limit = {each["name"]: each["rate"] for each in actions if each["rate"]}
        self.rule: dict[str, str] | None = settings["rule"]
        self.inputs = tuple(map(describe, policy.reads))
        self.horizon = max([0, *(offset for name, offset in policy.reads if name not in CALENDAR)])
        self.reset()

    @classmethod
    def of(
        cls,
        policy: Policy,
        log: Log,
        rate_limit: Mapping[str, float] | None = None,
        fallback: Mapping[str, float] | None = None,
        rule: Mapping[str, str] | None = None,
    ) -> "Controller":
        """From a rule or a network. The default fallback is the log's median action."""
        rate_limit, fallback = rate_limit or {}, fallback or {}
        actions = [
            {
                "name": name,
                "min": low,
                "max": high,
                "rate": rate_limit.get(name),
                "fallback": float(
                    np.clip(fallback.get(name, np.median(log.column(name))), low, high)
                ),
            }
            for name, (low, high) in log.signals.actions.items()
        ]
        meters = list(log.signals.meters)
        settings = {"step_seconds": log.step, "actions": actions, "meters": meters, "rule": rule}
        return cls(Guarded.of(policy, log.signals, rate_limit), settings)

    def reset(self) -> None:
        """Forget the past, as after an outage."""
        late = (*self.bounds, *self._settings["meters"])
        self._inputs = Inputs(self.policy.reads, late, self.step_seconds)
        with jax.enable_x64():
            self._memory = self.policy.start(())
        self._last: dict[str, float] = {}
        self.missing: tuple[str, ...] = ()

    def step(
        self, now: Mapping[str, Any], future: Mapping[str, Any] | None = None
    ) -> dict[str, float]:
        """The actions for the step that starts now.

        `now` maps each state, disturbance and schedule to its value, and "time" to the local time.
        `future` maps each disturbance and schedule to its next `horizon` values. A rule that looks
        back at a meter needs, in `now`, its reading over the step that has just ended.
        One that reads `logged(x)` needs what today's controller asks for, under that key.
        """
        now = {**self.fallback, **dict(now or {}), **self._last}
        values = self._inputs.take(now, {} if future is None else future)
        fallback = np.array(list(self.fallback.values()))
        with jax.enable_x64():  # as in an evaluation
            self._memory, actions, sound = _advance(
                self.policy, fallback, self._memory, np.array(values, float)
            )
        pairs = zip(self.inputs, values, strict=True)
        missing = tuple(name for name, value in pairs if math.isnan(value))
        if not sound and (not missing or missing != self.missing):
            cause = f"No value for {', '.join(missing)}" if missing else "No finite action"
            logging.getLogger("forerun").warning("%s: falling back to %s", cause, self.fallback)
        self.missing = missing
        self._last = dict(zip(self.bounds, np.asarray(actions).tolist(), strict=True))
        return dict(self._last)

    def policy_for(self, log: Log, place: str) -> Policy:
        """This controller as a candidate in a study of `log`."""
        signals, names = log.signals, list(self.bounds)
        if not math.isclose(log.step, self.step_seconds):
            raise InputError(
                f"{place}: this controller acts every {self.step_seconds:g} s, and the log has a "
                f"step of {log.step:g} s. Read the log at the controller's step."
            )
        if set(names) != set(signals.actions):
            raise InputError(
                f"{place}: this controller sets {', '.join(names)}, and the study's actions are "
                f"{', '.join(signals.actions)}. Give the actions the controller's names."
            )
        for name, _ in self.policy.reads:
            if name.removeprefix(AS_LOGGED) not in (*signals.names, *CALENDAR):
                raise InputError(
                    f"{place}: this controller reads {name!r}, which is not among the study's "
                    f"signals. Add it. {suggest(name, signals.names)}"
                )
        check_reads(self.policy.reads, signals, place)
        return replace(self.policy, order=tuple(map(names.index, signals.actions)))

    def files(self) -> dict[str, bytes]:
        """The content of its folder, by file name."""
        arrays: dict[str, np.ndarray] = {}
        return store.pack(KIND, {**self._settings, "policy": encode(self.policy, arrays)}, arrays)

    def save(self, folder: str | Path) -> None:
        """Write its folder. A different controller that was there is kept in `earlier`."""
        files = self.files()
        with staged(
            Path(folder), disposable=lambda old: old.read_bytes() == files[old.name]
        ) as new:
            for name, content in files.items():
                (new / name).write_bytes(content)

    def to_onnx(self, path: str | Path) -> None:
        """Write an ONNX file with the same outputs, bounds, rate limit and fallback."""
        about = {
            "inputs": self.inputs,
            "actions": list(self.bounds),
            "fallback": self.fallback,
            "step_seconds": self.step_seconds,
        }
        fallback = np.array(list(self.fallback.values()), np.float32)
        write_file(Path(path), controller_onnx(self.policy, fallback, _advance, about))


@jax.jit
def _advance(
    policy: Guarded,
    fallback: Float[Array, " actions"],
    memory: tuple,
    values: Float[Array, " reads"],
) -> tuple:
    """The next memory, the actions, and whether they are the policy's and not the fallback."""
    inner, wanted = policy.inner.act(
        memory[0], dict(zip(policy.reads, values, strict=True)), np.array(False)
    )
    sound = jnp.isfinite(values).all() & ~jnp.isnan(jnp.stack(wanted)).any()
    inner = jax.tree.map(lambda new, old: jnp.where(sound, new, old), inner, memory[0])
    own, actions = policy.hold(memory[1], list(jnp.where(sound, jnp.stack(wanted), fallback)))
    return (inner, own), jnp.stack(actions), sound


def load_controller(folder: str | Path) -> Any:
    """The controller that `learn` or `imitate` wrote: a `Controller`, or a process's mixture."""
    folder = Path(folder)
    kind, settings, arrays = store.unpack(folder)
    if kind != KIND:
        from forerun.policies.process.mixture import load_mixture

        return load_mixture(folder)
    try:
        return Controller(decode(settings.pop("policy"), arrays), settings)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise store.damaged(folder, f"its policy cannot be built: {error!r}") from None


def load_policy(folder: Path, log: Log, place: str) -> Policy:
    """A stored controller as a candidate in a study of `log`."""
    controller = load_controller(folder)
    if not isinstance(controller, Controller):
        raise InputError(f"{place}: {folder} controls a logged process, and not a building.")
    return controller.policy_for(log, place)


class Inputs:
    """Keeps the past values that the policy reads. Before the first, it reads the first."""

    def __init__(self, reads: Sequence[Read], late: Sequence[str], step: float) -> None:
        """`late` names the actions and meters, which are known only once their step is over."""
        self.reads = [r if r.signal == MONTH else Read(spelled(r.signal), r.offset) for r in reads]
        self.late, self.step = late, step
        depth: dict[str, int] = {}
        for name, offset in self.reads:
            if offset < 0 and name not in CALENDAR:
                depth[name] = max(depth.get(name, 0), 1 - offset)
        self.past: dict[str, deque[float]] = {name: deque(maxlen=n) for name, n in depth.items()}
        self.calls = 0

    def take(self, now: Mapping[str, Any], future: Mapping[str, Any]) -> list[float]:
        """Move on a step, and give the value of each read, or NaN where it is missing."""
        for name, values in self.past.items():
            value = _number(now.get(name))
            # One bad reading must not spoil the later steps that look back at it.
            if values or not math.isnan(value):
                values.append(values[-1] if math.isnan(value) else value)
        coming = {
            name: _listed(future.get(name))
            for name in {name for name, offset in self.reads if offset > 0}
        }
        taken = [self._read(read, now, coming) for read in self.reads]
        self.calls += 1
        return taken

    def _read(self, read: Read, now: Mapping[str, Any], coming: Mapping[str, list]) -> float:
        name, offset = read
        if name in CALENDAR:
            return _clock(name, now.get("time"), max(offset, -self.calls) * self.step)
        if offset > 0:
            return _number(coming[name][offset - 1]) if offset <= len(coming[name]) else math.nan
        back = -offset - (name in self.late)
        if back == 0:
            return _number(now.get(name))
        values = self.past[name]
        return values[max(-1 - back, -len(values))] if values else math.nan


def describe(read: Read) -> str:
    """A read as a study would write it."""
    name, offset = spelled(read.signal), read.offset
    return f"{'ahead' if offset > 0 else 'before'}({name}, {abs(offset)})" if offset else name


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if abs(number) < _LARGEST else math.nan


def _listed(values: Any) -> list:
    try:
        return [] if isinstance(values, str | Mapping) else list(values)
    except TypeError:
        return []


def _clock(name: str, time: Any, seconds: float) -> float:
    try:
        then = datetime.fromisoformat(str(time)) + timedelta(seconds=seconds)
    except ValueError:
        return math.nan
    hour = then.hour + then.minute / 60 + then.second / 3600
    return {"hour": hour, "weekday": then.weekday(), MONTH: then.month}[name]
