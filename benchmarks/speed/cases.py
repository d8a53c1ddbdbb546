"""The studies, policies and exports that benchmarks.speed times."""

import json
import re
import resource
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

import forerun

RULES = [
    *(
        f"{a} + {k} * (ahead(setpoint, 4) - zone_temp)"
        for a, k in ((28, 8), (30, 8), (29, 7), (29, 9))
    ),
    *(f"29 + {k} * (ahead(setpoint, {n}) - zone_temp)" for k, n in ((8, 3), (7, 6))),
    "29 + 5 * (max(ahead(setpoint, 12), setpoint) - zone_temp)",
    "31 + 3 * (ahead(setpoint, 4) - zone_temp)",
    "29 + 6 * (21.5 - zone_temp)",
    "30 + 8 * (15 + 6.5 * max(ahead(occupied, 8), occupied) - zone_temp)",
    "30 - 0.4 * outdoor_temp + 5 * (ahead(setpoint, 6) - zone_temp)",
    "where(zone_temp < ahead(setpoint, 4), 45, 20)",
]

PYTHON = '''
import numpy as np

class Compiled:
    """A PI loop with a dead band, in plain Python."""
    horizon, integral = 4, 0.0
    def step(self, now, future):
        error = future["setpoint"][3] - now["zone_temp"]
        if abs(error) > 0.1:
            self.integral = max(-8.0, min(8.0, self.integral + 0.1 * error))
        return 29 + 8 * error + self.integral

class OnHost:
    """The same loop on a list of recent errors, which grows and so cannot be traced."""
    horizon = 4
    def reset(self):
        self.errors = []
    def step(self, now, future):
        self.errors = [*self.errors[-15:], future["setpoint"][3] - now["zone_temp"]]
        return 29 + 8 * self.errors[-1] + 0.1 * sum(self.errors)
'''


def office(folder):
    """Ninety days of the radiant testbed, with twelve rules."""
    forerun.testbed_log(out=folder)
    study = folder / "study.toml"
    rules = (
        f'[policies.rule_{n}.rule]\nsupply_temp = "{text}"\n' for n, text in enumerate(RULES, 1)
    )
    study.write_text(without_policies(study) + "\n".join(rules))
    return study


def without_policies(study):
    return study.read_text().partition("[policies.")[0]


def variant(study, folder, policies=None, rows=None):
    """A copy of a study with other policies, or with only its log's first rows."""
    folder.mkdir()
    lines = (study.parent / "log.csv").read_text().splitlines(keepends=True)
    (folder / "log.csv").write_text("".join(lines[: rows and rows + 1]))
    text = study.read_text() if policies is None else without_policies(study) + policies
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def undescribed(study):
    """The study, rewritten without the tables that describe its plant."""
    tables = re.split(r"(?m)^(?=\[)", study.read_text())
    study.write_text("".join(x for x in tables if not x.startswith(("[quantities", "[equipment"))))
    return study


def schedule(study, path, policy):
    """A mock trial on the log's last four weeks, in blocks of two days."""
    last = datetime.fromisoformat((study.parent / "log.csv").read_text().splitlines()[-1][:10])
    edges = [(last - timedelta(days)).date() for days in range(28, -1, -2)]
    names = np.random.default_rng(0).permutation([policy, "baseline"] * 7)
    path = path.with_suffix(".csv")
    pl.DataFrame({"start": edges[:-1], "end": edges[1:], "policy": names}).write_csv(path)
    return path


def sweep(count):
    return "".join(
        f"[policies.gain_{n}.rule]\n"
        f'supply_temp = "29 + {gain:.4f} * (ahead(setpoint, 4) - zone_temp)"\n'
        for n, gain in enumerate(np.linspace(4, 12, count))
    )


