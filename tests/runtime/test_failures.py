import asyncio
import threading
from contextlib import suppress
from itertools import pairwise

import pytest

from agentsandbox import Orchestrator, PermanentError, TemporaryError, module
from tests.runtime.kit import as_class, build, failure, run


async def test_a_retry_starts_clean_with_a_new_instance_and_the_same_key(clock):
    seen = []

    @as_class
    async def flaky(self, input_data):
        seen.append((self, self.step.key, self.step.attempt, clock.now))
        assert self.context["l"] == [] and "junk" not in self.context
        if self.step.attempt < 4:
            self.context["l"].append(1)
            self.context["junk"] = 1
            raise OSError

    assert await run("[{id: a, type: flaky}]", l=[]) == {"l": []}
    instances, keys, attempts, times = zip(*seen, strict=True)
    assert (len(set(instances)), len(set(keys)), attempts) == (4, 1, (1, 2, 3, 4))
    for (before, after), delay in zip(pairwise(times), (0.1, 0.2, 0.4), strict=True):
        assert delay <= after - before <= delay * 1.26


@pytest.mark.parametrize(
    ("retry", "attempts"),
    [
        ("0", 1),
        ("{times: 2, on: [ValueError]}", 3),
        ("{on: [Exception]}", 4),
        ("{on: [OSError]}", 1),
        ("{times: 9, delay: 1, backoff: 10, max_delay: 2}", 10),
    ],
)
async def test_retry_settings_bound_the_attempts(retry, attempts, clock, started):
    error = await failure(f"[{{id: a, type: boom, retry: {retry}}}]")
    assert (error.errors, len(started)) == (["a: no luck"], attempts)
    assert clock.now < 20
    assert "raise ValueError" in error.__notes__[0]


@pytest.mark.parametrize("error", [PermanentError("x"), SystemExit(1)])
async def test_permanent_errors_are_not_retried(error, started):
    @module
    async def refuse():
        started.append("a")
        raise error

    await failure("[{id: a, type: refuse}]")
    assert started == ["a"]


@pytest.mark.parametrize(
    "error",
    [asyncio.CancelledError(), BaseException("odd"), StopIteration(), OSError("bad \udcff name")],
)
@pytest.mark.parametrize("run_in", ["inline", "thread"])
async def test_an_odd_exception_fails_only_its_step(error, run_in):
    @module
    def throw():
        raise error

    text = f"[{{id: a, type: throw, retry: 0, on_error: continue, run_in: {run_in}}}]"
    assert len((await build(text).run(run_id="kept"))["errors"]) == 1


@pytest.mark.parametrize(
    ("policy", "ran"), [("continue", ["after"]), ("skip", []), ("{goto: mend}", ["mend"])]
)
async def test_a_handled_error_chooses_the_edges(policy, ran, started):
    handler = "- {id: mend, type: echo, output_to_context: got}" if "goto" in policy else ""
    context = await run(f"""
    - {{id: a, type: fail, input: bad, on_error: {policy}, next: after}}
    - {{id: after, type: echo}}
    {handler}
    """)
    assert (context["errors"], started) == (["a: bad"], ran)
    if handler:
        assert context["got"] == {
            "node": "a",
            "message": "bad",
            "type": "PermanentError",
            "input": "bad",
        }


async def test_abort_lets_running_steps_finish_and_starts_nothing(clock, started):
    error = await failure("""
    - {id: slow, type: nap, input: done, next: never}
    - {id: never, type: echo}
    - {id: a, type: fail}
    """)
    assert (started, error.context["slow_output"]) == (["slow"], "done")


@pytest.mark.parametrize(("retry", "attempts"), [("", 1), ("retry: 1", 2)])
async def test_a_timeout_is_retried_only_where_retry_is_written(retry, attempts, clock, started):
    error = await failure(f"[{{id: a, type: nap, config: {{seconds: 9}}, timeout: 1s, {retry}}}]")
    assert "timed out after 1 s" in error.errors[0]
    assert len(started) == attempts


