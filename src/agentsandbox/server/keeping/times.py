"""The moments that a schedule means, in seconds since the epoch."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from agentsandbox.definition import Schedule


def next_time(schedule: Schedule, after: float) -> float | None:
    return next(_times(schedule, after), None)


def latest_time(schedule: Schedule, after: float, until: float) -> float | None:
    """It looks back ever further, since a server may have been off for a year of minutes."""
    span, latest = 60, None
    while True:
        for moment in _times(schedule, start := max(after, until - span)):
            if moment > until:
                break
            latest = moment
        if latest is not None or start == after:
            return latest
        span *= 8


def local(schedule: Schedule, moment: float) -> datetime:
    return datetime.fromtimestamp(moment, ZoneInfo(schedule.timezone))


def _times(schedule: Schedule, after: float) -> Iterator[float]:
    """A pattern for every hour keeps its pace when the clocks change. Any other names times of day.

    cronsim alone would repeat or drop those of "0 */2 * * *" and "*/15 2 * * *".
    """
    start = local(schedule, after)
    times = CronSim(schedule.cron, start.replace(tzinfo=None))
    if len(times.hours) == 24:
        minute, _, *days = schedule.cron.split()
        times = CronSim(" ".join([minute, "*", *days]), start)
    for time in times:
        if (moment := _first_reached(time.replace(tzinfo=start.tzinfo))) > after:
            yield (after := moment)


def _first_reached(time: datetime) -> float:
    """For a time that the clocks skip, the moment at which they jump."""
    while datetime.fromtimestamp(time.timestamp(), time.tzinfo) != time:
        time += timedelta(minutes=1)
    return time.timestamp()
