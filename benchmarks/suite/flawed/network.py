"""A building of resistors and capacitors, in kW, kWh and °C. It shares no code with dynamics/.

Each zone has air, furnishings, an outer wall and an emitter. Local loops act every few minutes,
between the log's rows. Several controllers run side by side, one in each lane.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm
from scipy.signal import lfilter

STEP_HOURS, SUBSTEPS, ROWS_A_DAY = 0.25, 5, 96
SETTLING_DAYS = 7  # before the log begins, under the logging controller


@dataclass(frozen=True)
class Plant:
    """`loop` is a thermostat (p, pi, on-off), or `water` or `valve` for a commanded emitter."""

    loop: str
    zones: int = 1
    band: float = 2.0  # proportional, or the dead band of an on-off loop
    late: int = 0  # rows by which the command reaches the loop
    capacity: float = 1.8  # over the load on a design day
    unlike: bool = False  # zones differ severalfold in size, mass and band
    cools: bool = False
    resolution: float = 0.1  # of the logged temperatures
    windows: bool = False  # people open them in a warm room
    off_days: tuple[int, ...] = ()  # on which the plant gives nothing
    off_above: float = np.inf  # the outdoor temperature at which it is locked out
    outdoor: float = 2.0  # the season's mean
    days: int = 42

    @property
    def thermostatic(self) -> bool:
        return self.loop not in ("water", "valve")


@dataclass(frozen=True)
class Controller:
    """action = bias + gain * (target - zone), or with no gain the target itself."""

    target: np.ndarray  # (rows, zones)
    bias: float = 0.0
    gain: float = 0.0


class Network:
    def __init__(self, plant: Plant, seed: int) -> None:
        self.plant, rng, count = plant, np.random.default_rng(seed), plant.zones
        self.rows = (plant.days + SETTLING_DAYS) * ROWS_A_DAY + 1

        def each(low: float, high: float) -> np.ndarray:
            own = np.exp(rng.uniform(np.log(low), np.log(high), count))
            return own if plant.unlike else own[0] * rng.uniform(0.92, 1.08, count)

        self.loss = each(0.25, 1.2)
        self.capacity = plant.capacity * 25 * self.loss * rng.uniform(0.9, 1.1, count)
        self.band = plant.band * (each(0.5, 1.5) if plant.unlike else np.ones(count))
        self.reset_hours = rng.uniform(0.4, 1.2)
        self.valve_power = rng.uniform(0.6, 1.5)
        self.given, self.gains = self._surroundings(rng)
        self.sensor = rng.normal(0, 0.03, (self.rows, count))
        emitter_hours = each(0.04, 0.2) if plant.thermostatic else each(0.15, 0.5)
        self.advance = self._advance(
            each(2, 5), each(15, 60), each(3, 7), each(0.35, 0.6), emitter_hours
        )

    def _surroundings(self, rng: np.random.Generator) -> tuple[dict[str, np.ndarray], np.ndarray]:
        hours = np.arange(self.rows) * STEP_HOURS

        def drift(span: float) -> np.ndarray:
            keep = np.exp(-STEP_HOURS / span)
            return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=self.rows))

        opens, closes = rng.choice([7, 8, 9]), rng.choice([17, 18, 20])
        occupied = 1.0 * ((hours % 24 >= opens) & (hours % 24 < closes) & (hours // 24 % 7 < 5))
        fronts = lfilter([0.05], [1, -0.95], drift(60))
        clear = np.clip(0.6 + 0.35 * drift(14), 0.1, 1)
        outdoor = self.plant.outdoor + 4 * fronts - 3.5 * np.cos((hours - 3) * np.pi / 12)
        solar = 600 * clear * np.maximum(-np.cos(hours * np.pi / 12) - 0.2, 0)
        gains = [
            rng.uniform(3, 6) * occupied * (1 + 0.2 * drift(20))
            + rng.uniform(0.008, 0.025) * solar * (1 + 0.5 * np.sin(hours * np.pi / 12 + facing))
            + 0.6 * drift(5)
            + 1
            for facing in rng.uniform(0, 2 * np.pi, self.plant.zones)
        ]
        given = {"outdoor_temp": outdoor, "solar": solar, "occupied": occupied}
        return given, np.transpose(gains) * self.loss

    def _advance(self, air, mass, coupling, by_air, emitter_hours) -> np.ndarray:
        """From (air, mass, wall, emitter, outdoor, gains, heat) to the first four, a substep on."""
        count, loss = self.plant.zones, self.loss
        nodes = np.arange(7 * count).reshape(7, count)
        room, store, wall, emitter, outdoor, gains, heat = nodes
        flows = np.zeros((7 * count, 7 * count))

        def join(one, other, conductance):
            for a, b in ((one, other), (other, one)):
                flows[a, a] -= conductance
                flows[a, b] += conductance

        join(room, outdoor, by_air * loss)
        join(room, store, coupling * loss)
        join(room, wall, 3 * (1 - by_air) * loss)
        join(wall, outdoor, 1.5 * (1 - by_air) * loss)
        join(room[:-1], room[1:], 0.5 * np.minimum(loss[:-1], loss[1:]))
        flows[room, gains], flows[store, gains], flows[room, emitter] = 0.6, 0.4, 1
        flows[emitter, emitter], flows[emitter, heat] = -1, 1
        holds = np.r_[air * loss, mass * loss, 30 * loss, emitter_hours, np.full(3 * count, np.inf)]
        return expm(flows / holds[:, None] * STEP_HOURS / SUBSTEPS)[: 4 * count].T

    def run(
        self, controllers: list[Controller], bounds: tuple[float, float]
    ) -> dict[str, np.ndarray]:
        """Temperature, action and heat as (rows, lanes, zones). The first controller is today's."""
        plant, count, start = self.plant, self.plant.zones, SETTLING_DAYS * ROWS_A_DAY
        target = np.stack([each.target for each in controllers], 1)
        bias, gain = np.array([[each.bias, each.gain] for each in controllers]).T[..., None]
        found = {name: np.zeros(target.shape) for name in ("zone", "action", "heat")}
        state = np.zeros((len(controllers), 7, count))
        state[:, :3], memory = 25 if plant.cools else 18, np.zeros(target.shape[1:])
        for row in range(self.rows):
            read = np.round((state[:, 0] + self.sensor[row]) / plant.resolution) * plant.resolution
            action = target[row] if plant.thermostatic else bias + gain * (target[row] - read)
            found["zone"][row] = read
            found["action"][row] = np.clip(action[0] if row < start else action, *bounds)
            command = found["action"][max(row - plant.late, 0)]
            outdoor = self.given["outdoor_temp"][row]
            off = (row - start) // ROWS_A_DAY in plant.off_days or outdoor > plant.off_above
            state[:, 4], state[:, 5] = outdoor, self.gains[row]
            for _ in range(SUBSTEPS):
                share, memory = self._output(command, state[:, 0], state[:, 3], memory)
                heat = share * self.capacity * (not off)
                found["heat"][row] += heat / SUBSTEPS
                state[:, 6] = -heat if plant.cools else heat
                if plant.windows:
                    opened = np.clip(state[:, 0] - 21.5, 0, 1.5) * self.given["occupied"][row]
                    state[:, 5] = self.gains[row] - 0.5 * opened * self.loss * (21 - outdoor)
                state[:, :4] = (state.reshape(len(state), -1) @ self.advance).reshape(-1, 4, count)
        return {name: values[start:] for name, values in found.items()}

    def _output(self, command, air, emitted, memory):
        """The share of its capacity that each emitter takes, and what its loop remembers."""
        short = (air - command if self.plant.cools else command - air) / self.band
        match self.plant.loop:
            case "p":
                share = short + 0.5
            case "pi":
                memory = (memory + short * STEP_HOURS / SUBSTEPS / self.reset_hours).clip(0, 1)
                share = short + memory
            case "on-off":
                share = memory = np.where(np.abs(short) > 0.5, 1.0 * (short > 0), memory)
            case "water":  # the water cools to the emitter, which is warmer the more it gives
                share = ((command - air) / 20 - 0.8 * emitted / (62 * self.loss)) * (
                    62 * self.loss / self.capacity
                )
            case _:
                share = (command / 100) ** self.valve_power
        return share.clip(0, 1), memory