@pytest.mark.parametrize("way", ["blocks", "swallows"])
@pytest.mark.parametrize(
    "text",
    [
        "[{id: a, type: late, timeout: 1}]",
        "[{id: n, timeout: 1, modules: [{id: a, type: late}]}]",
        "{timeout: 1, modules: [{id: a, type: late}]}",
    ],
)
async def test_a_late_result_is_dropped(way, text, clock):
    @module
    async def late():
        if way == "blocks":
            clock.block(2)
        else:
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(2)
        return {"late": True}

    error = await failure(text)
    assert "timed out" in error.errors[0] and "late" not in error.context


async def test_a_thread_that_still_runs_when_its_retry_is_due_fails_the_step():
    gate = threading.Event()
    module("stuck")(lambda: gate.wait(10))
    error = await failure("[{id: a, type: stuck, timeout: 0.05, retry: {delay: 0.01}}]")
    gate.set()
    assert "still running" in error.errors[0]


async def test_at_the_runs_deadline_all_is_stopped_before_the_run_is_over(clock, started):
    @module
    async def tidy():
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(1)
            started.append("tidied")

    error = await failure(
        "{timeout: 5, modules: [{id: a, type: tidy, next: b}, {id: b, type: echo}]}"
    )
    assert "the run timed out" in error.errors[0]
    assert started == ["tidied"]


async def test_a_nested_graph_that_times_out_is_retried_whole(clock, started):
    await failure("""
    - id: n
      timeout: 2
      retry: 1
      modules: [{id: a, type: echo, next: b}, {id: b, type: nap, config: {seconds: 9}}]
    """)
    assert started == ["n/a", "n/b"] * 2


async def test_a_temporary_error_puts_the_retry_off(clock):
    began = []

    @module
    async def throttled():
        began.append(clock.now)
        if len(began) == 1:
            raise TemporaryError("slow down", retry_after=90)

    await Orchestrator({"modules": [{"id": "a", "type": "throttled"}]}, "memory://").run()
    assert began[1] - began[0] == pytest.approx(90, abs=0.01)


async def test_a_timeout_cancels_an_async_module_that_runs_in_a_thread():
    stopped = threading.Event()

    @module
    async def patient():
        try:
            await asyncio.sleep(60)
        finally:
            stopped.set()

    await failure("[{id: a, type: patient, run_in: thread, timeout: 0.3}]")
    assert await asyncio.to_thread(stopped.wait, 10)


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("shell", {"command": "true", "read": ["."]}),
        ("notification", {"channel": "slack", "url": "http://127.0.0.1:1"}),
        ("sql_executor", {"query": "select 1", "url": "sqlite://"}),
    ],
)
async def test_a_computed_pipeline_cannot_grant_itself_access(kind, config):
    node = f"{{id: p, type: pipeline, config: {{definition: '{{{{ plan }}}}', allow: [{kind}]}}}}"
    error = await failure(f"[{node}]", plan=[{"id": "a", "type": kind, "config": config}])
    assert f'a computed pipeline may not set "{list(config)[-1]}"' in error.errors[0]


@pytest.mark.parametrize("limit", ["1", "{name: stuck, limit: 1}"])
async def test_a_thread_that_has_timed_out_keeps_its_slot_until_it_ends(limit):
    seen = []

    @module
    def stuck(item):
        seen.append(f"start {item}")
        if item == 1:
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0.6), loop).result()
        seen.append(f"end {item}")

    loop = asyncio.get_running_loop()
    settings = f"concurrency: {limit}, timeout: 0.3, on_error: continue"
    await run(f"[{{id: a, type: stuck, for_each: [1, 2], {settings}}}]")
    assert seen == ["start 1", "end 1", "start 2", "end 2"]


async def test_a_thread_that_never_ends_does_not_hang_the_run(monkeypatch, caplog):
    monkeypatch.setattr("agentsandbox.runtime.supervisor._STRAY_SECONDS", 0.1)
    over = threading.Event()

    @module
    def stuck(item):
        return item if item == 2 else over.wait()

    settings = "concurrency: 1, timeout: 0.3, on_error: continue"
    context = await run(f"[{{id: a, type: stuck, for_each: [1, 2], {settings}}}]")
    over.set()
    assert context["a_output"] == [None, 2]
    assert "no longer counts towards limits" in caplog.text
