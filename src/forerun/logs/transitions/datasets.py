"""Offline RL data as researchers hold it, turned into a column for each part of a step."""

from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from forerun.core.errors import InputError, missing_extra

_D4RL = {
    "observations": "state",
    "actions": "action",
    "next_observations": "next_state",
    "rewards": "reward",
    "costs": "cost",
    "terminals": "terminal",
}


def as_arrays(source: Any, place: str) -> Any:
    """Arrays by name from an .npz file, D4RL's layout or Minari. Anything else is left as it is."""
    if hasattr(source, "iterate_episodes"):
        return _minari(source)
    if isinstance(source, Path) and source.suffix.lower() == ".npz":
        source = _npz(source)
    if isinstance(source, Mapping) and "observations" in source and "episode" not in source:
        return _d4rl(source, place)
    return source


def _npz(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Save it with np.savez, from plain arrays and not "
            "from dicts or other objects."
        ) from None


def _d4rl(source: Mapping[str, Any], place: str) -> dict[str, np.ndarray]:
    """Episodes follow one another, and each ends at a terminal or a timeout."""
    given = {}
    for name, values in source.items():
        if name in ("observations", "next_observations", "actions"):
            given[name] = _flat(_ordered(values, f"{place}: {name}"))
        elif not str(name).startswith("metadata"):
            given |= _leaves(name, values)
    state = given["observations"]
    if "terminals" not in given or not given.keys() & {"timeouts", "next_observations"}:
        raise InputError(
            f"{place}: arrays with no `episode` need `terminals`, and `timeouts` or "
            "`next_observations`, to show where each episode ends. Add them: `timeouts` is all "
            "false if no episode was cut off."
        )
    for name in given.keys() & {*_D4RL, "timeouts"}:
        if given[name].shape[:1] != state.shape[:1]:
            raise InputError(
                f"{place}: {name!r} has the shape {given[name].shape}, and there are "
                f"{len(state):,} observations. Give every array one row for each step."
            )
    given = {name: each for name, each in given.items() if each.shape[:1] == state.shape[:1]}
    finished, following = given["terminals"] != 0, np.roll(state, -1, axis=0)
    if "timeouts" in given:
        ends = finished | (given["timeouts"] != 0)
    else:
        same = np.isclose(given["next_observations"], following, 1e-5, 1e-8)
        ends = finished | ~same.reshape(len(state), -1).all(1)
    ends[-1:] = True
    given["episode"] = np.cumsum(ends) - ends
    if "next_observations" not in given:
        following[ends] = state[ends]
        given["next_observations"] = following
        # What followed a timeout was not kept, so that step only shows where the last one led.
        given = {name: each[finished | ~ends] for name, each in given.items()}
    return {ours: given[name] for name, ours in _D4RL.items() if name in given} | given


def _ordered(values: Any, place: str) -> Any:
    """Gymnasium sorts the keys of some Dict spaces, so a plain dict's own order proves nothing."""
    if not isinstance(values, Mapping):
        return values
    if not isinstance(values, OrderedDict) and list(values) != sorted(values):
        raise InputError(
            f"{place}: its keys could be meant in their own order or sorted. Give an OrderedDict "
            "in the order of the environment's space."
        )
    return tuple(_ordered(each, place) for each in values.values())


def _leaves(name: str, values: Any) -> dict[str, np.ndarray]:
    """The arrays in nested dicts, by their paths. A column of shape (rows, 1) loses its 1."""
    if isinstance(values, Mapping):
        parts = [_leaves(f"{name}_{key}", each) for key, each in values.items()]
        return {path: each for part in parts for path, each in part.items()}
    try:
        values = np.asarray(values)
    except ValueError:  # rows of several shapes, which no cost can read
        return {}
    return {name: values[:, 0] if values.shape[1:] == (1,) else values}


def open_minari(name: str, folder: Path, place: str) -> tuple[Any, Path]:
    """A data set that is already on this computer, and its folder."""
    try:
        import minari
    except ImportError:
        raise missing_extra("A Minari data set", "rl") from None
    path = folder / Path(name).expanduser()
    try:
        if path.is_dir():
            dataset = minari.MinariDataset(path / "data" if (path / "data").is_dir() else path)
        else:
            dataset = minari.load_dataset(name)
    except (OSError, ValueError, KeyError, AssertionError) as error:
        raise InputError(
            f"{place}: the Minari data set {name!r} cannot be opened ({error}). Give its folder, "
            "or its id after `minari download`."
        ) from None
    return dataset, Path(dataset.storage.data_path)


def _minari(dataset: Any) -> dict[str, np.ndarray]:
    """An episode has one more observation than it has actions, and may have one more info."""
    episodes = []
    for number, episode in enumerate(dataset.iterate_episodes()):
        seen, steps = _flat(episode.observations, dataset.observation_space), len(episode.rewards)
        infos = {
            name: each[-steps:]
            for name, each in _leaves("infos", episode.infos or {}).items()
            if each.ndim in (1, 2) and each.dtype.kind in "biuf" and len(each) - steps in (0, 1)
        }
        own = {
            "episode": np.full(steps, number),
            "state": seen[:-1],
            "action": _flat(episode.actions, dataset.action_space),
            "next_state": seen[1:],
            "reward": episode.rewards,
            "terminal": episode.terminations,
        }
        episodes.append(
            {name.removeprefix("infos_"): it for name, it in infos.items()} | infos | own
        )
    return {
        name: np.concatenate([each[name] for each in episodes])
        for name, first in (episodes[0] if episodes else {}).items()
        if all(name in each and each[name].shape[1:] == first.shape[1:] for each in episodes)
    }


def _flat(values: Any, space: Any = None) -> np.ndarray:
    """Dict and Tuple spaces as one vector, in the order of the space."""
    if isinstance(values, Mapping):
        parts = [_flat(values[key], each) for key, each in space.spaces.items()]
    elif isinstance(values, tuple):
        parts = list(map(_flat, values, space.spaces if space else [None] * len(values)))
    else:
        return np.asarray(values)
    return np.hstack([each.reshape(len(each), -1) for each in parts])
