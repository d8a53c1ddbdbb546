"""What it takes to heat the water: performance data as makers publish it, and no physical law."""

import numpy as np

# An inverter air-to-water heat pump, with typical values at the EN 14511 test points. Defrosting
# is included, which makes the dip at 2 °C.
OUTDOOR = (-25, -15, -7, 2, 7, 12, 20)
SUPPLY = (25, 35, 45, 55, 65)
COP = (
    (2.30, 2.90, 3.60, 4.50, 6.10, 7.10, 8.20),
    (1.90, 2.45, 2.95, 3.65, 4.90, 5.70, 6.80),
    (1.55, 2.00, 2.35, 2.90, 3.70, 4.25, 5.00),
    (1.30, 1.65, 1.90, 2.30, 2.90, 3.25, 3.80),
    (1.10, 1.35, 1.55, 1.85, 2.25, 2.50, 2.90),
)
CAPACITY = (0.45, 0.62, 0.78, 0.85, 1.0, 1.08, 1.15)  # a share of that at 7 °C outdoors and 35 °C
CAPACITY_LOST = 0.005  # for each K of supply temperature
DEGRADATION = 0.9  # EN 14825's default for on/off cycling


def heat_pump(
    heat: float, supply: float, outdoor: float, rated: float, minimum: float, backup: bool
) -> float:
    """The electric power. It cycles below the share `minimum` of its capacity.

    With a backup, resistance gives whatever is above its capacity. Without, it never runs out.
    """
    if heat <= 0:
        return 0.0
    cop = np.interp(supply, SUPPLY, [np.interp(outdoor, OUTDOOR, row) for row in COP])
    capacity = rated * np.interp(outdoor, OUTDOOR, CAPACITY) * (1 - CAPACITY_LOST * (supply - 35))
    pumped = min(heat, capacity) if backup else heat
    if pumped < minimum * capacity:
        running = pumped / (minimum * capacity)
        cop *= running / (DEGRADATION * running + 1 - DEGRADATION)
    return float(pumped / cop + heat - pumped)


def condensing_boiler(heat: float, returning: float, rated: float) -> float:
    """The gas burnt, by the condensing boiler's curve in EnergyPlus's Engineering Reference."""
    if heat <= 0:
        return 0.0
    load, water = min(max(heat / rated, 0.1), 1), min(max(returning, 30), 85)
    curve = 1.124970374 + 0.014963852 * load - 0.02599835 * load**2
    curve -= 1.40464e-6 * water**2 + 0.00153624 * load * water
    return heat / (0.89 * curve)
