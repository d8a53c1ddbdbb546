"""What an engineer would do with a trial's log in a spreadsheet, or with a standard M&V tool."""

import numpy as np

from forerun.estimators.building.baseline import logged_days, step_costs
from forerun.estimators.building.trials.assignment import day_means

KNOTS = 6


def daily_regression(log, costs, name, on):
    """Each day's cost on the controller, the outdoor temperature, the sun and the day's kind."""
    daily, share = logged_days(log, costs)
    sun = sum(log.column(each) for each in log.signals.disturbances if "solar" in each)
    weather = [log.column("outdoor_temp"), sun, log.column("occupied")]
    causes = np.column_stack([on, np.ones(len(on)), *(day_means(log, each) for each in weather)])
    return np.linalg.lstsq(causes, daily[name] / share)[0][0]


def time_of_week_and_temperature(log, costs, name, on):
    """Mathieu et al. (2011), fitted to each arm, and each fit run over the whole trial."""
    rows = log.usable
    values, outdoor = step_costs(log, name, costs[name])[rows], log.column("outdoor_temp")[rows]
    slot = (24 * log.column("weekday") + log.column("hour"))[rows].astype(int)
    edges = np.r_[-np.inf, np.linspace(outdoor.min(), outdoor.max(), KNOTS + 1)[1:-1], np.inf]
    pieces = np.clip(outdoor[:, None], edges[:-1], edges[1:])
    pieces, people = pieces - pieces.mean(0), log.column("occupied")[rows, None] > 0
    causes = np.column_stack([np.eye(168)[slot], pieces * people, outdoor[:, None] * ~people])
    means = []
    for arm in (~on[log.day[rows]], on[log.day[rows]]):
        gram, level = causes[arm].T @ causes[arm], values[arm].mean()
        weights = np.linalg.solve(
            gram + 1e-3 * np.eye(len(gram)), causes[arm].T @ (values[arm] - level)
        )
        means.append(level + causes.mean(0) @ weights)
    return (means[1] - means[0]) * log.steps_per_day
