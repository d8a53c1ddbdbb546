"""A building controller to deploy: it is saved, loaded, and called once a step."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from forerun.core.arrays import Array
from forerun.core.errors import InputError, suggest
from forerun.core.expressions import Expression
from forerun.core.files import staged, write_file
from forerun.core.policy import Policy, check_reads
from forerun.core.signals import AS_LOGGED, CALENDAR
from forerun.logs.log import Log
from forerun.policies.onnx.export import controller_onnx
from forerun.policies.rules import Rule
from forerun.policies.stored import folder as store
from forerun.policies.stored.format import decode, encode
from forerun.policies.stored.guard import Guarded
from forerun.policies.stored.inputs import Inputs, describe
from forerun.policies.stored.readings import possible, remembered
from forerun.policies.stored.supervisor import STATUS, Climate, Supervised

KIND = "building"


class Controller:
    """Call `step` once every `step_seconds`. Its actions keep to their bounds and rate limit.

    Where an input is missing or impossible, or the weather is outside `weather`, it hands over to
    `today`, or else to `fallback`. `status` says who is in control, and `reason` why.
    """

    def __init__(self, policy: Guarded, settings: Mapping[str, Any]) -> None:
        self.policy, self._settings = policy, dict(settings)
        self.step_seconds: float = settings["step_seconds"]
        actions = settings["actions"]
        self.bounds = {each["name"]: (each["min"], each["max"]) for each in actions}
        self.fallback: dict[str, float] = {each["name"]: each["fallback"] for each in actions}
        self.rate_limit = {each["name"]: each["rate"] for each in actions if each["rate"]}
        self.rule: dict[str, str] | None = settings["rule"]
        self.today: dict[str, str] = settings.get("today", {})
        supervisor = policy.inner
        if not isinstance(supervisor, Supervised):  # format 1
            supervisor = Supervised.of(
                supervisor, remembered(supervisor), [*self.fallback.values()]
            )
        self._supervisor, self._deployed = supervisor, replace(policy, inner=supervisor)
        self.inputs = tuple(map(describe, policy.reads))
        self.ranges = dict(zip(self.inputs, map(tuple, supervisor.ranges.tolist()), strict=True))
        self.weather: dict[str, tuple[float, ...]] = {}
        if climate := supervisor.climate:
            self.weather[climate.outdoor.signal] = tuple(climate.covered.tolist())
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
        *,
        today: Mapping[str, Expression] | None = None,
        climate: Climate | None = None,
        quantities: Mapping[str, str] | None = None,
    ) -> "Controller":
        """From a rule or a network. The default fallback is the log's median action."""
        rate_limit, fallback, today = rate_limit or {}, fallback or {}, today or {}
        actions: list[dict[str, Any]] = [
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
        texts = {"rule": rule, "today": {name: each.text for name, each in today.items()}}
        settings = {"step_seconds": log.step, "actions": actions, "meters": meters, **texts}
        supervisor = Supervised.of(
            policy,
            possible(log, quantities or log.signals.quantities),
            [each["fallback"] for each in actions],
            [Rule.of([today[name]]) if name in today else None for name in log.signals.actions],
            [name in fallback for name in log.signals.actions],
            climate,
        )
        return cls(Guarded.of(supervisor, log.signals, rate_limit), settings)

    def reset(self) -> None:
        """Forget the past, as after an outage."""
        late = (*self.bounds, *self._settings["meters"])
        self._inputs = Inputs(self.policy.reads, self._supervisor.ranges, late, self.step_seconds)
        with jax.enable_x64():
            self._memory = self._deployed.start(())
        self._last: dict[str, float] = {}
        self.missing: tuple[str, ...] = ()
        self.status, self.reason = STATUS[0], ""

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
        with jax.enable_x64():  # as in an evaluation
            self._memory, actions, *found = _advance(
                self._deployed, self._memory, np.array(values, float)
            )
        self._announce(*jax.device_get(found))
        self._last = dict(zip(self.bounds, np.asarray(actions).tolist(), strict=True))
        return dict(self._last)

    def _announce(self, status: float, sound: np.ndarray, outside: bool) -> None:
        before, needs = (self.status, self.reason), self._supervisor.needs
        faults = [read for read, ok in zip(self.policy.reads, sound, strict=True) if not ok]
        self.missing = tuple(describe(read) for read in faults if status or read in needs)
        self.status, self.reason = STATUS[int(status)], ""
        if self.missing:
            self.reason = f"No value for {', '.join(self.missing)}"
        elif outside:
            ((name, (low, high)),) = self.weather.items()
            self.reason = f"{name} is outside the certificate's {low:g} to {high:g}"
        elif status:
            self.reason = "No finite action"
        if self.reason and (self.status, self.reason) != before:
            outcome = (
                "staying in control, since a zone is outside its safe range",
                "handing over to today's controller",
                f"falling back to {self.fallback}",
            )[int(status)]
            logging.getLogger("forerun").warning("%s: %s", self.reason, outcome)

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
        settings = {**self._settings, "policy": encode(self.policy, arrays)}
        return store.pack(KIND, settings, arrays, self._format)

    @property
    def _format(self) -> int:
        return 2 if self.policy.inner is self._supervisor else 1

    def save(self, folder: str | Path) -> None:
        """Write its folder. A different controller that was there is kept in `earlier`."""
        files = self.files()
        with staged(
            Path(folder), disposable=lambda old: old.read_bytes() == files[old.name]
        ) as new:
            for name, content in files.items():
                (new / name).write_bytes(content)

    def to_onnx(self, path: str | Path) -> None:
        """Write an ONNX file with the same outputs, bounds, rate limit and handover."""
        about = {
            "inputs": self.inputs,
            "actions": list(self.bounds),
            "fallback": self.fallback,
            "step_seconds": self.step_seconds,
            "ranges": self.ranges,
            "weather": self.weather,
            "today": self.today,
        }
        # Programs that run a controller of format 1 know its ports.
        write_file(Path(path), controller_onnx(self._deployed, _advance, about, self._format > 1))


@jax.jit
def _advance(policy: Guarded, memory: tuple, values: Float[Array, " reads"]) -> tuple:
    """The next memory, the actions, the status, which reads are sound, and `outside`."""
    assert isinstance(policy.inner, Supervised)
    seen = dict(zip(policy.reads, values, strict=True))
    found = policy.inner.decide(memory[0], seen, np.array(False))
    own, actions = policy.hold(memory[1], found.actions)
    return (found.memory, own), jnp.stack(actions), found.status, found.possible, found.outside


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
