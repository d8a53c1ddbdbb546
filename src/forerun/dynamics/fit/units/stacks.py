"""Units of one kind and shape go into the rollout side by side, so that it compiles them once."""

import jax
import numpy as np

from forerun.dynamics.equipment.thermostat import Thermostat
from forerun.dynamics.fit.units.replayed import FittedUnit
from forerun.dynamics.rollout.controls import Controls
from forerun.dynamics.rollout.units import Units, Wiring


def stacks(units: list[FittedUnit]) -> list[list[FittedUnit]]:
    def shape(each: FittedUnit) -> object:
        leaves, structure = jax.tree.flatten(each.members)
        return each.unit.wiring, structure, [leaf.shape for leaf in leaves]

    found: list[list[FittedUnit]] = []
    for each in units:
        for stack in found:
            served = {zone for other in stack for zone in other.unit.zones}
            if shape(stack[0]) == shape(each) and served.isdisjoint(each.unit.zones):
                stack.append(each)
                break
        else:
            found.append([each])
    return found


def stacked(stack: list[FittedUnit], states: tuple[str, ...], controls: Controls) -> Units:
    index = np.array(
        [
            [list(map(controls.index, each.unit.controls[name])) for name in Wiring.NAMES]
            for each in stack
        ]
    )
    laws = [[[loop.law for loop in side] for side in each.loops] for each in stack]
    thermostats = Thermostat(*np.moveaxis(np.array(laws, float), -1, 0))
    return Units(
        jax.tree.map(lambda *leaves: np.stack(leaves), *(each.members for each in stack)),
        jax.tree.map(lambda *leaves: np.stack(leaves, 1), *(each.logged for each in stack)),
        thermostats,
        np.array([[states.index(zone) for zone in each.unit.zones] for each in stack]),
        index,
        stack[0].unit.wiring,
        tuple((index == index[..., :1]).all((0, 2)).tolist()),
        bool(np.any(thermostats.reset)),
    )
