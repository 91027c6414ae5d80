import json
import re

import pytest
from aiohttp import web

from tests.loopback import serve_in_thread
from tests.web.site import MARKUP, check_accessible, eventually, expect

LONG_ID = 2**63 + 1
KEY = "a-key-that-is-masked"

ASK = """
name: ask
inputs: {text: str, customer: {type: str, default: Maya}}
modules:
  - {id: review, type: human, config: {ask: "Open a ticket? {{ text }}", fields: {ticket: bool}}}
"""
FORM = """
name: form
modules:
  - id: review
    type: human
    config:
      ask: How much, and who pays?
      expires: 2d
      fields:
        amount: {type: int, description: In euros}
        team: {type: str, choices: [billing, fraud], default: billing}
        urgent: bool
        due: date?
        tags: list[str]?
        note: str?
"""
SHOP = '''
from agentsandbox import module

@module
def refund(order: str, account: int, amount: float) -> str:
    """Pay money back."""
    return f"Refunded {amount:g} for {order} to {account}."
'''
SUPPORT = """
name: support
imports: [shop.py]
modules:
  - id: support
    type: agent
    config:
      base_url: URL
      model: any
      prompt: My lamp came broken.
      tools: [{type: refund, approve: true}]
"""


async def model(request):
    """Asks for a refund, and then repeats what it is told of it."""
    last = (await request.json())["messages"][-1]
    order = KEY if last["content"] == "Use the key." else "A-17"
    arguments = json.dumps({"order": order, "account": LONG_ID, "amount": 80})
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": arguments}}
    told = last["role"] == "tool"
    said = {"content": last["content"]} if told else {"content": None, "tool_calls": [call]}
    ending = "stop" if told else "tool_calls"
    choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": ending}
    return web.json_response({"choices": [choice]})


@pytest.fixture(scope="module")
def files():
    with serve_in_thread(model) as url:
        support = SUPPORT.replace("URL", url)
        keyed = support.replace("name: support", "name: keyed")
        keyed = keyed.replace("My lamp came broken.", f"Use the key.\n      api_key: {KEY}")
        pipelines = {"ask": ASK, "form": FORM, "support": support, "keyed": keyed}
        yield {"shop.py": SHOP} | {f"{name}.yaml": text for name, text in pipelines.items()}


@pytest.fixture(autouse=True)
def empty_inbox(site):
    yield
    for run in site.call("GET", "/api/runs?status=waiting&status=running")["items"]:
        site.call("POST", f"/api/runs/{run['run_id']}/cancel?wait=30")


def start(site, name, **given):
    """The id of a run that has asked its question."""
    return site.call("POST", f"/api/pipelines/{name}/runs?wait=30", {"input": given})["run_id"]


def start_batch(site, texts):
    rows = "\n".join(["text", *texts]).encode()
    site.call("POST", "/api/pipelines/ask/batches?wait=60", rows)


def result(site, run_id):
    state = eventually(lambda: site.call("GET", f"/api/runs/{run_id}"), status="succeeded")
    return state["context"]


def heading(page):
    return page.get_by_role("region", name="Question").get_by_role("heading").first


def test_questions_are_answered_from_the_keyboard(site, page):
    first, second, third = (start(site, "ask", text=text) for text in (MARKUP, "two", "three"))
    site.open(page, "/inbox", site.token("ana", "review"))
    expect(heading(page)).to_have_text(f"Open a ticket? {MARKUP}")
    expect(page.get_by_role("region", name="What the run knows")).to_contain_text("Maya")
    expect(page.get_by_role("navigation").get_by_label("3 open")).to_be_visible()
    check_accessible(page)

    page.keyboard.press("j")
    page.keyboard.down("n")
    expect(heading(page)).to_contain_text("three")
    # The key is still held, and so repeats.
    page.keyboard.down("n")
    page.keyboard.up("n")
    page.keyboard.press("y")
    expect(heading(page)).to_contain_text("bold")
    page.keyboard.press("y")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    assert [result(site, it)["ticket"] for it in (first, second, third)] == [True, False, True]


def test_a_form_is_made_from_the_fields_and_explains_a_mistake(site, page):
    run_id = start(site, "form")
    site.open(page, "/inbox")
    page.get_by_label("amount").fill("1,200")
    page.get_by_role("group", name="urgent").get_by_label("No").check()
    page.get_by_label("due").fill("2030-01-31")
    page.get_by_label("tags").fill("[a, b]")
    page.get_by_label("note").press_sequentially("jky")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("a comma can mark thousands or decimals")
    check_accessible(page)

    page.get_by_label("amount").fill("1200")
    page.get_by_role("button", name="Send the answer").click()
    assert result(site, run_id) == {
        "amount": 1200,
        "team": "billing",
        "urgent": False,
        "due": "2030-01-31",
        "tags": ["a", "b"],
        "note": "jky",
    }


