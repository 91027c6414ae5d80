"""Properties over seeded random pipelines. ENGINE_SEEDS=20000 looks harder."""

import os
from itertools import product
from math import inf
from random import Random

import pytest

from agentsandbox.engine import events
from agentsandbox.engine.plan import per_row
from agentsandbox.engine.steps import State
from agentsandbox.errors import PipelineError
from tests.engine.driver import Driver, node, plan_of, router
from tests.engine.graphs import CONTEXT, REDUCERS, Chained, Crowded, Hasty, Structured, Tangled
from tests.engine.model import Model, comparable

SEEDS = int(os.environ.get("ENGINE_SEEDS", "400"))
ENDS = (events.Succeeded, events.Failed, events.Passed)
ROWS = [({"a": row}, row) for row in range(3)]


def plans(shape, races, seeds=SEEDS):
    """Each pipeline that compiles, with its plan. A failing test prints the last seed."""
    for seed in range(seeds):
        pipeline = shape(seed, races)
        try:
            plan = plan_of(*pipeline.modules, reducers=REDUCERS, context=CONTEXT, max_passes=6)
        except PipelineError:
            assert shape is Tangled
        else:
            print(seed)
            yield pipeline, plan


def finish(driver):
    """Runs to the end, and checks what must hold of every run."""
    met = set()
    while driver.tick():
        met.update(driver.machine.steps.values())
    assert all(step.state is State.ENDED for step in met)
    assert not driver.machine.steps
    return driver.finish()


def gave_up_inside(driver):
    """Whether a handled failure cut a graph short, which leaves the list of errors to timing."""
    return any(type(event) is events.Failed and "/" in event.path for event in driver.journal)


def outcome(driver):
    if driver.status != "succeeded":
        return driver.status
    return repr(
        (comparable(driver.result),) if gave_up_inside(driver) else (driver.result, driver.errors)
    )


@pytest.mark.parametrize(
    ("shape", "races"), [*product([Structured, Crowded, Chained], [False, True]), (Hasty, False)]
)
def test_each_step_sees_what_a_sequential_model_says(shape, races):
    for pipeline, plan in plans(shape, races, SEEDS // 20 if shape is Chained else SEEDS):
        driver = finish(Driver(plan, pipeline.behave, pipeline.seed))
        ends = [event.path for event in driver.journal if isinstance(event, ENDS)]
        model = Model(pipeline, driver.decided, driver.ended)
        assert len(ends) == len(set(ends))
        for path in driver.inputs:
            assert comparable(driver.inputs[path]) == comparable(model.inputs[path]), path
            assert comparable(driver.contexts[path]) == comparable(model.contexts[path]), path
        assert driver.status == ("failed" if model.result is None else "succeeded")
        if model.result is not None:
            assert comparable(driver.result) == comparable(model.result)
        if model.result is not None and not model.aborted:
            assert all(driver.decided[path] == at for path, at in model.due.items() if at < inf)
            assert (shape is Hasty and model.cancelled) or model.owed <= driver.ended.keys()
            assert races or model.cancelled or driver.inputs.keys() == model.inputs.keys()


def test_a_graph_with_one_token_runs_as_a_goto_interpreter_would():
    looped = 0
    for seed in range(SEEDS * 2):
        random = Random(seed)
        names = [f"n{number}" for number in range(random.randint(2, 9))]
        jumps = {
            name: random.sample(names, random.randint(1, min(3, len(names))))
            if random.random() < 0.5
            else None
            for name in names
        }
        follows = {name: names[place + 1 :] for place, name in enumerate(names)}
        follows = {name: random.sample(rest[:2], len(rest[:1])) for name, rest in follows.items()}

        def choice(name, trail, jumps=jumps, seed=seed):
            return Random(f"{seed} {trail}").choice(jumps[name]) if len(trail) < 25 else None

        def behave(call, jumps=jumps, choice=choice):
            call["trail"] = [*call["trail"], call.id]
            return choice(call.id, call["trail"]) if jumps[call.id] else None

        reached = ["n0"]
        for name in reached:
            reached += [to for to in jumps[name] or follows[name] if to not in reached]
        modules = [
            router(name, *jumps[name]) if jumps[name] else node(name, *follows[name])
            for name in names
            if name in reached
        ]
        trail, name = [], "n0"
        while name:
            following = choice(name, trail) if jumps[name] else next(iter(follows[name]), None)
            trail, name = [*trail, name], following
        plan = plan_of(*modules, start="n0", context={"trail": []})
        driver = finish(Driver(plan, behave, seed))
        assert driver.result == {"trail": trail}, seed
        assert len(driver.ran) == len(set(driver.ran)) == len(trail)
        looped += any(path.count("#") > 1 for path in driver.ran)
    assert looped > SEEDS / 20


@pytest.mark.parametrize("shape", [Structured, Crowded, Tangled])
def test_timing_changes_neither_the_result_nor_its_order_nor_the_errors(shape):
    for pipeline, plan in plans(shape, races=False):
        first, *others = (finish(Driver(plan, pipeline.behave, timing)) for timing in range(3))
        for other in others:
            assert outcome(other) == outcome(first)
            for path in () if gave_up_inside(first) else first.inputs.keys() & other.inputs.keys():
                assert repr(first.inputs[path]) == repr(other.inputs[path])
                assert repr(first.contexts[path]) == repr(other.contexts[path])


@pytest.mark.parametrize("races", [False, True])
def test_a_journal_cut_at_any_record_ends_the_same(races):
    for pipeline, plan in plans(Tangled, races, SEEDS // 5):
        whole = finish(Driver(plan, pipeline.behave))
        size = len(whole.journal)
        for cut in range(0, size, 1 + size // 40):
            resumed = Driver(plan, pipeline.behave, cut)
            for event in [*whole.journal[:cut], events.Resumed("", 0)]:
                resumed.send(event)
            finish(resumed)
            assert races or outcome(resumed) == outcome(whole)
            replayed = Driver(plan, None)
            for event in resumed.journal if races else ():
                replayed.send(event)
            assert not races or repr(replayed.machine.ending) == repr(resumed.machine.ending)


def test_timeouts_and_cancels_at_any_moment_leave_no_step_behind():
    for pipeline, plan in plans(Tangled, races=True, seeds=SEEDS * 2):
        random = Random(pipeline.seed)
        rows = ROWS if random.random() < 0.3 else None
        driver = Driver(per_row(plan) if rows else plan, pipeline.behave, pipeline.seed, rows=rows)
        met = set()
        while driver.tick() and not driver.machine.ending:
            steps = list(driver.machine.steps.values())
            met.update(steps)
            step = random.choice(steps)
            timed = not (step.path.endswith("#") or step.gone_on)
            if random.random() < 0.1 and step.state is State.OPEN and timed:
                if not step.path and random.random() < 0.5:
                    driver.send(events.Cancelled("", 0))
                elif step.path or random.random() < 0.3:
                    driver.retry(step, "Timeout", "too slow")
        assert all(step.state is State.ENDED for step in met)
        assert driver.finish().status != "failed" or driver.errors
