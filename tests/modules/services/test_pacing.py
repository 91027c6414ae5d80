"""At the vendors' real rates, on a fake clock and with no network."""

import asyncio

import pytest

from agentsandbox import Orchestrator, Step, TemporaryError, module
from agentsandbox.modules.builtin.notification import bots
from agentsandbox.modules.builtin.notification.pacing import Pacer


@pytest.fixture
def paced(clock):
    def paced(bot, **node):
        pacer, times = Pacer(bot.service, bot.rates), []

        @module
        async def post(step: Step) -> None:
            await pacer.wait(step)
            await step.point_of_no_return()
            times.append(clock.now)
            await asyncio.sleep(0.3)

        node = {"id": "post", "type": "post", "for_each": "range(200)", **node}
        return Orchestrator({"modules": [node]}, store="memory://"), times

    return paced


@pytest.mark.parametrize("concurrency", [1, 64])
@pytest.mark.parametrize("bot", [bots.DingTalk, bots.Feishu, bots.SlackWebhook])
async def test_200_items_keep_the_rate_and_their_short_timeout(paced, bot, concurrency):
    orchestrator, times = paced(bot, timeout=2, concurrency=concurrency)
    await orchestrator.run()
    assert len(times) == 200
    for messages, seconds in bot.rates:
        assert min(b - a for a, b in zip(times, times[messages:], strict=False)) > seconds
    assert times[-1] < 1.15 * max(200 * seconds / messages for messages, seconds in bot.rates)


async def test_waiting_for_a_turn_needs_no_retry(paced):
    orchestrator, times = paced(bots.WeCom, at_most_once=True)
    await orchestrator.run()
    assert len(times) == 200


async def delay(pacer, path, run_id="a"):
    try:
        await pacer.wait(Step(run_id, str(path)))
    except TemporaryError as error:
        return error.retry_after
    return 0


async def test_throttling_holds_back_every_step(clock):
    pacer = Pacer("DingTalk", bots.DingTalk.rates)
    assert pacer.throttled(Step("a", "first"), 600) == 600
    assert await delay(pacer, "second") == pytest.approx(600)


async def test_the_turns_of_a_stopped_run_are_given_up(clock):
    pacer = Pacer("WeCom", bots.WeCom.rates)
    assert max([await delay(pacer, n) for n in range(200)]) > 540
    clock.block(130)
    assert await delay(pacer, "new", run_id="b") == 0