def test_a_tool_call_is_approved_with_changed_arguments(site, page):
    run_id = start(site, "support")
    site.open(page, "/inbox")
    arguments = page.get_by_role("group", name="Arguments of refund")
    expect(arguments.get_by_label("account")).to_have_value(str(LONG_ID))
    expect(page.get_by_role("region", name="The conversation")).to_contain_text("lamp came broken")
    arguments.get_by_label("amount").fill("forty")
    page.get_by_role("button", name="Approve").click()
    expect(arguments.get_by_label("amount")).to_be_focused()
    check_accessible(page)

    arguments.get_by_label("amount").fill("40")
    arguments.get_by_label("account").fill(str(LONG_ID + 2))
    page.get_by_role("button", name="Approve with changes").click()
    assert f"Refunded 40 for A-17 to {LONG_ID + 2}." in result(site, run_id)["support_output"]


def test_an_edit_does_not_put_a_mask_in_place_of_a_secret(site, page):
    run_id = start(site, "keyed")
    site.open(page, "/inbox")
    order = page.get_by_role("group", name="Arguments of refund").get_by_label("order")
    expect(order).to_have_value("***")
    order.fill("*** again")
    page.get_by_role("button", name="Approve").click()
    expect(order).to_be_focused()
    expect(page.get_by_role("alert")).to_contain_text("masked secret")
    order.fill("B-03")
    page.get_by_role("button", name="Approve").click()
    assert "for B-03 to" in result(site, run_id)["support_output"]


def test_a_rejection_tells_the_agent_its_reason(site, page):
    run_id = start(site, "support")
    site.open(page, "/inbox")
    expect(page.get_by_text("If you reject the call, tell the model why")).to_be_visible()
    page.get_by_role("button", name="中文").click()
    expect(page.get_by_text("如果拒绝此调用")).to_be_visible()
    page.get_by_label("reason").fill("Too late")
    page.get_by_role("button", name="拒绝").click()
    assert "was not made. The reason: Too late" in result(site, run_id)["support_output"]


@pytest.mark.parametrize("noticed", [True, False])
def test_a_question_that_someone_else_answers_stays_in_view(site, page, noticed):
    run_id, _ = start(site, "ask", text="one"), start(site, "ask", text="two")
    if not noticed:
        page.route(re.compile(r"/api/questions/[^/]+$"), lambda route: route.abort())
    site.open(page, "/inbox")
    expect(heading(page)).to_contain_text("one")
    [question] = site.call("GET", f"/api/questions?run_id={run_id}")["items"]
    site.call("POST", f"/api/questions/{question['id']}/answer", {"values": {"ticket": False}})
    result(site, run_id)
    if noticed:
        expect(page.get_by_text("admin has already answered")).to_be_visible()
    page.keyboard.press("y")
    if not noticed:
        expect(page.get_by_text("Your answer was not recorded.")).to_be_visible()

    expect(heading(page)).to_contain_text("one")
    page.get_by_role("button", name="Next question").click()
    expect(heading(page)).to_contain_text("two")
    assert result(site, run_id)["ticket"] is False


def test_a_search_is_answered_in_bulk_beyond_what_has_loaded(site, page):
    start_batch(site, [f"{'odd' if row % 2 else 'even'} {row}" for row in range(1200)])
    site.open(page, "/inbox")
    expect(page.get_by_role("main").get_by_text("1,200 open")).to_be_visible()
    assert page.get_by_role("listitem").count() < 40
    page.get_by_label("Search the questions").fill("odd")
    page.get_by_role("button", name="Select all").click()
    expect(page.get_by_text("600 selected")).to_be_visible()
    page.get_by_role("button", name="Yes", exact=True).click()
    check_accessible(page)
    page.get_by_role("dialog").get_by_role("button", name="Send the answer").click()

    expect(page.get_by_text("Answered 600 questions.")).to_be_visible()
    left = site.call("GET", "/api/questions?limit=1000")["items"]
    assert sorted(it["ask"] for it in left) == sorted(
        f"Open a ticket? even {row}" for row in range(0, 1200, 2)
    )


def test_a_link_opens_its_question_and_a_viewer_cannot_answer(site, page):
    start(site, "ask", text="one")
    run_id = start(site, "ask", text="two")
    [question] = site.call("GET", f"/api/questions?run_id={run_id}")["items"]
    site.open(page, f"/inbox?question={question['id']}", site.token("vic", "view"))
    expect(heading(page)).to_contain_text("two")
    expect(page.get_by_text("Your token can only view.")).to_be_visible()
    expect(page.get_by_role("button", name="Yes")).to_be_disabled()
    expect(page.get_by_role("checkbox")).to_have_count(0)
