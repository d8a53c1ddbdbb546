import pytest
from sample_results import cost, policy, result

from forerun.core.findings import Experiment, Finding
from forerun.report import owner, portfolio
from forerun.report.figures import number
from forerun.report.notes import grouped
from forerun.report.summary import summarise
from forerun.study.result import Learned, Measure, Period, PolicyResult


def test_the_best_candidate_that_passes_leads_and_not_the_cheapest():
    policies = {
        "cheap": policy(-60, 20, "fail", 1),
        "unsure": policy(-40, 2, "undecided", 2),
        "dear": policy(10, rank=4),
        "gentle": policy(-20, rank=3),
    }
    answer = summarise(result(policies))
    assert (answer.label, answer.tone, answer.featured) == ("Pass", "pass", "gentle")
    assert answer.sentence == (
        "gentle keeps within the limit on comfort and would cut heat by 10.0% "
        "(95% interval 9.0% to 11.0%)."
    )
    assert "2 pass, 1 undecided, 1 fail" in answer.detail


@pytest.mark.parametrize(
    "heat,words",
    [
        (-1, "is not shown to change heat (-0.5%, 95% interval -1.5% to +0.5%)"),
        (20, "would raise heat by 10.0% (95% interval 9.0% to 11.0%)"),
        (None, "has no estimate of heat"),
    ],
)
def test_a_pass_without_a_sure_saving_claims_none(heat, words):
    answer = summarise(result({"a": policy(heat)}))
    assert words in answer.sentence
    assert answer.tone is None


@pytest.mark.parametrize(
    "verdicts,label", [(["fail", "fail"], "Fail"), (["fail", "undecided"], "Undecided")]
)
def test_a_saving_that_is_not_safe_stays_out_of_the_sentence(verdicts, label):
    answer = summarise(result({str(n): policy(-50, 9, each) for n, each in enumerate(verdicts)}))
    assert answer.label == label
    assert "cut" not in answer.sentence


def test_withheld_figures_give_no_answer_and_the_reason():
    blind = Finding("blind", "The action never moves on its own.", "refusal")
    answer = summarise(result({"a": policy(None, None, "undecided", None)}, findings=[blind]))
    assert (answer.label, answer.detail, answer.featured) == ("No answer", blind.message, None)


def test_a_finding_that_candidates_share_is_said_once():
    findings = [Finding("far", f"{name} is far.", "warning", name) for name in ("x", "y", "z")]
    findings += [Finding("gap", "A gap."), Finding("far", "w is very far.", "warning", "w")]
    said = [each.message for each in grouped(findings)]
    assert said == ["x is far. The same goes for y and z.", "w is very far.", "A gap."]


def test_a_negative_baseline_keeps_the_direction_of_a_saving():
    candidate = PolicyResult(costs={"heat": cost(-200, -20)})
    answer = summarise(result({"a": candidate}, baseline={"heat": -200}, limits={}))
    assert "would cut heat by 10.0%" in answer.sentence


def test_a_zero_baseline_gives_the_change_in_the_costs_units():
    candidate = PolicyResult(costs={"heat": cost(0, 5)})
    answer = summarise(result({"a": candidate}, baseline={"heat": 0}, limits={}))
    assert "would raise heat by 5.000 (95% interval 3.000 to 7.000)" in answer.sentence


def test_an_uncertified_controller_is_not_praised():
    learned = Learned(certified=False, message="Comfort may be worse.")
    made = result({"learned": policy(-50, 2, "undecided")}, job="learn", learned=learned)
    assert summarise(made).label == "Not certified"
    assert "cut" not in made.sentence
    assert made.verdict == "fail"


def test_a_backtest_states_its_error_and_whether_the_interval_held():
    costs = {"heat": cost(200, 10, measured=200), "comfort": cost(50, 1, measured=50)}
    answer = summarise(result({"new": PolicyResult(costs=costs)}, job="backtest"))
    assert "5.0% on heat and 2.0% on comfort" in answer.sentence
    assert "1 of 2 cases" in answer.detail


@pytest.mark.parametrize(
    "value,text",
    [(829.44, "829.4"), (12345.6, "12,346"), (-0.40432, "-0.4043"), (0, "0"), (3e-9, "3e-09")],
)
def test_numbers_have_four_digits(value, text):
    assert number(value) == text


