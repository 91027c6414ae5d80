"""The list of runs, and the view of one."""

import csv
import re
from pathlib import Path

import pytest

from agentsandbox.testing import ScriptedModel, ToolCall
from tests.web.run_samples import served
from tests.web.site import MARKUP, check_accessible

expect = pytest.importorskip("playwright.sync_api").expect


def reply(request):
    turns = [
        ToolCall("find_order", {"order": "A-17"}),
        [ToolCall("refund", {"order": "A-17", "amount": amount}) for amount in (5, 75)],
        f"Your money is on its way. {MARKUP}",
    ]
    return turns[sum(message["role"] == "assistant" for message in request.messages)]


@pytest.fixture(scope="module")
def files():
    with ScriptedModel(reply) as model:
        yield served(model.url)


def start(site, name, run_id, wait=30, **given):
    body = {"input": given, "run_id": run_id}
    return site.call("POST", f"/api/pipelines/{name}/runs?wait={wait}", body)


def status_of(page):
    return page.locator(".page-head .badge")


def node(page, name):
    return page.locator(f'.react-flow__node[data-id="{name}"]')


def tab(within, name):
    within.get_by_role("tab", name=name).click()


def test_the_list_is_filtered_by_its_link_and_follows_the_runs(page, site):
    start(site, "fragile", "listed-bad", file="absent")
    start(site, "patient", "listed-slow")
    site.open(page, "/runs")
    ids = page.locator("tbody a")
    page.get_by_role("searchbox").fill("LISTED")
    expect(page).to_have_url(re.compile("search=LISTED"))
    expect(ids).to_have_text(["listed-slow", "listed-bad"])
    check_accessible(page)
    page.get_by_role("button", name="Waiting").click()
    page.get_by_label("Pipeline", exact=True).select_option("patient")
    page.reload()
    expect(ids).to_have_text(["listed-slow"])

    start(site, "patient", "listed-new")
    start(site, "patient", "another")
    expect(ids).to_have_text(["listed-new", "listed-slow"])
    site.call("POST", "/api/runs/listed-slow/cancel")
    expect(ids).to_have_text(["listed-new"])
    page.get_by_role("searchbox").fill("nothing")
    expect(page.get_by_text("No run matches")).to_be_visible()


def test_a_run_shows_its_path_and_each_steps_story(page, site):
    start(site, "article", "a/b 文", topic=MARKUP)
    site.open(page, "/runs/a%2Fb%20%E6%96%87")
    expect(node(page, "draft")).to_contain_text("3 passes")
    expect(node(page, "read")).to_contain_text("3/3")
    expect(node(page, "give_up").locator("[data-status=skipped]")).to_be_visible()

    node(page, "fetch").click()
    panel = page.get_by_role("complementary", name="fetch")
    expect(panel.get_by_role("region", name="Input")).to_contain_text(MARKUP)
    expect(panel.get_by_role("region", name="Output")).to_contain_text("gazette")
    check_accessible(page)
    tab(panel, "Attempts")
    expect(panel.get_by_role("region", name="Attempt 1")).to_contain_text("did not answer")
    tab(panel, "Logs")
    expect(panel.get_by_role("log")).to_contain_text(f"The archive is slow: {MARKUP}")

    node(page, "draft").click()
    page.get_by_role("link", name="draft#2").click()
    page.reload()
    panel = page.get_by_role("complementary", name="draft#2")
    expect(panel.locator(".facts")).to_contain_text("1,000 (700 in, 300 out)Cost0.002")
    tab(panel, "Context")
    expect(panel.locator(".change").first).to_have_text("draftschanged−1+2")

    tab(page, "Timeline")
    expect(page.get_by_role("link", name="outline")).to_be_visible()
    check_accessible(page)
    page.get_by_role("button", name="Critical path").click()
    expect(page.get_by_role("link", name="outline")).to_be_hidden()
    expect(page.get_by_role("link", name="draft#3")).to_be_visible()
    page.keyboard.press("Escape")
    expect(panel).to_be_hidden()
    assert page.locator("main img, main b").count() == 0


def test_a_fork_takes_edited_values_and_keeps_text_as_text(page, site):
    start(site, "article", "parent", topic="tides")
    site.open(page, "/runs/parent/steps/draft%233")
    page.get_by_role("button", name="Fork").click()
    page.get_by_label("topic").fill("1984")
    page.get_by_label("drafts").fill("six")
    page.get_by_role("button", name="Start the fork").click()
    expect(page.get_by_role("alert")).to_contain_text(["not valid JSON", "“drafts”"])
    check_accessible(page)
    page.get_by_label("drafts").fill("6")
    page.get_by_role("button", name="Start the fork").click()
    expect(page.get_by_role("heading", level=1)).not_to_have_text("parent")
    expect(status_of(page)).to_have_text("Succeeded")
    tab(page, "Result")
    expect(page.get_by_role("region", name="Result")).to_contain_text("Draft 7 on 1984")


def test_tokens_stream_once_each_though_the_first_connection_fails(page, site):
    start(site, "speech", "speaking", wait=0, gate="go")
    page.route("**/runs/speaking/events*", lambda route: route.abort(), times=1)
    site.open(page, "/runs/speaking")
    node(page, "speak").click()
    streamed = page.get_by_role("region", name="Streamed").locator("p")
    expect(streamed).to_have_text("First")
    (site.folder / "go.First").touch()
    expect(streamed).to_have_text("First second")
    (site.folder / "go.second").touch()
    (site.folder / "go.third").touch()
    expect(status_of(page)).to_have_text("Succeeded")
    expect(page.get_by_role("region", name="Output")).to_contain_text("Spoken")
    expect(streamed).to_have_text("First second third")


