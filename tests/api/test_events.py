"""Streams of events, and what becomes of them when servers come and go."""

from agentsandbox.server.live import notes
from agentsandbox.server.reading import views
from tests.api.serving import serving


def told(event):
    if step := event["step"]:
        return step["path"], step["status"]
    return event["note"]["data"] if event["note"] else event["kind"]


async def until(events, wanted):
    async for event in events:
        if wanted(event):
            return event
    raise AssertionError("The stream has ended.")


async def test_a_stream_has_steps_logs_and_tokens_and_goes_on_from_any_event(api):
    path = f"runs/{(await api.run('triage', text='ok'))['run_id']}/events"
    async with api.events(path) as events:
        whole = [each async for each in events]
    assert list(map(told, whole)) == [
        *[("score", "running"), "scoring ok", "to", "ken", ("score", "succeeded")],
        *[("route", "succeeded"), ("done", "succeeded"), "run", "end"],
    ]
    for position, event in enumerate(whole[:-2], 1):
        async with api.events(path, event["id"]) as events:
            assert [each async for each in events] == whole[position:]


async def test_another_server_continues_the_stream_and_the_run(folder, store_url):
    async with serving(folder, store_url) as second:
        async with serving(folder, store_url) as first:
            path = f"runs/{(await first.run('gated', wait=0))['run_id']}/events"
            async with first.events(path) as events:
                last = await until(events, lambda it: told(it) == ("gate", "running"))
            async with second.events(path, last["id"]) as events:
                assert (await anext(events))["run"]["status"] == "running"
        (folder / "open").touch()
        async with second.events(path, last["id"]) as events:
            rest = [each async for each in events]
    assert [told(each) for each in rest if each["step"]] == [
        ("gate", "running"),
        ("gate", "succeeded"),
    ]
    assert rest[-2]["run"]["status"] == "succeeded"


async def test_a_reader_that_is_too_far_behind_is_told_to_look_again(api, monkeypatch):
    monkeypatch.setattr(views, "_RECENT", 2)
    monkeypatch.setattr(notes, "_MOST_OF_A_RUN", 300)
    path = f"runs/{(await api.run('triage', text='ok'))['run_id']}/events"
    async with api.events(path) as events:
        assert [told(each) async for each in events] == ["reset", "ken", "run", "end"]


async def test_all_runs_are_followed_whoever_executes_them(api, folder, store):
    async with serving(folder, store) as other:
        async with api.events("events") as events:
            run_id = (await other.run("gated", wait=0))["run_id"]
            begun = await anext(events)
        assert (begun["run"]["run_id"], begun["run"]["status"]) == (run_id, "running")
        (folder / "open").touch()
        await other.ok(f"runs/{run_id}/result", wait=30)
        async with api.events("events", begun["id"]) as events:
            assert (await anext(events))["run"]["status"] == "succeeded"
        async with other.events("events", begun["id"]) as events:
            assert (await anext(events))["kind"] == "reset"
