"""A learned policy for a logged process: members, of which one is drawn for each episode."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from forerun.core.errors import InputError
from forerun.logs.transitions.steps import Space
from forerun.policies.networks.dense import Dense, Scaler
from forerun.policies.process.networks import Continuous, Greedy
from forerun.policies.process.table import Key, Table, as_written, key, members_csv, show
from forerun.policies.stored import folder as store

KIND = "process"
Member = Table | Greedy | Continuous


class Mixture:
    """Call `reset` at the start of each episode, and then `step` for each action."""

    def __init__(
        self, space: Space, members: list[tuple[float, Member]], seed: int | None = None
    ) -> None:
        self.space, self.members, self.choices = space, members, _choices(space)
        self.single: Mixture | None = None  # the best policy that met the limits unmixed
        self.random = np.random.default_rng(seed)
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        """Draw the member for the next episode."""
        if seed is not None:
            self.random = np.random.default_rng(seed)
        weights = [weight for weight, _ in self.members]
        self.member = self.members[self.random.choice(len(weights), p=weights)][1]

    def step(self, now: Mapping[str, Any], future: Any = None) -> dict[str, Any]:
        """The action for the state in `now`, which maps each state column to its value."""
        if absent := [name for name in self.space.states if name not in now]:
            raise InputError(f"The controller needs a value for {absent[0]!r}. Add it to `now`.")
        values = [now[name] for name in self.space.states]
        numbers = [now[name] for name in self.space.states if name not in self.space.words]
        if not all(np.ndim(it) or isinstance(key([it])[0], float) for it in numbers):
            raise InputError("The controller was given a state that is not a finite number.")
        if not isinstance(self.member, Table):
            image = np.ndim(values[0]) > 0
            point = np.array(values) if image else self._points([key(values)])
            if not np.isfinite(point).all():
                raise InputError("The controller was given a state that is not finite.")
            (chosen,) = self.member(point)
            if not self.choices:
                return dict(zip(self.space.actions, chosen.tolist(), strict=True))
            action = self.choices[chosen]
        elif chances := self.member.row(key(values)):
            action = list(chances)[self.random.choice(len(chances), p=list(chances.values()))]
        else:
            raise InputError(
                f"The controller has no action for the state {show(key(values))}. Learn it again, "
                "and it will have one for every state."
            )
        return dict(zip(self.space.actions, map(as_written, action), strict=True))

    def policies(
        self, space: Space, points: np.ndarray, place: str
    ) -> list[tuple[float, np.ndarray]]:
        """Each member's weight, and what it does at another log's `points`, as `Batch` has it."""
        choices, kind = _choices(space), "discrete" if self.choices else "continuous"
        if bool(choices) != bool(self.choices) or (space.states, space.actions) != self._names:
            raise InputError(
                f"{place}: this controller reads {', '.join(self.space.states)} and picks a "
                f"{kind} {', '.join(self.space.actions)}. Give the study the same columns."
            )
        same = np.array([[ours == theirs for theirs in choices] for ours in self.choices], float)
        found = []
        for weight, member in self.members:
            if isinstance(member, Table):
                found.append((weight, member.chances(space.labels(space.states, points), choices)))
                continue
            own = self._points(space.labels(space.states, points)) if self.space.words else points
            found.append((weight, same[member(own)] if choices else member(own)))
        return found

    def csv(self) -> str | None:
        """The content of policy.csv, where states are discrete."""
        tables = [(weight, each) for weight, each in self.members if isinstance(each, Table)]
        return members_csv(tables, *self._names) if tables else None

    @property
    def storable(self) -> bool:
        """False for a user's own module or estimator, which only a pickle could hold."""
        return all(
            isinstance(each, Table) or isinstance(each.values, Dense) for _, each in self.members
        )

    def files(self) -> dict[str, bytes]:
        """The content of its folder, by file name."""
        if not self.storable:
            return {}
        arrays: dict[str, Any] = {"choices": self.space.choices} if self.choices else {}
        members = [
            {"weight": weight, **_encode(member, str(index), arrays)}
            for index, (weight, member) in enumerate(self.members)
        ]
        names = {"states": self.space.states, "actions": self.space.actions}
        settings = {**names, "words": self.space.words, "members": members}
        return store.pack(KIND, settings, arrays, version=1 if self.choices else 2)

    @property
    def _names(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return self.space.states, self.space.actions

    def _points(self, states: list[Key]) -> np.ndarray:
        columns = []
        for name, column in zip(self.space.states, zip(*states, strict=True), strict=True):
            codes = {word: code for code, word in enumerate(key(self.space.words.get(name, ())))}
            try:
                columns.append([codes[each] if codes else float(each) for each in key(column)])
            except (KeyError, ValueError) as error:
                raise InputError(f"The controller cannot read this {name}: {error}.") from None
        return np.array(columns, float).T


def _choices(space: Space) -> list[Key]:
    """Empty where actions are continuous."""
    rows = [] if space.choices is None else space.labels(space.actions, space.choices)
    return [key(each) for each in rows]


def _encode(member: Member, name: str, arrays: dict[str, Any]) -> dict[str, Any]:
    if isinstance(member, Table):
        rows = [[state, list(own.items())] for state, own in member.rows.items()]
        return {"table": rows, "otherwise": list(member.otherwise.items())}
    depths = {}
    for part in ("values", "habits"):
        if (network := getattr(member, part, None)) is not None:
            depths[part] = len(network.layers)
            pairs = [(network.scaler.mean, network.scaler.spread), *network.layers]
            for depth, pair in enumerate(pairs):
                arrays.update({f"{name}.{part}.{depth}.{i}": each for i, each in enumerate(pair)})
    if isinstance(member, Continuous):
        return {"networks": depths, "range": [member.low.tolist(), member.high.tolist()]}
    return {"networks": depths, "least": member.least}


def _decode(saved: dict[str, Any], name: str, arrays: dict[str, np.ndarray]) -> Member:
    if "table" in saved:
        rows = {key(state): {key(a): p for a, p in own} for state, own in saved["table"]}
        return Table(rows, {key(a): p for a, p in saved.get("otherwise", ())})
    networks = {}
    for part, depth in saved["networks"].items():
        scaler, *layers = (
            (arrays[f"{name}.{part}.{each}.0"], arrays[f"{name}.{part}.{each}.1"])
            for each in range(depth + 1)
        )
        networks[part] = Dense(layers, Scaler(*scaler))
    if "range" in saved:
        return Continuous(networks["values"], *np.array(saved["range"]))
    return Greedy(networks["values"], networks.get("habits"), saved["least"])


def load_mixture(folder: Path) -> Mixture:
    kind, settings, arrays = store.unpack(folder)
    if kind != KIND:
        raise InputError(f"{folder}: this is a {kind} controller, and not one for [transitions].")
    try:
        names = tuple(settings["states"]), tuple(settings["actions"])
        members = [
            (saved["weight"], _decode(saved, str(index), arrays))
            for index, saved in enumerate(settings["members"])
        ]
        return Mixture(Space(*names, arrays.get("choices"), settings["words"]), members)
    except (KeyError, TypeError, ValueError) as error:
        raise store.damaged(folder, f"its policy cannot be built: {error!r}") from None