def write_onnx(path):
    """A network of 64 and 64 units, the usual size in control, with its batch fixed at 1."""
    import onnx
    from onnx import helper

    rng = np.random.default_rng(0)
    weights = {"W1": (3, 64), "W2": (64, 64), "W3": (64, 1)}
    arrays = {name: rng.normal(0, shape[0] ** -0.5, shape) for name, shape in weights.items()}
    arrays |= {"gain": np.array([[8], [0], [0]]), "bias": np.array(29)}
    steps = (
        "MatMul x W1 a, Tanh a b, MatMul b W2 c, Tanh c d, MatMul d W3 e, "
        "MatMul x gain f, Sum e f bias y"
    )
    graph = helper.make_graph(
        [helper.make_node(op, ins, [out]) for op, *ins, out in map(str.split, steps.split(","))],
        "policy",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, (1, 3))],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, (1, 1))],
        [onnx.numpy_helper.from_array(a.astype(np.float32), name) for name, a in arrays.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
    return json.dumps(["ahead(setpoint, 4) - zone_temp", "outdoor_temp / 10", "occupied"])


def write_torch_weights(folders, paths):
    for folder, path in zip(folders, paths, strict=True):
        np.savez(path, **_for_torch(forerun.load_controller(folder).policy.inner))


def _for_torch(network):
    """A pretrained LSTM's weights, in the layout of torch.nn.LSTM."""
    scales = {"state": network.state_scale, "coming": network.coming_scale}
    arrays = {f"{name}_mean": scale.centre for name, scale in scales.items()}
    arrays |= {f"{name}_std": scale.spread for name, scale in scales.items()}
    gates = np.arange(32).reshape(4, 8)[[0, 3, 1, 2]].ravel()
    for n, layer in enumerate(network.layers):
        arrays |= {f"weight_ih_l{n}": layer.inputs[gates], f"weight_hh_l{n}": layer.hidden[gates]}
        arrays |= {f"bias_ih_l{n}": layer.bias[gates], f"bias_hh_l{n}": 0 * layer.bias}
    spread, centre = network.action_scale.spread, network.action_scale.centre
    arrays["encoder"] = np.stack([layer.encoder.T for layer in network.layers])
    arrays |= {"decoder": network.decoder[0] * spread, "bias": network.bias * spread + centre}
    return {"reads": np.array(network.coming, str), **arrays}


def building(folder, days, zones, candidates, minutes=15):
    """An RC building whose zones each have a heater, a slab and two neighbours."""
    rng, step = np.random.default_rng(0), minutes / 60
    hours = np.arange(round(days * 24 / step)) * step
    drift = np.interp(hours, np.arange(days + 1) * 24, rng.normal(0, 4, days + 1))
    outdoor = 2 + drift - 4 * np.cos(hours * np.pi / 12)
    occupied = ((hours % 24 >= 8) & (hours % 24 < 18) & (hours // 24 % 7 < 5)) * 1.0
    setpoint = np.where((hours % 24 >= 6) & (hours % 24 < 20), 21.0, 18.0)
    air, slab, loss = np.full(zones, 19.0), np.full(zones, 19.0), rng.uniform(0.04, 0.07, zones)
    dither = rng.normal(0, 8, (days * 12 + 1, zones))[(hours // 2).astype(int)]
    temps, valves = rng.normal(0, 0.03, (2, len(hours), zones))
    for t in range(len(hours)):
        temps[t] += air
        valves[t] = np.clip(35 + 20 * (setpoint[t] - temps[t]) + dither[t], 0, 100)
        flow = loss * (outdoor[t] - air) + 0.3 * (slab - air) + 0.03 * valves[t] + 0.2 * occupied[t]
        flow += 0.02 * (np.roll(air, 1) + np.roll(air, -1) - 2 * air)
        air, slab = air + step * flow, slab + step * 0.05 * (air - slab)
    states, actions = ([f"{name}_{zone}" for zone in range(zones)] for name in ("temp", "valve"))
    columns = dict(zip([*states, *actions], np.hstack([temps, valves]).T, strict=True))
    columns |= {"outdoor": outdoor, "occupied": occupied, "setpoint": setpoint}
    columns["heat_kw"] = valves.sum(1) / 10
    time = np.datetime64("2024-01-01", "ms") + np.arange(len(hours)) * np.timedelta64(minutes, "m")
    folder.mkdir()
    frame = pl.DataFrame({"time": time, **columns})
    frame.write_csv(folder / "log.csv", float_precision=2, datetime_format="%F %T")
    discomfort = ", ".join(f"(setpoint - {state}) ** 2" for state in states)
    lines = [
        '[log]\npath = "log.csv"\ntime = "time"',
        f"[signals]\nstates = {json.dumps(states)}",
        'meters = ["heat_kw"]\ndisturbances = ["outdoor", "occupied"]\nschedules = ["setpoint"]',
        *(f"actions.{action} = {{ min = 0, max = 100 }}" for action in actions),
        f'[costs]\nheat = "heat_kw * {step}"\ncomfort = "occupied * mean({discomfort})"',
        '[limits]\ncomfort = "1.05 * baseline"',
    ]
    for n, gain in enumerate(np.linspace(14, 26, candidates)):
        lines.append(f"[policies.gain_{n}.rule]")
        pairs = zip(actions, states, strict=True)
        lines += [f'{action} = "35 + {gain:.3f} * (setpoint - {state})"' for action, state in pairs]
    (folder / "study.toml").write_text("\n".join(lines))
    return folder / "study.toml"


def vav_office(folder, candidates):
    """Nine summer weeks of the DOE medium office with all 15 zones logged, and a sweep.

    Also gives the CPU seconds that EnergyPlus took for that log.
    """
    from forerun.testbeds.energyplus.prototypes.catalogue import PROTOTYPES

    zones = {}
    for core, floor in (("bottom", "bot"), ("mid", "mid"), ("top", "top")):
        zones[f"{floor}_core"] = f"Core_{core}"
        zones |= {f"{floor}_{side}": f"Perimeter_{floor}_ZN_{side}" for side in range(1, 5)}
    PROTOTYPES["medium_office"] = replace(PROTOTYPES["medium_office"], zones=zones)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    forerun.testbed_log(out=folder, plant="vav", weather="newark", start="06-18", days=63)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    rules = (
        f"[policies.setting_{n}.rule]\n"
        'heat_sp = "where(hours, 21 + heat_trim, 16)"\n'
        f'cool_sp = "where(hours, {23.5 + 1.5 * (n % 10) / 9:.3f} + cool_trim, 28)"\n'
        f'supply_air_sp = "{12.5 + 25 * (n // 10) / candidates:.3f} + sat_trim"\n'
        for n in range(candidates)
    )
    study = folder / "study.toml"
    study.write_text(without_policies(study) + "".join(rules))
    return study, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def long_export(folder, size):
    """At least `size` bytes of one-minute readings, a row each, from 40 points. All are used."""
    rng, start = np.random.default_rng(0), datetime(2023, 1, 1)
    points = {f"point_{n}": f"Campus.AHU-{n // 8}.VAV-{n}.ZN-T" for n in range(40)}
    folder.mkdir()
    with open(folder / "export.csv", "wb") as file:
        while file.tell() < size:
            times = pl.datetime_range(start, start + timedelta(7), "1m", closed="left", eager=True)
            rows = times.to_frame("Time").join(
                pl.DataFrame({"Point": points.values()}), how="cross"
            )
            rows = rows.with_columns(Value=rng.normal(21, 1, len(rows)))
            rows.write_csv(
                file, include_header=not file.tell(), float_precision=2, datetime_format="%F %T"
            )
            start += timedelta(7)
    action, *states = points
    lines = [
        '[log]\npath = "export.csv"\nstep = "5min"\n[points]',
        *(f'{name} = "{point}"' for name, point in points.items()),
        f"[signals]\nstates = {json.dumps(states)}\nactions.{action} = {{ min = 0, max = 40 }}",
        f'[costs]\nenergy = "{action}"',
    ]
    (folder / "study.toml").write_text("\n".join(lines))
    return folder / "study.toml"
