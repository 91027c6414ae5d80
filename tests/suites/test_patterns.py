"""What defines each control-flow pattern, shown on its pipeline in examples/patterns/."""

import asyncio
import re
from pathlib import Path

import pytest

from agentsandbox import Orchestrator, Step, module
from tests.runtime.kit import timeline

ROOT = Path(__file__).parents[2]
EXAMPLES = {int(file.name[:2]): file for file in (ROOT / "examples/patterns").glob("*.yaml")}


@pytest.fixture
def play(clock):
    """Runs an example, sending each signal at its second. Gives the `timeline` and the result."""

    async def played(number, signals=(), status="succeeded", **given):
        async with Orchestrator(EXAMPLES[number], "memory://") as pipeline:
            handle, began = await pipeline.start(given, run_id="r"), clock.now
            for name, second in dict(signals).items():
                await asyncio.sleep(began + second - clock.now)
                await handle.signal(name)
            result = await handle.wait()
            assert result.status == status, result.errors
            return await timeline(pipeline.runs), result.context

    return played


@pytest.fixture
def turns():
    """Makes each `logger` take a second, and notes when it begins and ends."""
    noted = []

    @module
    async def logger(message: str, step: Step):
        noted.append(step.path)
        await asyncio.sleep(1)
        noted.append(step.path)

    return noted


def test_the_table_claims_just_the_patterns_that_have_an_example_and_a_test():
    page = (ROOT / "docs/patterns.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\d+) \| (.+?) \| (Yes|Partly|No) \|", page, re.MULTILINE)
    claimed = {int(number): name for number, name, support in rows if support == "Yes"}
    tested = {int(name[5:7]) for name in globals() if re.match(r"test_\d\d", name)}
    assert [int(number) for number, _, _ in rows] == list(range(1, 44))
    assert set(claimed) == set(EXAMPLES) == tested
    assert all(f"/{EXAMPLES[number].name})" in name for number, name in claimed.items())
    assert f"{len(claimed)} of the 43" in page


async def test_01_a_step_begins_when_the_one_before_has_ended(play):
    steps, _ = await play(1)
    assert steps == {"pick": "0-1", "pack": "1-1"}


async def test_02_branches_run_at_once(play):
    steps, _ = await play(2)
    assert steps == {"order": "0-0", "pick": "0-2", "bill": "0-1"}


async def test_03_a_join_runs_once_after_all_branches(play):
    steps, _ = await play(3)
    assert steps == {"pick": "0-2", "bill": "0-1", "ship": "2-2"}


@pytest.mark.parametrize(("amount", "one"), [(5000, "director"), (500, "manager"), (5, "clerk")])
async def test_04_one_branch_is_chosen_though_several_rules_hold(play, amount, one):
    steps, _ = await play(4, amount=amount)
    assert list(steps) == ["route", one]


async def test_05_either_branch_carries_on_alone(play):
    card, _ = await play(5, by_card=True)
    transfer, _ = await play(5, by_card=False)
    assert card == {"route": "0-0", "card": "0-1", "receipt": "1-1"}
    assert transfer == {"route": "0-0", "transfer": "0-2", "receipt": "2-2"}


async def test_06_any_subset_of_branches_is_chosen(play):
    two, _ = await play(6)
    one, _ = await play(6, fire=False, injured=False, theft=True)
    assert (set(two), set(one)) == ({"route", "brigade", "ambulance"}, {"route", "police"})


@pytest.mark.parametrize(("given", "at"), [({"injured": False}, 1), ({}, 2), ({"theft": True}, 3)])
async def test_07_the_merge_waits_for_just_the_chosen_branches(play, given, at):
    steps, _ = await play(7, **given)
    assert steps["report"] == f"{at}-{at}"


async def test_09_the_first_arrival_carries_on_and_the_other_finishes(play):
    steps, _ = await play(9)
    assert steps == {"cache": "0-1", "archive": "0-3", "reply": "1-1"}


@pytest.mark.parametrize(
    ("drafted", "patience", "trail"),
    [
        (False, 5, "write edit write edit publish"),
        (True, 5, "edit write edit publish"),
        (False, 1, "write edit write drop"),
        (True, 1, "edit write drop"),
    ],
)
async def test_10_a_cycle_has_two_ways_in_and_two_out(play, drafted, patience, trail):
    _, result = await play(10, drafted=drafted, patience=patience)
    assert result == trail.split()


async def test_11_the_run_succeeds_when_its_last_branch_runs_out(play, clock):
    steps, _ = await play(11)
    assert (steps, round(clock.now)) == ({"order": "0-0", "thank": "0-0", "ship": "0-2"}, 2)


async def test_12_the_flow_goes_on_while_the_copies_run(play):
    steps, _ = await play(12)
    assert (steps["file"], steps["letters[0]"], steps["letters[1]"]) == ("0-0", "0-2", "0-3")


async def test_13_a_fixed_number_of_copies_run_at_once_and_are_awaited(play):
    steps, _ = await play(13)
    copies = {"review[0]": "0-3", "review[1]": "0-1", "review[2]": "0-2"}
    assert steps == {"review": "0-3", **copies, "verdict": "3-3"}


@pytest.mark.parametrize("parcels", [0, 2, 5])
async def test_14_an_earlier_step_fixes_the_number_of_copies(play, parcels):
    steps, _ = await play(14, kilos=parcels * 10)
    copies = [time for path, time in steps.items() if path.startswith("pack[")]
    assert copies == [f"0-{number + 1}" for number in range(parcels)]
    assert steps["ship"] == f"{parcels}-{parcels}"


