"""The answer in words: what a reader who stops after one sentence must take away."""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import fmean

from forerun.core.estimates import Estimate, Verdict
from forerun.core.findings import Finding
from forerun.report import figures
from forerun.report.figures import count, listed, some
from forerun.report.notes import grouped
from forerun.study.result import PolicyResult, Result

NO_SAVING = "Within limits, but no saving shown"
NOT_YET = " for now"
_FROZEN = "logged-feedback"


@dataclass(frozen=True)
class Summary:
    label: str
    sentence: str
    detail: str = ""
    tone: Verdict | None = None
    featured: str | None = None  # the candidate that the sentence is about
    advice: str = ""  # what to do, in a few words


def cost_names(result: Result) -> list[str]:
    """The candidates' costs, with the one that ranks them first."""
    names = [name for each in result.policies.values() for name in each.costs]
    return sorted(dict.fromkeys(names), key=lambda name: name != result.ranked_by)


def ordered(result: Result) -> list[tuple[str, PolicyResult]]:
    """Candidates that pass first and those that fail last, by rank within each group."""
    groups = {"pass": 0, None: 1, "undecided": 1, "fail": 2}
    return sorted(
        result.policies.items(),
        key=lambda item: (groups[item[1].verdict], item[1].rank or math.inf),
    )


def overall(result: Result) -> Verdict | None:
    """Pass if every candidate passes and fail if one fails. Learning passes if it is certified."""
    if result.learned:
        return "pass" if result.learned.certified else "fail"
    return worst([each.verdict for each in result.policies.values()])


def worst(verdicts: list[Verdict | None]) -> Verdict | None:
    order: tuple[Verdict | None, ...] = (None, "fail", "undecided", "pass")
    return next((each for each in order if each in verdicts), None)


def summarise(result: Result) -> Summary:
    costs = [cost for each in result.policies.values() for cost in each.costs.values()]
    if trial := result.trial:
        tone = None if trial.stop is None else overall(result) if trial.stop else "undecided"
        return Summary(trial.label, trial.sentence, trial.detail, tone, trial.featured)
    if result.learned:
        return _learned(result)
    if any(cost.measured is not None for cost in costs):
        return _against_measurements(result)
    if not costs:
        return _without_candidates(result)
    if all(cost.estimate is None for cost in costs):
        who = "the candidate" if len(result.policies) == 1 else "any candidate"
        sentence = f"This log cannot tell what {who} would cost, so no figure is given."
        return Summary(
            "No answer", sentence, _refusal(result), "undecided", None, _keep(result, NOT_YET)
        )
    return _candidates(result)


def cautions(result: Result, answer: Summary) -> list[Finding]:
    """The warnings and refusals that bear on the answer."""
    said = "not-certified"  # by the answer itself
    serious = (each for each in result.findings if each.severity != "note" and each.code != said)
    return [each for each in serious if each.policy in (None, answer.featured)]


def frozen(result: Result) -> dict[str, str]:
    """The candidates that only replay a controller with feedback, and why that misleads."""
    return {it.policy: it.message for it in result.findings if it.code == _FROZEN and it.policy}


def baseline_label(result: Result) -> str:
    if result.job == "backtest":
        return "Before the split"
    return "Today" if result.kind == "building" else "Logged"


