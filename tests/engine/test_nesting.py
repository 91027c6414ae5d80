import pytest

from agentsandbox.engine import events
from agentsandbox.engine.plan import per_row
from agentsandbox.engine.unfinished import row_so_far
from tests.engine.driver import Driver, fail, node, plan_of, router, run


def failing_at(*indexes):
    return lambda call: fail(call) if call["index"] in indexes else call.input


def opened(*modules, items):
    """A driver whose `for_each`, named "each", has its list, and that batch."""
    driver = Driver(plan_of(*modules), None)
    driver.send(events.Entered("", 0))
    driver.send(events.Expanded("each", 0, items))
    return driver, driver.machine.steps["each"]


@pytest.mark.parametrize("items", [[], [[1, 2], [3]], list(range(30))])
def test_for_each_gives_one_entry_per_item_in_input_order(items):
    ran = run(node("a", for_each="{{ xs }}"), does={"a": failing_at()}, context={"xs": items})
    assert ran.result["a_output"] == items


def test_an_item_sees_its_name_and_position():
    each = node("a", for_each=["x", "y"], output_to_context="k", **{"as": "letter"})
    ran = run(each, does={"a": lambda call: {call["letter"]: call["index"]}})
    assert ran.result == {"k": [{"x": 0}, {"y": 1}]}


def test_items_write_outside_only_through_reducers():
    each = node("g", for_each=[1, 2], modules=[node("a")])
    does = {"a": lambda call: {"log": call.input, "own": call.input}}
    ran = run(each, does=does, reducers={"log": "append"})
    assert ran.result == {"log": [1, 2], "g_output": [{"own": 1}, {"own": 2}]}
    ran = run(node("a", for_each=[1]), does={"a": lambda call: call.__setitem__("k", 1)})
    assert ran.errors[0].startswith('a: item 0: an item of "for_each" changed "k"')


def test_a_failed_item_blocks_no_other_and_keeps_its_place():
    ran = run(node("a", for_each=[5, 6, 7]), does={"a": failing_at(0)}, slow=["a[0]", "a[2]"])
    assert (ran.status, len(ran.ran), ran.errors) == ("failed", 3, ["a: item 0: boom"])
    ran = run(node("a", for_each=[5, 6, 7], on_error="continue"), does={"a": failing_at(1)})
    assert ran.result == {"a_output": [5, None, 7], "errors": ["a: item 1: boom"]}


def test_an_item_that_is_passed_by_gives_none():
    driver, _ = opened(node("each", for_each=[1]), items=[1])
    driver.send(events.Opened("each", 0))
    driver.send(events.Passed("each[0]", 0))
    assert driver.finish().result == {"each_output": [None]}


@pytest.mark.parametrize(
    ("failing", "status"),
    [((0, 1, 3, 4, 6, 7), "succeeded"), ((2, 3, 4), "failed"), ((5, 6, 7), "failed")],
)
def test_max_failures_counts_in_input_order_whatever_the_timing(failing, status):
    each = node("a", for_each=list(range(8)), max_failures=3, on_error="continue")
    for seed in range(50):
        ran = run(each, does={"a": failing_at(*failing)}, seed=seed)
        assert ran.status == status
        assert ('3 in a row failed ("max_failures")' in ran.errors[-1]) == (status == "failed")


def test_an_outage_opens_few_items_though_those_in_backoff_hold_no_slot():
    driver, batch = opened(
        node("each", for_each=[1], max_failures=3, concurrency=2), items=range(99)
    )
    while batch.wants_item:
        driver.send(events.Opened("each", 0))
        driver.send(events.Retrying(f"each[{len(batch.results) - 1}]", 0, "Error", "down", 1))
    for index in range(5):
        driver.send(events.Failed(f"each[{index}]", 0, "Error", "down"))
    assert (
        driver.finish().errors[-1]
        == 'each: 3 in a row failed ("max_failures"), so 94 were not tried'
    )


