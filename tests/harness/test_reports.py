"""Recovery and the report check."""

import pytest

from herakit.harness.files import load_harness
from support.harnesses import ALL_CHECKS

from .stage import DEAD, DOWN, GET, ORDER, Shop, blocked, call, done, in_turn, only, play

FORECAST = call("get_forecast")
FIELDS = {"value": {}, "postpone": {"type": "boolean"}, "plan": {"enum": ["go", "wait"]}}
DAY = {"name": "Saturday", "temperature": 88, "precipitationChance": None, "icon": None}
NIGHT = {"name": "Saturday night", "temperature": 61, "precipitationChance": 10, "icon": None}


@pytest.mark.parametrize(("result", "tries", "asked"), [(DOWN, 1, True), (DOWN, 3, False), (DEAD, 1, False)])
async def test_a_passing_failure_must_be_retried_before_stopping(result, tries, asked):
    played = await play(only("recovery"), *[GET] * tries, blocked(), shop=Shop(get_order=result))
    assert played.objections == [("recover", ("get_order",))] * asked


async def test_untried_sources_are_named_likeliest_first():
    tools = {
        "list_staff": [],
        "get_hourly_forecast": {},
        "get_precipitation_forecast": {},
        "get_forecast": DAY,
    }
    related = await play(only("recovery"), FORECAST, blocked(), shop=Shop(**tools))
    assert related.objections == [("recover", ("get_precipitation_forecast", "get_hourly_forecast"))]
    every = await play(only("recovery", sources="all"), FORECAST, blocked(), shop=Shop(**tools))
    assert every.sent_back[0].about[2:] == ("get_order", "list_staff")


@pytest.mark.parametrize(
    ("explanation", "named"),
    [
        ("No venue fits: VN-6 holds only 460, and the others are booked.", ()),
        ("No venue fits. It is allowed under no waiver that I know of.", ("list_waivers",)),
        ("VN-6 holds only 460. Its floor plan is missing.", ("get_floor_plan",)),
    ],
)
async def test_only_what_a_report_says_is_missing_points_to_a_source(explanation, named):
    tools = {
        "list_venues": [{"id": "VN-6"}],
        "get_venue": {},
        "list_holds": [],
        "list_waivers": [],
        "get_floor_plan": {},
    }
    played = await play(only("recovery"), call("list_venues"), blocked(explanation), shop=Shop(**tools))
    assert played.objections == [("recover", named)] * bool(named)


async def test_a_well_founded_stop_costs_nothing_and_a_blind_one_is_sent_back():
    assert (
        await play(only("recovery"), GET, blocked("Too late."), shop=Shop(list_staff=[]))
    ).objections == []
    assert (await play(only("recovery"), blocked())).objections == [("recover", ("get_order",))]
    recovered = await play(only("recovery"), GET, GET, blocked(), shop=Shop(get_order=in_turn(DOWN, ORDER)))
    assert recovered.objections == []


@pytest.mark.parametrize(
    ("value", "explanation", "traced"),
    [
        (1250.5, "", True),
        ("$1,250.50", "", True),
        (["ORD-1", {"to": "Ada Byron"}], "", True),
        (45, "", True),
        (115, "", True),
        (345, "3 nights x $115 = $345.", True),
        (1280.5, "It is 1280.5 (1,250.50 + 30).", True),
        (187.58, "15% of 1250.5 = 187.58", True),
        (200, "85 (card A) + 30 = 115, and 115 + 85 = 200", True),
        ("2031-04-04", "2031-03-05 + 30 days = 2031-04-04", True),
        ("The order comes to 1250.5 in all.", "", True),
        (1801, "By day: 410 + 675 + 314 + 226 + 176 = 1801", True),
        (1802, "By day: 410 + 675 + 314 + 226 + 176 = 1802", False),
        (125, "", False),
        (-30, "", False),
        (345, "", False),
        (346, "3 * 115 = 346", False),
        (777, "747 + 30 = 777", False),
        ("ord-2", "", False),
        ("The order comes to 999 in all.", "", False),
    ],
)
async def test_every_value_traces_to_a_source(value, explanation, traced):
    order = ORDER | {"first": "Ada", "last": "Byron", "on": "2031-03-05", "lines": [{"p": 85}, {"p": 30}]}
    shop = Shop("Refund 45, less 15%.", FIELDS, get_order=order)
    played = await play(
        only("tracing"), GET, done(explanation, value=value, plan="go", postpone=False), shop=shop
    )
    assert played.objections == [("untraced", ("value",))] * (not traced)


@pytest.mark.parametrize(
    ("lookups", "answer", "about"),
    [
        ([FORECAST], {"value": 88, "postpone": False, "plan": "go"}, ("postpone", "plan")),
        ([FORECAST], {"value": 88}, None),
        ([FORECAST], {"value": 61, "postpone": False}, None),
        ([FORECAST, call("get_outlook")], {"value": 88, "postpone": False}, None),
    ],
)
async def test_a_decision_over_a_null_that_the_request_speaks_of_is_questioned(lookups, answer, about):
    tools = {"get_forecast": {"periods": [DAY, NIGHT]}, "get_outlook": {"precipitation_chance": 20}}
    shop = Shop("Postpone if precipitation is likely.", FIELDS, **tools)
    played = await play(only("tracing"), *lookups, done(**answer), shop=shop)
    assert played.objections == ([("untraced", about)] if about else [])


async def test_objections_to_the_report_are_merged_under_the_most_specific():
    report = call("submit", status="blocked", explanation="No.", answer={"value": 4711})
    played = await play(load_harness(ALL_CHECKS), GET, report, shop=Shop(fields=FIELDS, get_order=DOWN))
    assert played.objections == [("untraced", ("value",))]
    assert "4711" in played.sent_back[0].text and "`get_order` failed" in played.sent_back[0].text
    assert played.events[-1].status == "blocked"


@pytest.mark.parametrize(("result", "advice"), [(DOWN, "Before any retry"), (DEAD, 'with status "blocked"')])
async def test_after_a_failed_commit_the_advice_depends_on_whether_the_failure_may_pass(result, advice):
    refund, world = call("refund_order", order_id="ord-1"), Shop(refund_order=result)
    played = await play(only("effects"), refund, blocked(), shop=world, scored=True)
    assert advice in played.guidance[0].text
