"""Every constant behind replay's intervals, refusals and warnings.

They were set on tuning buildings, and docs/accuracy.md has the coverage on others.
benchmarks/calibrate.py refits the weights and, on request, the inflation factors.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Weights:
    """Of the error terms, which add in quadrature."""

    spread: float  # times the members' standard deviation
    change: float  # of the size of the cost's change
    departure: float  # of the cost, times the root of the actions' departure from the log
    unseen: float  # of a day's error on unseen days, times that root


@dataclass(frozen=True)
class Calibration:
    # By how the plant is run, and by the cost: a sum of meters or actions, a peak, or of states.
    commanded_use: Weights = Weights(1.0, 0.05, 0.022, 0.3)
    commanded_peak: Weights = Weights(1.0, 0.08, 0.022, 2.5)
    commanded_state: Weights = Weights(1.0, 0.06, 0.028, 0.2)
    # The rest are the refitted ones, rounded towards caution.
    pumped_use: Weights = Weights(0.9, 0.08, 0.03, 0.4)
    pumped_peak: Weights = Weights(1.0, 0.15, 0.03, 2.5)
    pumped_state: Weights = Weights(1.6, 0.05, 0.2, 0.1)
    thermostat_use: Weights = Weights(1.0, 0.11, 0.012, 1.3)
    vav_use: Weights = Weights(0.7, 0.31, 0.015, 0.35)
    undescribed_use: Weights = Weights(0.9, 0.1, 0.02, 0.8)
    thermostat_peak: Weights = Weights(0.9, 0.45, 0.028, 0.4)
    thermostat_state: Weights = Weights(1.2, 0.09, 0.11, 0.2)
    misfit: float = 0.05  # of the change, times the unexplained share of the states behind it
    trend: float = 0.5  # of the trend of the errors with an action, times its departure
    windows: float = 0.45  # of energy, upwards, for each kelvin of unusual warmth in cold weather
    windows_cap: float = 0.04  # the most that this comes to
    warm_quantile: float = 0.9  # of the rooms' temperature, above which warmth is unusual
    vanishing_floor: float = 0.2  # the least that is left of `change` when a cost all but vanishes

    # Inflation factors, which multiply the whole interval.
    excitation_power: float = 0.45  # on how many times an action falls short of `clear_excitation`
    excitation_cap: float = 3.0  # the most that weak excitation inflates
    setpoint_excitation_cap: float = 1.5  # the same for a setpoint, whose loop is known
    unmetered: float = 1.25  # where some heat has no meter
    no_outdoor: float = 3.0  # nothing else ties down the heat that a lastingly warmer zone needs
    fragmentation: float = 10.0  # times the share of steps in pieces too short to settle in
    extrapolation: float = 0.75  # times the share of steps outside the logged range
    tolerated_misfit: float = 0.6  # forecast error, as a share of the spread, that costs nothing

    # Margins under other weather, as shares of the figure.
    climate_shift: float = 0.3  # times the cost's relative move from that of the borrowed days
    unknown_sun: float = 0.25  # where the sun is not in both the log and the other weather

    # Refusals. Excitation is an action's own movement, as a share of all its movement.
    blind_excitation: float = 0.04  # below this, figures are withheld
    clear_excitation: float = 0.2  # below this, intervals are inflated
    trim_weight: float = 0.5  # of an operator's trims, which may follow something unlogged
    movement_floor: float = 0.02  # of its range: the least that counts as all an action's movement
    least_movement: float = 0.005  # of its range: an action's standard deviation must reach this
    least_active_days: float = 0.25  # time for which an action must have heated or cooled
    least_effect: float = 0.02  # that an action must have on some state
    effect_quantile: float = 0.25  # of the members, at which that effect is read
    most_fragmented: float = 0.3  # share of steps in pieces too short to settle in

    # Errors on unseen days, over the spread of what is predicted, past which a cost is withheld.
    unexplained_cost: float = 1.0
    unexplained_state: float = 1.2

    # Whether a candidate leaves the log.
    least_reliance: float = 1e-3  # mean change, as a share of its range, that relies on an action
    range_margin: float = 0.02  # of a signal's logged range, that still counts as inside it
    setpoint_margin: float = 0.1  # a zone this near to a setpoint engages its thermostat

    # Notes and warnings.
    much_outside: float = 0.05  # share of steps outside the logged range
    short_log_days: float = 14.0  # a log shorter than this is called short
    poor_fit: float = 0.8  # forecast error, as a share of the states' own spread


CALIBRATION = Calibration()
