"""Studies that run in a moment, for tests of the interfaces."""

import shutil
from importlib.resources import files

import numpy as np

PROCESS = """
[transitions]
path = "steps.csv"
episode = "episode"
state = ["state"]
action = ["action"]
next_state = ["next_state"]
terminal = "terminal"
propensity = "propensity"
discrete = true
discount = 0.9

[costs]
cost = "cost"
risk = "action"

[limits]
risk = {limit}

[learn]
minimise = "cost"

[policies.bold]
table = "bold.csv"

[policies.shy]
table = "shy.csv"
"""


def process(folder, seed=0, limit=0.75, more=""):
    """One choice an episode: action 1 costs about 1 and has risk 1, action 0 about 3 and none."""
    folder.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(seed).normal(0, 0.1, 200)
    rows = [f"{n},0,{n % 2},1,1,0.5,{3 - 2 * (n % 2) + noise[n]}" for n in range(200)]
    header = "episode,state,action,next_state,terminal,propensity,cost"
    (folder / "steps.csv").write_text("\n".join([header, *rows]))
    for name, action in (("shy", 0), ("bold", 1)):
        (folder / f"{name}.csv").write_text(f"state,action,probability\n0,{action},1\n")
    (folder / "study.toml").write_text(PROCESS.format(limit=limit) + more)
    return folder / "study.toml"


def building(folder):
    """A copy of the demo."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("study.toml", "log.csv"):
        shutil.copy(files("forerun") / "demo" / name, folder)
    return folder / "study.toml"


def content(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