async def test_16_the_first_signal_picks_a_branch_and_withdraws_the_other(play):
    yes, _ = await play(16, {"accept": 1})
    no, _ = await play(16, {"decline": 2})
    assert yes == {"accepted": "0-1", "declined": "0-1 stopped", "route": "1-1", "hire": "1-1"}
    assert no == {"accepted": "0-2 stopped", "declined": "0-2", "route": "2-2", "search": "2-2"}


async def test_17_steps_keep_their_partial_order_and_never_overlap(play, turns):
    await play(17)
    assert turns[::2] == turns[1::2] and sorted(turns[::2]) == ["bill", "pack", "pick"]
    assert turns.index("pick") < turns.index("pack")


async def test_19_a_signal_stops_one_step_and_no_other(play):
    steps, _ = await play(19, {"skip": 1})
    assert steps == {"survey": "0-1 stopped", "skip": "0-1", "offer": "1-1", "credit": "0-2"}
    steps, _ = await play(19)
    assert (steps["survey"], steps["offer"]) == ("0-3", "3-3")


async def test_20_a_signal_stops_all_work_and_the_run_is_unsuccessful(play):
    steps, _ = await play(20, {"withdraw": 1}, status="failed")
    assert {time for path, time in steps.items() if path.startswith("claim")} == {"0-1 stopped"}
    assert "claim/inquiry/visit" in steps
    steps, _ = await play(20)
    assert steps["claim"] == "0-3"


@pytest.mark.parametrize("copies", [0, 3])
async def test_21_a_loop_tests_its_condition_before_each_pass(play, copies):
    steps, _ = await play(21, copies=copies)
    passes = [f"{node}#{n + 1}" for n in range(copies) for node in ("more", "print")]
    assert list(steps) == [*passes, f"more#{copies + 1}", "bind"]


async def test_22_a_pipeline_calls_itself(play):
    steps, result = await play(22, n=5)
    assert (result, max(path.count("smaller") for path in steps)) == (120, 5)


@pytest.mark.parametrize(("sent", "shipped"), [(1, "2-2"), (5, "5-5")])
async def test_24_an_early_signal_is_kept_and_a_late_one_awaited(play, sent, shipped):
    steps, _ = await play(24, {"paid": sent})
    assert steps["ship"] == shipped


async def test_26_unfinished_copies_stop_finished_ones_stand_and_nothing_follows(play):
    steps, _ = await play(26, {"halt": 2})
    assert (steps["trial[0]"], steps["publish"]) == ("0-1", "2-2 passed")
    assert steps["trial"] == steps["trial[1]"] == steps["trial[2]"] == "0-2 stopped"
    steps, _ = await play(26)
    assert steps["publish"] == "4-4"


async def test_28_a_new_round_waits_for_the_loser_of_the_last(play):
    steps, _ = await play(28)
    assert (steps["award#1"], steps["again#1"], steps["slow#1"]) == ("1-1", "1-1", "0-2")
    assert (steps["quick#2"], steps["award#2"]) == ("2-3", "3-3")


async def test_29_the_first_arrival_cancels_the_other(play):
    steps, _ = await play(29)
    assert steps == {"cache": "0-1", "archive": "0-1 stopped", "reply": "1-1"}


async def test_30_two_of_three_carry_on_and_the_third_finishes(play):
    steps, _ = await play(30)
    assert steps == {"ana": "0-1", "bo": "0-2", "cy": "0-3", "pay": "2-2"}


async def test_31_a_new_round_waits_for_the_third_of_the_last(play):
    steps, _ = await play(31)
    assert (steps["pay#1"], steps["again#1"], steps["cy#1"]) == ("2-2", "2-2", "0-3")
    assert (steps["ana#2"], steps["pay#2"]) == ("3-4", "5-5")


async def test_32_two_of_three_carry_on_and_cancel_the_third(play):
    steps, _ = await play(32)
    assert steps == {"ana": "0-1", "bo": "0-2", "cy": "0-2 stopped", "pay": "2-2"}


async def test_34_two_of_three_copies_carry_on_and_the_third_finishes(play):
    steps, result = await play(34)
    assert (result, steps["confirm"], steps["write[1]/store"]) == (["east", "north"], "2-2", "0-3")


async def test_35_two_of_three_copies_complete_the_node_and_cancel_the_third(play):
    steps, result = await play(35)
    assert (result, steps["quotes"], steps["quotes[1]/ask"]) == (
        ["Ana", "Cy"],
        "0-2",
        "0-2 stopped",
    )


@pytest.mark.parametrize(
    ("given", "at"), [({"abroad": False}, 1), ({"visa_needed": False}, 2), ({}, 3)]
)
async def test_37_a_merge_with_no_matching_split_waits_for_what_can_still_come(play, given, at):
    steps, _ = await play(37, **given)
    assert steps["book"] == f"{at}-{at}"


async def test_38_a_merge_waits_for_a_loop_only_while_that_may_reach_it(play):
    fixed, _ = await play(38)
    scrapped, _ = await play(38, fixable=False)
    assert (fixed["deliver"], fixed["close"]) == ("2-3", "3-3")
    assert (scrapped["scrap"], scrapped["close"]) == ("2-4", "2-2")


async def test_40_each_step_runs_once_and_alone(play, turns):
    await play(40)
    assert turns[::2] == turns[1::2] and turns[-1] == "sign"
    assert sorted(turns[:-2:2]) == ["lights", "oil", "tyres"]


async def test_43_an_end_cancels_what_is_left_and_the_run_succeeds(play):
    steps, result = await play(43)
    assert steps == {"search": "0-1", "locksmith": "0-1 stopped", "found": "1-1"}
    assert result == {"opened_with": "key"}
