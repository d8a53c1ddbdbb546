"""What an engineer must know to put a learned controller to work."""

from collections.abc import Sequence

from forerun.core.signals import AS_LOGGED, CALENDAR, spelled
from forerun.dynamics.system.states import temperature_scale
from forerun.logs.log import Log
from forerun.logs.notes import length
from forerun.policies.stored.controller import Controller
from forerun.study.building.explain import signals


def needs(controller: Controller) -> str:
    step, reads = controller.step_seconds, controller.policy.reads
    names = [n for n, _ in reads if n not in (*CALENDAR, *controller.bounds)]
    now = [spelled(name) for name in dict.fromkeys(names)]
    now += ["the local time"] * any(name in CALENDAR for name, _ in reads)
    text = f"Every {length(step)}: {_listed(now) or 'nothing'}."
    reach = {n: ahead for n, ahead in sorted(reads) if ahead > 0 and n not in CALENDAR}
    if reach:
        coming = [f"{spelled(n)} for {length(ahead * step)}" for n, ahead in reach.items()]
        text += f" A timetable or forecast of {_listed(coming)} ahead."
    if any(name.startswith(AS_LOGGED) for name in names):
        text += " Today's controller keeps running, and logged(...) is what it asks for."
    first = "today's controller, or failing that " * bool(controller.today)
    return f"{text} {_when(controller)}, it says so and hands over to {first}its fallback."


def standby(controller: Controller) -> str:
    """What takes over, and when."""
    today = [f"{name} = {text}" for name, text in controller.today.items()]
    fallback = [f"{name} = {value:.4g}" for name, value in controller.fallback.items()]
    first = f"hands over to today's controller, read as {_listed(today)}. Failing that, it "
    return f"{_when(controller)}, it {first * bool(today)}falls back to {_listed(fallback)}."


def _when(controller: Controller) -> str:
    weather = (f", or {n} is outside {a:g} to {b:g}" for n, (a, b) in controller.weather.items())
    return f"If an input is missing or impossible{''.join(weather)}"


def install(controller: Controller) -> str:
    bounds = [f"{name} from {a:g} to {b:g}" for name, (a, b) in controller.bounds.items()]
    bounds += [f"{name}'s move in a step to {x:g}" for name, x in controller.rate_limit.items()]
    run = (
        f'call step(now, future) of forerun.load_controller("controller") every '
        f"{length(controller.step_seconds)} and write what it returns to the plant, or run the "
        "ONNX file that forerun export makes of it"
    )
    how = f"Type the rule into the building's controller, or {run}" if controller.rule else run
    typed = " A typed rule needs those limits and the handover typed in too." * bool(
        controller.rule
    )
    return (
        f"{how[0].upper()}{how[1:]}. It keeps {_listed(bounds)}.{typed} Leave the plant's own "
        "safeties and today's sequence in place, so that an operator can switch back."
    )


def covers(controller: Controller, log: Log, limits: Sequence[str], unseen_days: int) -> str:
    first, last = (f"{day.day} {day:%b %Y}" for day in log.dates[[0, -1]].tolist())
    weather = ""
    margin = "".join(
        f" Beyond {a:g} to {b:g} the controller steps aside."
        for a, b in controller.weather.values()
    )
    if outdoor := signals.outdoor(log):
        values, unit = log.column(outdoor), temperature_scale(log)
        weather = f", with {outdoor} from {values.min():.0f} to {values.max():.0f} {unit}"
    return (
        f"The limit{'s' * (len(limits) > 1)} on {_listed(limits)}, at 95% confidence, in a model "
        f"of this building as it was used from {first} to {last}{weather}. {unseen_days} of those "
        f"days were kept from the learner.{margin} It allows for ordinary errors in the weather "
        "forecast, and takes timetables to be right. It does not cover other seasons, changes to "
        "the plant or its use, or anything that has neither a limit nor a safeguard."
    )


def _listed(names: Sequence[str]) -> str:
    names = [*names[:10], f"{len(names) - 10:,} more"] if len(names) > 11 else names
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