def _candidates(result: Result) -> Summary:
    main = cost_names(result)[0]
    replayed = frozen(result)
    ranked = [each for each in ordered(result) if each[0] not in replayed]
    if not ranked or (replayed and all(each.verdict == "fail" for _, each in ranked)):
        name, why = next(iter(replayed.items()))
        sentence = f"As it is written, {name} does not show what the change would do."
        return Summary("Undecided", sentence, why, "undecided", None, _keep(result, NOT_YET))
    answered = [(name, each) for name, each in ranked if each.costs[main].estimate is not None]
    name, best = (ranked if ranked[0][1].verdict == "pass" or not answered else answered)[0]
    # The lowest figure may be the least sure, or raise the bill.
    good = [
        it for it, each in answered if each.verdict == "pass" and _is_a_gain(result, each, main)
    ]
    name = good[0] if good else name
    best = result.policies[name]
    effect, saves = _effect(result, best, main)
    peers = good or [it for it, each in answered if each.verdict == best.verdict]
    level = [name, *(it for it in peers if it != name and _overlap(result, name, it, main))]
    close = f" The log cannot tell it apart from {some(level[1:], 3)}." * (len(level) > 1)
    several = len(result.policies) > 1
    tally = _tally(result) if several else ""
    if best.verdict is None:
        lowest = f"has the lowest {main} of {count(len(answered), 'candidate')}, and "
        sentence = f"{name} {lowest * (len(answered) > 1 and not close)}{effect}.{close}"
        detail = "The study sets no limits, so nothing here checks the other costs."
        return Summary("Estimate, with no limits set", sentence, detail, None, name)
    limits = "the limits"
    if 0 < len(result.limits) <= 3:
        limits = f"the limit{'s' * (len(result.limits) > 1)} on {listed(list(result.limits))}"
    if best.verdict == "pass":
        sentence = f"{name} keeps within {limits} and {effect}."
        if broken := _broken_today(result):
            tally = f"Today's controller breaks the limit on {listed(broken)}. {tally}".strip()
        if not good:
            dearer = " It is expected to cost more money than today." * bool(saves)
            sentence = sentence if saves else f"{name} keeps within {limits}, but {effect}."
            advice = "" if broken else _keep(result)  # what the limit is worth is for the owner
            return Summary(NO_SAVING, sentence + dearer, tally, None, name, advice)
        many = f"one of the {len(level):,} candidates that save about the same"
        choice = " or ".join(level) if len(level) <= 3 else many
        advice = f"Adopt {choice}." * _advises(result)
        return Summary("Pass", sentence + close, tally, "pass", name, advice)
    if all(each.verdict == "fail" for _, each in ranked):
        who = (
            f"None of the {len(ranked):,} candidates keeps" if several else f"{name} does not keep"
        )
        detail = f"{name} {effect}, but breaks a limit."
        return Summary("Fail", f"{who} within {limits}.", detail, "fail", name, _keep(result))
    who = "any candidate" if several else name
    sentence = f"This log cannot confirm that {who} keeps within {limits}."
    if any(cost.estimate is None for cost in best.costs.values()):
        return Summary(
            "Undecided", sentence, _refusal(result), "undecided", None, _keep(result, NOT_YET)
        )
    caveat = "breaks a limit" if best.verdict == "fail" else "may break a limit"
    detail = f"{name} {effect}, but {caveat}. {tally}".strip()
    return Summary("Undecided", sentence, detail, "undecided", name, _keep(result, NOT_YET))


def _advises(result: Result) -> bool:
    """The published method's intervals often miss, so no decision is drawn from them."""
    return result.kind == "building" and result.method != "arx"


def _keep(result: Result, until: str = "") -> str:
    return f"Keep today's controller{until}." * _advises(result)


def _broken_today(result: Result) -> list[str]:
    limits = result.limits.items()
    return [name for name, it in limits if result.baseline.get(name, it) > it + 1e-9 * abs(it)]


def _is_a_gain(result: Result, policy: PolicyResult, main: str) -> bool:
    """Whether a candidate that passes is worth adopting."""
    bills = [
        cost.change.estimate
        for name, cost in policy.costs.items()
        if (it := figures.measure(result, name)).kind == "money" and it.in_totals
        if cost.change and cost.change.estimate is not None
    ]
    return _effect(result, policy, main)[1] is not False and sum(bills) <= 0


def _overlap(result: Result, first: str, second: str, cost: str) -> bool:
    a, b = (result.policies[name].costs[cost] for name in (first, second))
    one, other = (a.change, b.change) if a.change and b.change else (a, b)
    if one.low is None or one.high is None or other.low is None or other.high is None:
        return False
    return one.low <= other.high and other.low <= one.high


def _effect(result: Result, policy: PolicyResult, name: str) -> tuple[str, bool | None]:
    """What a candidate does to a cost, and whether that is a saving with confidence."""
    cost, base = policy.costs[name], result.baseline.get(name)
    change = cost.change or Estimate()
    if cost.estimate is None:
        return f"has no estimate of {name} that this log can support", False
    if change.estimate is None or change.low is None or change.high is None:
        span = f" (95% interval {figures.interval(cost)})" * (cost.low is not None)
        span += f", against {figures.number(base)} in the log" * (base is not None)
        return f"would have an expected {name} of {figures.number(cost.estimate)}{span}", None
    way = figures.direction(change, base)
    if way == "unchanged":
        return f"would leave {name} as it is", False
    amount, span = figures.sized(change, base)
    if way == "no clear change":
        return f"is not shown to change {name} ({amount}, 95% interval {span})", False
    saves = way == "better"
    return f"would {'cut' if saves else 'raise'} {name} by {amount} (95% interval {span})", saves