def test_a_batch_is_told_when_the_backoff_that_held_it_is_over():
    each = node("each", for_each=[1], max_failures=1, concurrency=1, modules=[node("a")])
    driver, batch = opened(each, items=range(9))
    for event in events.Opened("each", 0), events.Opened("each", 0), events.Entered("each[0]", 0):
        driver.send(event)
    driver.send(events.Retrying("each[0]/a", 0, "Error", "down", 1))
    assert not batch.wants_item
    driver.machine.commands.clear()
    driver.send(events.Started("each[0]/a", 0))
    assert batch.wants_item and batch in driver.machine.commands


def test_items_that_wait_block_no_others():
    driver, batch = opened(node("each", for_each=[1]), items=range(500))
    while batch.wants_item:
        driver.send(events.Opened("each", 0))
    assert len(batch.live) == 500


def test_a_batch_that_another_failure_stops_still_reports_its_own():
    driver, _ = opened(node("each", for_each=[1]), node("x"), items=[1, 2])
    driver.send(events.Opened("each", 0))
    driver.send(events.Failed("each[0]", 0, "Error", "bad"))
    driver.send(events.Failed("x", 0, "Error", "boom"))
    assert driver.finish().errors == ["each: item 0: bad", "x: boom"]


def test_a_nested_graph_gives_the_keys_it_wrote_or_its_output():
    inside, does = [node("a", "b"), node("b")], {"first": 7, "a": {"x": 1}, "b": {"y": 2}}
    ran = run(node("first", "g"), node("g", "z", modules=inside), node("z"), does=does)
    assert (ran.inputs["g/a"], ran.inputs["z"]) == (7, {"x": 1, "y": 2})
    assert ran.result == {"first_output": 7, "x": 1, "y": 2}
    assert run(node("g", modules=inside, output="{{ y }}"), does=does).result == {"g_output": 2}


def test_a_nested_graph_that_is_retried_starts_clean():
    def once(call):
        return fail(call) if call.step.frame.owner.attempts == 1 else None

    group = node("g", modules=[node("a", "b"), node("b")], retry=1)
    ran = run(group, does={"a": {"log": 1}, "b": once}, reducers={"log": "append"})
    assert (ran.result, ran.errors, len(ran.ran)) == ({"log": [1]}, [], 4)


def test_a_nested_pipeline_contributes_to_reducers_without_its_own_context():
    inner = plan_of(node("a", "b"), node("b"), reducers={"n": "sum", "own": "append"})
    outer = plan_of({"id": "p", "type": "pipeline"}, reducers={"n": "sum"}, context={"n": 1})
    driver = Driver(outer, lambda call: {"own": call["n"], "n": 2 if call.id == "a" else None})
    driver.machine.plans = {"inner": inner}
    driver.send(events.Entered("", 0))
    driver.send(events.Entered("p", 0, plan="inner", context={"n": 100}))
    assert driver.finish().result == {"n": 3, "own": [100, 102]}


def test_each_row_keeps_what_it_wrote_also_if_it_failed():
    does = {"a": lambda call: {"twice": call["n"] * 2}, "b": lambda call: call["n"] or fail(call)}
    ran = run(node("a", "b"), node("b"), does=does, rows=[({"n": 1}, None), ({"n": 0}, None)])
    assert ran.errors == ["row 2: b: boom"]
    assert ran.machine.batch.results == [{"twice": 2, "b_output": 1}, {"twice": 0}]


def test_a_row_that_waits_inside_a_loop_shows_what_the_loop_wrote():
    plan = per_row(plan_of(node("a", "r"), router("r", "a")))
    driver = Driver(plan, lambda call: "a" if call.id == "r" else {"at": call.path}, rows=[({}, 0)])
    while "rows[0]/a#2" not in driver.machine.steps:
        driver.tick()
    assert row_so_far(driver.machine.steps["rows[0]"]) == {"at": "rows[0]/a#1"}