def test_a_failure_is_retried_by_those_who_may(page, site):
    start(site, "fragile", "broken", file="needed")
    site.open(page, "/runs/broken", site.token("reader", "view"))
    expect(page.get_by_role("alert")).to_contain_text("needed is missing")
    expect(page.get_by_role("button", name="Retry")).to_be_hidden()
    page.evaluate("localStorage.clear()")
    page.reload()
    site.open(page, "/runs/broken")
    (site.folder / "needed").touch()
    page.get_by_role("button", name="Retry").click()
    expect(status_of(page)).to_have_text("Succeeded")
    expect(node(page, "load").get_by_role("img", name="Succeeded")).to_be_visible()


def test_a_run_that_its_budget_stopped_resumes_with_a_larger_one(page, site):
    start(site, "costly", "spender")
    site.open(page, "/runs?name=costly")
    expect(page.locator("tbody .badge")).to_have_text("Over budget")
    page.get_by_role("link", name="spender").click()
    expect(status_of(page)).to_have_text("Over budget")
    expect(node(page, "each")).to_be_visible()
    expect(page.locator("main .spin")).to_have_count(0)
    tab(page, "Steps")
    expect(page.locator("tbody .badge").first).to_have_text("Stopped")
    expect(page.get_by_text("2,000 of 2,000 tokens")).to_be_visible()
    page.get_by_role("button", name="Resume with a larger budget").click()
    page.get_by_label("Tokens").fill("5000")
    page.keyboard.press("Enter")
    expect(status_of(page)).to_have_text("Succeeded")
    expect(page.locator(".facts")).to_contain_text("3,000")


def test_a_waiting_run_says_what_for_and_can_be_cancelled(page, site):
    start(site, "patient", "idle")
    site.open(page, "/runs/idle")
    [question] = site.call("GET", "/api/questions?run_id=idle")["items"]
    answer = page.get_by_role("link", name="Answer")
    expect(answer).to_have_attribute("href", re.compile(question["id"]))
    page.get_by_role("button", name="Send it").click()
    page.get_by_role("button", name="Send", exact=True).click()
    expect(node(page, "hear").get_by_role("img", name="Succeeded")).to_be_visible()
    page.get_by_role("button", name="Cancel run").click()
    page.get_by_role("dialog").get_by_role("button", name="Cancel run").click()
    expect(status_of(page)).to_have_text("Cancelled")
    expect(answer).to_be_hidden()


def test_an_open_run_is_followed_again_once_its_server_is_back(page, site):
    start(site, "patient", "outlasting")
    site.open(page, "/runs/outlasting")
    expect(node(page, "hear").get_by_role("img", name="Waiting")).to_be_visible()
    with page.expect_response("**/runs/outlasting/events*", timeout=60_000):
        site.stop()
        site.start()
    site.call("POST", "/api/runs/outlasting/signals", {"name": "paid"})
    expect(node(page, "hear").get_by_role("img", name="Succeeded")).to_be_visible()


def test_an_agent_reads_as_a_conversation(page, site):
    start(site, "support", "chat", message="My lamp came broken.")
    site.open(page, "/runs/chat/steps/support")
    expect(page.get_by_role("article", name="User")).to_contain_text("My lamp came broken.")
    expect(page.get_by_role("group", name="find_order")).to_contain_text("Desk lamp")
    small, large = (page.get_by_role("group", name="refund").nth(n) for n in (0, 1))
    expect(large).to_contain_text("Waits for approval")

    [question] = site.call("GET", "/api/questions?run_id=chat")["items"]
    values = {"approved": True, "arguments": {"amount": 60}}
    site.call("POST", f"/api/questions/{question['id']}/answer", {"values": values})
    expect(large).to_contain_text("Approved by")
    expect(large).to_contain_text("Refunded 60 for A-17.")
    expect(small).to_contain_text("Refunded 5 for A-17.")
    expect(small).not_to_contain_text("Approved")
    expect(page.get_by_role("article", name="Agent").last).to_contain_text(MARKUP)
    check_accessible(page)


def test_a_batch_is_followed_filtered_opened_and_downloaded(page, site):
    rows = "".join(f"{MARKUP} {n},{n % 500 and 4}\n" for n in range(1, 2001))
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    site.open(page, "/runs")
    site.call(
        "POST", "/api/pipelines/reviews/batches?run_id=many", f"review,stars\n{rows}".encode()
    )
    page.get_by_role("link", name="many").click()
    expect(status_of(page)).to_have_text("Failed")
    # There have been some 10,000 events.
    assert len([url for url in asked if "/runs/many" in url]) < 100
    expect(page.get_by_role("cell", name=f"{MARKUP} 1", exact=True)).to_be_visible()
    page.locator(".grid").evaluate("grid => grid.scrollTo(0, grid.scrollHeight)")
    expect(page.get_by_role("link", name="Row 2,000")).to_be_visible()

    page.get_by_role("button", name="Failed 4").click()
    expect(page.locator("tbody a")).to_have_text(["500", "1,000", "1,500", "2,000"])
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download").click()
    table = csv.DictReader(Path(saved.value.path()).read_text("utf-8-sig").splitlines())
    assert [row["run_status"] for row in table] == ["failed"] * 4

    page.get_by_role("link", name="Row 1,500").click()
    page.get_by_role("complementary").get_by_role("link", name="grade").click()
    panel = page.get_by_role("complementary", name="rows[1499]/grade")
    expect(panel.get_by_role("region", name="Error")).to_contain_text("at least one star")
    check_accessible(page)


def test_a_run_that_is_not_there_is_said_to_be_missing(page, site):
    site.open(page, "/runs/absent")
    expect(page.get_by_role("alert")).to_contain_text('There is no run "absent"')