def _refusal(result: Result) -> str:
    refusals = grouped(each for each in result.findings if each.severity == "refusal")
    return "".join(each.message for each in refusals[:1])


def _tally(result: Result) -> str:
    verdicts = Counter(each.verdict for each in result.policies.values())
    parts = [f"{verdicts[each]:,} {each}" for each in ("pass", "undecided", "fail")]
    return f"Verdicts on {len(result.policies):,} candidates: {', '.join(parts)}."


def _learned(result: Result) -> Summary:
    assert result.learned
    policy = result.policies.get("learned")
    featured = "learned" if policy else None
    if not result.learned.certified:
        sentence = "No controller could be certified."
        return Summary(
            "Not certified", sentence, result.learned.message, "fail", featured, _keep(result)
        )
    if policy is None:
        return Summary("Certified", result.learned.message, tone="pass")
    effect, _ = _effect(result, policy, cost_names(result)[0])
    who = "The learned rule" if result.learned.rule else "The learned controller"
    within = "keeps within the limits and " * (policy.verdict == "pass")
    sentence, advice = f"{who} {within}{effect}.", f"Adopt {who.lower()}." * _advises(result)
    # Where today's controller breaks a limit, one that costs more may be certified.
    advice *= _is_a_gain(result, policy, cost_names(result)[0])
    return Summary("Certified", sentence, result.learned.message, "pass", featured, advice)


def _against_measurements(result: Result) -> Summary:
    errors, inside, total = [], 0, 0
    for name in cost_names(result):
        costs = [each.costs[name] for each in result.policies.values() if name in each.costs]
        costs = [cost for cost in costs if cost.measured is not None]
        inside, total = inside + sum(map(figures.holds, costs)), total + len(costs)
        misses = [
            (abs(miss), abs(cost.measured or 0))
            for cost in costs
            if (miss := figures.miss(cost)) is not None
        ]
        if misses and all(miss <= truth for miss, truth in misses):
            share = fmean(miss / (truth or 1) for miss, truth in misses)
            errors.append(f"{figures.percent(share)} on {name}")
        elif misses:  # a percentage of next to nothing says nothing
            unit = figures.measure(result, name).unit
            means = (figures.number(fmean(each)) for each in zip(*misses, strict=True))
            off, against = (figures.with_unit(each, unit) for each in means)
            errors.append(f"{off} on {name} (measured {against})")
    only = next(iter(result.policies)) if len(result.policies) == 1 else None
    who = only or count(len(result.policies), "candidate")
    label = "Backtest" if result.job == "backtest" else "Checked against the true costs"
    if not errors:
        sentence = f"No prediction for {who} could be compared with what was measured."
        return Summary(label, sentence, tone="undecided", featured=only)
    average = "" if only else ", on average,"
    sentence = f"The prediction for {who} is off{average} by {listed(errors)}."
    detail = f"The 95% interval holds the measured figure in {inside} of {count(total, 'case')}."
    return Summary(label, sentence, detail, "undecided" if inside < 0.9 * total else None, only)


def _without_candidates(result: Result) -> Summary:
    days = f"{round(result.period.days, 1):g} days of log" if result.period else "the log"
    if result.job == "imitate":
        detail = "They copy the logged controller and are not certified. Evaluate one before use."
        return Summary("Pretrained", f"Policies were trained to imitate {days}.", detail)
    concerns = sum(each.severity != "note" for each in result.findings)
    sentence = f"Read {days}, with {count(concerns, 'warning') if concerns else 'no warnings'}."
    gaps = len(result.timeline.gaps) if result.timeline else 0
    detail = f"It has {count(gaps, 'gap')}. The table of gaps says what is missing." * (gaps > 0)
    return Summary("Data check", sentence, detail, "undecided" if concerns else None)