def test_no_winner_is_named_among_savings_that_overlap():
    policies = {"a": policy(-21), "b": policy(-20, rank=2), "c": policy(-10, rank=3)}
    answer = summarise(result(policies))
    assert answer.advice == "Adopt a or b."
    assert answer.sentence.endswith("The log cannot tell it apart from b.")
    unlimited = {name: each.model_copy(update={"verdict": None}) for name, each in policies.items()}
    assert "lowest" not in summarise(result(unlimited, limits={})).sentence
    del policies["b"]
    assert summarise(result(policies)).advice == "Adopt a."


def test_a_candidate_that_costs_more_is_no_advice():
    assert summarise(result({"a": policy(20)})).advice == "Keep today's controller."
    dear = policy(-20)
    dear.costs["bill"] = cost(30, 5)
    measures = {"bill": Measure(kind="money", in_totals=True)}
    answer = summarise(result({"a": dear}, measures=measures))
    assert (answer.advice, answer.tone) == ("Keep today's controller.", None)
    assert "more money" in answer.sentence


def two_fuels(gas, power):
    costs = {"gas": cost(20, gas, 1), "power": cost(30, power, 1), "comfort": cost(50, 0)}
    return result(
        {"new": PolicyResult(costs=costs, verdict="pass", rank=1)},
        baseline={"gas": 20, "power": 30, "comfort": 50},
        ranked_by="gas",
        measures=dict.fromkeys(("gas", "power"), Measure(kind="money", unit="$", in_totals=True)),
        period=Period(start="2024-01-01", end="2024-01-11", step_seconds=900, days=10),
    )


@pytest.mark.parametrize(
    ("power", "advice", "said"),
    [
        (-2, "Adopt new.", "$70 saved; likely $50 to $90"),
        (4, "Adopt new.", "$10 saved, but not surely; likely $30 saved to $10 more"),
        (6, "Keep today's controller.", "$10 more, but not surely; likely $10 saved to $30 more"),
    ],
)
def test_the_bills_are_added_up_and_their_sum_decides(power, advice, said):
    found = two_fuels(-5, power)
    money, _ = owner.cards(found, "new")
    assert summarise(found).advice == advice
    assert f"{money.figure} {money.way}{money.lines[0].removeprefix('In 10 days')}" == said
    assert money.small.startswith("gas: $50 saved. power: ")


def test_a_bill_that_is_withheld_leaves_no_total():
    found = two_fuels(-5, None)
    assert [card.figure for card in owner.cards(found, "new")][:2] == ["$50", "Withheld"]
    assert portfolio.cards({"site": found}) == []


@pytest.mark.parametrize("verdict", ["undecided", None])
def test_a_replay_with_no_feedback_never_leads(verdict):
    policies = {"offset": policy(-50, 0, verdict)}
    warning = Finding("logged-feedback", "It would push back.", "warning", "offset")
    answer = summarise(result(policies, findings=[warning]))
    assert (answer.featured, answer.detail) == (None, warning.message)
    assert "cut" not in answer.sentence
    policies["written"] = policy(-10, 0, verdict, 2)
    assert summarise(result(policies, findings=[warning])).featured == "written"


def test_a_portfolio_puts_the_greatest_saving_first_and_totals_only_those_that_pass():
    def study(candidate, days=10):
        period = Period(start="2024-01-01", end="2024-02-01", step_seconds=900, days=days)
        measures = {"heat": Measure(kind="energy", unit="kWh", in_totals=True)}
        return result({"new": candidate}, measures=measures, period=period)

    plan = Experiment("supply", 2, 3, 14)
    results = {
        "broken": study(policy(-90, 9, "fail")),
        "blind": study(policy(None, None, "undecided", None, experiments=[plan])),
        "small": study(policy(-10), days=100),
        "dear": study(policy(20)),
        "large": study(policy(-30)),
    }
    page = portfolio.render("evaluate", results, {})
    assert sorted(results, key=lambda name: page.index(f">{name}</a>")) == [
        *("large", "small", "blind", "dear", "broken")
    ]
    (total,) = portfolio.cards(results)
    assert (total.figure, total.way) == ("1,300 kWh", "saved")
    assert "1,080 to 1,520 kWh" in total.lines[0]
    assert "For 14 days, add ±2 to supply" in page and "comfort: no clear change" in page
