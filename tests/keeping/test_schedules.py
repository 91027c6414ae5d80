import asyncio
from datetime import date, datetime

import pytest

from agentsandbox import Pipeline, PipelineError
from agentsandbox.definition import Schedule, load
from agentsandbox.server.keeping.marks import Marks
from agentsandbox.server.keeping.times import latest_time, local, next_time
from tests.keeping.conftest import until
from tests.servers import new_store_url

NOTES = "schedule: %s\nmodules: [{id: a, type: note, input: '{{ scheduled_at }}'}]"
HELD = NOTES[:-2] + ", next: b}, {id: b, type: held}]"
EVERY_STORE = pytest.mark.parametrize("url", ["sqlite", "postgresql", "redis"], indirect=True)


@pytest.fixture
def url(request):
    return new_store_url(getattr(request, "param", "memory"), request)


@pytest.fixture
def at(fleet, set_time):
    """Has the servers look at their schedules at a time of 1 March, and lets their runs go."""
    set_time("2027-03-01T08:30Z")

    async def at(moment, *servers, settle=True):
        set_time(moment if "T" in moment else f"2027-03-01T{moment}Z")
        await asyncio.gather(*(server._schedules.start_due() for server in servers))
        if settle:
            await until(all_ended)
        await asyncio.sleep(0.005)
        return [f"{time:%H:%M}" for time in fleet.noted]

    async def all_ended():
        return not await fleet.store.runs(statuses=["running"])

    return at


async def prune(store):
    assert await store.delete([info.id for info in await store.runs()])


def times(cron, zone, start, count):
    schedule, found = Schedule(cron=cron, timezone=zone), []
    moment = datetime.fromisoformat(start).timestamp()
    for _ in range(count):
        found.append(f"{local(schedule, moment := next_time(schedule, moment)):%d %H:%M%z}"[:-2])
    return ", ".join(found)


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2027-10-31T00:00Z", "31 02:30+02, 01 02:30+01"),
        ("30 2 * * *", "2027-10-31T01:10Z", "01 02:30+01"),
        ("0 */2 * * *", "2027-10-30T23:00Z", "31 02:00+02, 31 04:00+01"),
        ("*/15 2 * * *", "2027-10-31T00:20Z", "31 02:30+02, 31 02:45+02, 01 02:00+01"),
        ("*/15 * * * *", "2027-10-31T00:40Z", "31 02:45+02, 31 02:00+01, 31 02:15+01"),
        ("30 0-23 * * *", "2027-10-31T00:00Z", "31 02:30+02, 31 02:30+01, 31 03:30+01"),
        ("30 2 * * *", "2027-03-28T00:00Z", "28 03:00+02, 29 02:30+02"),
        ("0 */2 * * *", "2027-03-28T00:00Z", "28 03:00+02, 28 04:00+02"),
        ("*/15 2,3 * * *", "2027-03-28T00:00Z", "28 03:00+02, 28 03:15+02"),
        ("*/15 * * * *", "2027-03-28T00:40Z", "28 01:45+01, 28 03:00+02, 28 03:15+02"),
    ],
)
def test_times_when_the_clocks_change(cron, start, expected):
    assert times(cron, "Europe/Berlin", start, expected.count(",") + 1) == expected


def test_the_latest_time_is_found_after_years():
    assert latest_time(Schedule(cron="* * * * *"), 0, 1_800_000_030) == 1_800_000_000


@pytest.mark.parametrize(
    ("cron", "day", "count"),
    [
        ("30 2 * * *", "2027-10-31", 1),
        ("30 2 * * *", "2027-03-28", 1),
        ("*/15 * * * *", "2027-10-31", 11),
        ("*/15 * * * *", "2027-03-28", 11),
    ],
)
async def test_one_run_for_each_time_while_the_clocks_change(cron, day, count, fleet, at):
    fleet.write("job", NOTES % f"{{cron: '{cron}', timezone: Europe/Berlin}}")
    servers = [await fleet.server(polling=False) for _ in range(2)]
    for minutes in range(0, 180, 5):
        await at(f"{day}T{minutes // 60:02}:{minutes % 60:02}Z", *servers)
    assert len(fleet.noted) == len({time.timestamp() for time in fleet.noted}) == count


@EVERY_STORE
async def test_servers_start_one_run_and_pruning_or_a_clock_set_back_adds_none(fleet, at):
    fleet.write("job", NOTES % "'0 * * * *'")
    servers = [await fleet.server(polling=False) for _ in range(3)]
    assert await at("08:30", *servers) == []
    assert await at("09:00", *servers) == ["09:00"]
    [listed] = await servers[0].schedules()
    assert (listed.last_run_id, listed.next_at.hour) == ("job-20270301T0900Z", 10)
    await prune(fleet.store)
    for moment in ("09:00", "08:10", "09:00"):
        assert await at(moment, *servers) == ["09:00"]
    assert await at("10:00", *servers) == ["09:00", "10:00"]


@EVERY_STORE
async def test_a_server_that_wakes_after_the_run_was_pruned_does_not_repeat_it(fleet, at):
    fleet.write("job", NOTES % "'0 * * * *'")
    awake, asleep = [await fleet.server(polling=False) for _ in range(2)]
    await at("08:30", awake)
    stale = await Marks(fleet.store).get("job")
    await at("09:00", awake)
    await prune(fleet.store)
    await asleep._schedules._advance(await asleep.catalog.orchestrator("job"), stale)
    assert await at("09:01", awake, asleep) == ["09:00"]
    assert not await fleet.store.runs()


