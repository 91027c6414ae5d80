import pytest

from agentsandbox import RunCancelled, Runs, RunWaiting
from agentsandbox.testing import ToolCall

STORE = "sqlite:///runs.db"


def refund(amount, order="A"):
    return ToolCall("refund", {"order": order, "amount": amount})


@pytest.fixture
async def runs(agent):
    async with Runs(STORE) as runs:
        yield runs


@pytest.fixture
def asking(agent):
    async def start(replies, given=None, **entry):
        it = agent(replies, [{"type": "refund", "approve": True, **entry}], store=STORE)
        with pytest.raises(RunWaiting) as waiting:
            await it.run(given, run_id="r")
        return it, waiting.value.questions

    return start


async def answer(runs, question, **values):
    await runs.answer(question.id, values)
    return await (await runs.resume(question.run_id)).wait()


async def test_two_approvals_in_one_turn_each_get_their_own_answer(asking, runs, made):
    calls = [refund(60, "A"), refund(5, "B"), refund(70, "C")]
    it, (first, second) = await asking([calls, "Done"], approve="amount > 50")
    assert first.ask == 'Call refund with {"order": "A", "amount": 60}?'
    assert made == [("refund", "B", 5, "main")]

    await answer(runs, second, approved=True, arguments={"amount": 55})
    assert made[1:] == [("refund", "C", 55, "main")]
    await answer(runs, first, approved=True)

    assert made[2:] == [("refund", "A", 60, "main")]
    assert [text[:18] for text in it.told[:2]] == ['{"refunded": 60.0,', '{"refunded": 5.0, ']
    assert it.told[2].startswith('A person changed the arguments to {"order": "C", "amount": 55}.')
    assert len(it.model.requests) == 2


async def test_the_model_is_told_the_reason_for_a_no(asking, runs, made):
    it, (question,) = await asking([refund(1), "Sorry"])
    await answer(runs, question, approved=False, reason="Too late")

    assert it.told == ["The call was not approved, and was not made. The reason: Too late"]
    assert not made


async def test_an_approval_covers_one_call(asking, runs, made):
    _, (question,) = await asking([refund(1), refund(1), "Done"])
    result = await answer(runs, question, approved=True)

    assert (result.status, len(made)) == ("waiting", 1)
    assert result.questions[0].step == "support/tools#2[0]/approval#1"


@pytest.mark.parametrize("edit", [{"amount": "all"}, {"amout": 1}, {"account": "mine"}])
async def test_an_edit_that_does_not_fit_is_asked_again(asking, runs, made, edit):
    _, (question,) = await asking([refund(9), "Done"], config={"account": "main"})
    (again,) = (await answer(runs, question, approved=True, arguments=edit)).questions
    assert again.ask.startswith("Your changes do not fit") and not made

    await answer(runs, again, approved=True, arguments={"amount": 2})
    assert made == [("refund", "A", 2, "main")]


async def test_expiry_means_no(agent, made):
    it = agent([refund(1), "Sorry"], [{"type": "refund", "approve": True, "expires": "10ms"}])
    await it.run()

    assert "not approved" in it.told[0] and "Nobody answered" in it.told[0]
    assert not made


@pytest.mark.parametrize(
    "condition", ["order > 50", "amount > limit", "order", "account == 'main'"]
)
async def test_a_condition_that_holds_or_cannot_be_evaluated_asks(asking, made, condition):
    _, questions = await asking([refund(1)], {"account": "other"}, approve=condition)

    assert len(questions) == 1 and not made


async def test_a_condition_and_a_question_read_the_context(asking):
    given = {"limit": 3, "who": "Ann", "amount": 0}
    entry = {"approve": "amount > limit", "ask": "{{ who }} wants {{ amount }}."}
    _, (question,) = await asking([[refund(2), refund(4)]], given, **entry)

    assert question.ask == 'Ann wants 4. Call refund with {"order": "A", "amount": 4}?'


async def test_a_cancel_is_not_told_to_the_model(asking, runs):
    it, _ = await asking([refund(1), "Never"])
    await runs.cancel("r")

    with pytest.raises(RunCancelled):
        await it.run(run_id="r")
    assert len(it.model.requests) == 1
