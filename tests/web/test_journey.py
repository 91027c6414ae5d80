"""From signing in to a retried run, with the mouse and never the YAML."""

import pytest

from agentsandbox.definition.reading import parse_document
from tests.web.site import MARKUP, WEB, check_accessible

expect = pytest.importorskip("playwright.sync_api").expect

from tests.web.editing import Editor  # noqa: E402

TRIAGE = (WEB.parent / "examples/triage/pipeline.yaml").read_text()
UNCLEAR = f"Good camera. Slow charging. {MARKUP}"


@pytest.fixture(scope="module")
def files():
    # A saved pipeline may write where the folder's own do.
    return {"sample.yaml": TRIAGE.replace("name: triage", "name: sample")}


def build(editor):
    editor.tab("Pipeline")
    editor.fill("description", parse_document(TRIAGE, "triage.yaml")["description"])
    editor.click("Add an input")
    editor.fill("Name", "text")

    editor.add("sentiment_analysis", "analyze")
    editor.fill("input", "{{ text }}")
    editor.add("router", "route", after="analyze")
    editor.add("human", "review", after="route")
    editor.fill("ask", "Open a ticket? {{ text }}")
    editor.click("Add a field")
    editor.fill("Name", "open_ticket")
    editor.box("Type").select_option(label="Yes or no")
    editor.add("router", "decide")
    editor.connect("review", "decide")

    editor.add("ticket_creator", "ticket", after="decide")
    editor.box("system").select_option("local")
    editor.fill("summary", "{{ text }}")
    editor.add("notification", "notify", after="decide")
    editor.box("channel").select_option("file")
    editor.fill("message", "Worth a look: {{ text }}")
    editor.add("logger", "log")
    editor.fill("message", "Happy customer: {{ text }}")

    for target in ("notify", "ticket", "log"):
        editor.connect("route", target)
    expect(editor.panel.locator("datalist option[value=sentiment_score]")).to_be_attached()
    editor.rule(1, "confidence", "is less than", "0.6")
    editor.rule(2, "sentiment_score", "is at most", "0.7")
    editor.rule(3, "sentiment_score", "is less than", "0.3")
    editor.click("Move up", editor.group("Rule 3"))
    editor.box("Otherwise").select_option("log")
    editor.node("decide").click()
    editor.rule(1, "open_ticket", "is true")
    editor.box("Otherwise").select_option("notify")


def test_triage_is_built_run_reviewed_and_retried(page, site):
    editor, status = Editor(page), page.locator(".page-head .badge")
    site.open(page)
    page.get_by_role("navigation").get_by_role("link", name="Pipelines").click()
    editor.click("New pipeline")
    page.get_by_label("Name").fill("triage")
    editor.click("Open the editor")
    build(editor)
    expect(editor.findings).to_have_text("No problems")
    check_accessible(page)

    editor.click("Save and run")
    editor.dialog.get_by_label("text").fill(UNCLEAR)
    saved = site.call("GET", "/api/pipelines/triage")["text"]
    assert parse_document(saved, "saved.yaml") == parse_document(TRIAGE, "triage.yaml")
    editor.click("Start")
    expect(status).to_have_text("Waiting")

    # The answer is given in another tab, while this one watches.
    inbox = page.context.new_page()
    inbox.goto(f"{site.url}/#/inbox")
    expect(inbox.get_by_text(UNCLEAR).first).to_be_visible()
    inbox.get_by_role("button", name="Yes").click()
    expect(status).to_have_text("Succeeded")
    tickets = site.folder / "tickets.csv"
    assert UNCLEAR in tickets.read_text()
    expect(page.locator("main :is(img, b)")).to_have_count(0)

    tickets.unlink()
    tickets.mkdir()
    page.get_by_role("navigation").get_by_role("link", name="Pipelines").click()
    editor.click("Run triage")
    editor.dialog.get_by_label("text").fill("The app keeps crashing whenever I open a report.")
    editor.click("Start")
    expect(status).to_have_text("Failed")
    expect(editor.node("ticket").get_by_role("img", name="Failed")).to_be_visible()
    tickets.rmdir()
    editor.click("Retry")
    expect(status).to_have_text("Succeeded")
    assert "keeps crashing" in tickets.read_text()