async def test_a_server_that_fails_before_it_moves_the_mark_loses_no_run(fleet, at, monkeypatch):
    fleet.write("job", NOTES % "'0 * * * *'")
    await at("08:30", failing := await fleet.server(polling=False))
    monkeypatch.setattr(failing._schedules._marks, "put", None)
    with pytest.raises(TypeError):
        await at("09:00", failing)
    assert not fleet.noted
    other = await fleet.server()
    await fleet.reaches("job-20270301T0900Z", "succeeded")
    assert await at("09:01", other) == ["09:00"]


@pytest.mark.parametrize(
    ("missed", "expected"),
    [("null", ["11:00"]), ("skip", []), ("all", ["09:00", "10:00", "11:00"])],
)
async def test_missed_times(missed, expected, fleet, at):
    fleet.write("job", NOTES % f"{{cron: '0 * * * *', missed: {missed}}}")
    await at("08:30", await fleet.server(polling=False))
    later = await fleet.server(polling=False)
    for _ in range(4):
        await at("11:30", later)
    assert await at("12:00", later) == [*expected, "12:00"]


@pytest.mark.parametrize(
    ("overlap", "during", "after"), [("null", 1, 1), ("wait", 1, 2), ("allow", 2, 2)]
)
async def test_overlap(overlap, during, after, fleet, at):
    fleet.write("job", HELD % f"{{cron: '0 * * * *', overlap: {overlap}}}")
    await at("08:30", server := await fleet.server(polling=False))
    for moment in ("09:00", "10:00"):
        await at(moment, server, settle=False)
    assert len(await fleet.store.runs()) == during
    fleet.gate.set()
    await at("10:10")
    assert len(await at("10:20", server)) == after


async def test_an_edited_or_restored_schedule_does_not_fire_for_the_past(fleet, at):
    server = await fleet.server(polling=False)
    for revision, (moment, schedule) in enumerate(
        [("08:30", "0 20"), ("12:30", "0 9"), ("13:30", None), ("23:30", "0 20")]
    ):
        text = NOTES % (f"'{schedule} * * *'" if schedule else "null")
        await server.catalog.save("job", text, revision, "ann")
        assert await at(moment, server) == await at(moment, server) == []
    await server.catalog.delete("job")
    await at("23:40", server)
    assert not await Marks(fleet.store).all()


async def test_a_run_that_cannot_start_is_reported_and_started_later(fleet, at):
    fleet.write("job", NOTES % "'0 9 * * *'")
    fleet.write("held", "modules: [{id: a, type: held}]")
    await at("08:30", server := await fleet.server(most_runs=1, polling=False))
    await fleet.start(server, "held")
    await at("09:00", server, settle=False)
    assert "its limit" in (await server.schedules())[0].problem
    fleet.gate.set()
    await at("09:05")
    assert await at("09:10", server) == ["09:00"]
    assert (await server.schedules())[0].problem is None


def test_the_builder_writes_triggers_and_limits_without_loss():
    schedule = {"cron": "0 9 * * *", "input": {"since": date(2027, 1, 2), "code": "007"}}
    pipeline = Pipeline("job", inputs={"since": date, "code": str}, schedule=schedule)
    pipeline.set(webhook="{{ secrets.HOOK }}").add("logger", rate_limit={"limit": "5/s"})
    spec = load(Pipeline.from_yaml(pipeline.to_yaml())).spec
    assert spec == load(pipeline).spec
    assert (spec.schedule.input, spec.webhook.secret) == (schedule["input"], ("HOOK",))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"schedule": "daily"}, "five fields"),
        ({"schedule": "0 25 * * *"}, "bad hour"),
        ({"schedule": "0 0 30 2 *"}, "bad day-of-month"),
        ({"schedule": {"timezone": "UTC"}}, 'has no "cron"'),
        ({"schedule": {"cron": "0 9 * * *", "timezone": "Europe/Pari"}}, '"Europe/Paris"'),
        ({"schedule": {"cron": "0 9 * * *", "timezone": "Europe"}}, "not a time zone"),
        ({"schedule": {"cron": "0 9 * * *", "overlap": "queue"}}, "skip, wait or allow"),
        ({"schedule": {"cron": "0 9 * * *", "input": {"a": "{{ b }}"}}}, "in a node"),
        ({"schedule": "0 9 * * *", "inputs": {"team": "str"}}, 'scheduled run, input "team"'),
        ({"schedule": "0 9 * * *", "inputs": {"scheduled_at": "int"}}, "is a datetime"),
        ({"webhook": {"signature": "github"}}, 'has no "secret"'),
        ({"webhook": "whsec_c2VjcmV0"}, "secrets.NAME"),
        ({"webhook": {"secret": ["{{ secrets.A }}", "whsec_c2VjcmV0"]}}, "secrets.NAME"),
    ],
)
def test_a_mistake_is_one_problem(keys, words):
    with pytest.raises(PipelineError, match=words) as raised:
        load({"modules": [{"id": "a", "type": "logger"}]} | keys)
    assert len(raised.value.problems) == 1
    assert "whsec_" not in str(raised.value)
