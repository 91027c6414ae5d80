"""The list of pipelines, and the editor. test_journey.py builds one from nothing."""

import json

import pytest

from agentsandbox.definition.reading import parse_document
from tests.web.site import MARKUP, TOKEN, check_accessible

expect = pytest.importorskip("playwright.sync_api").expect

from tests.web.editing import Editor  # noqa: E402

TEXT = """\
# Greets someone.
inputs: {who: str}
modules:
  - id: greet      # the first
    type: set
    config: {greeting: "Hello, {{ who }}"}
    next: tell

  - id: tell
    type: logger
    config: {message: "{{ greet_output.greeting }}"}
"""


@pytest.fixture
def saved(site, request):
    """Reads the test's own pipeline, or saves it as someone else."""
    path = f"/api/pipelines/{request.node.name}"

    def saved(text=None, based_on=None):
        body = text and {"text": text, "based_on": based_on}
        return site.call("PUT" if text else "GET", path, body)["text"]

    return saved


@pytest.fixture
def opened(page, site, saved, request):
    def opened(text=TEXT, token=TOKEN):
        saved(text)
        site.open(page, f"/pipelines/{request.node.name}", token)
        # Until it has loaded, another's save would be what it opens.
        page.locator(".graph-node").first.wait_for()
        return Editor(page)

    return opened


def test_the_graph_edits_the_text_and_undo_takes_it_back(page, opened, saved):
    editor = opened("\ufeff" + TEXT.replace("\n", "\r\n"))
    editor.node("greet").click()
    editor.fill("Node name", "tell")
    expect(editor.panel.get_by_role("alert")).to_contain_text("in use")
    editor.fill("Node name", "hello")
    editor.edge("hello", "tell").click()
    editor.page.locator(".graph-remove").click()
    expect(editor.edge("hello", "tell")).to_have_count(0)
    editor.node("tell").press("Delete")
    expect(editor.node("tell")).to_have_count(0)
    for _ in range(3):
        editor.click("Undo")
    expect(editor.node("greet")).to_be_visible()
    page.keyboard.press("Control+Shift+Z")
    editor.save(2)
    renamed = TEXT.replace("id: greet", "id: hello").replace("greet_output", "hello_output")
    assert saved() == "\ufeff" + renamed.replace("\n", "\r\n")


def test_forms_write_typed_values_and_templates(page, opened, saved):
    editor = opened("inputs: {verb: str}\nmodules:\n  - {id: call, type: logger}\n")
    editor.add("http", "get", after="call")
    editor.fill("url", "https://example.com/{{ verb }}")
    editor.panel.get_by_text("More settings").click()
    editor.click("Write method as a template or as YAML")
    editor.fill("method", "{{ verb }}")
    editor.click("Add a value", editor.group("params"))
    editor.fill("Value of key", "007")
    editor.fill("Name", "id", editor.group("params"))
    editor.box("idempotent").select_option("true")
    editor.box("If it fails").select_option(label="Go on")
    editor.panel.get_by_text("Retries, limits").click()
    check_accessible(page)
    editor.box("retry").fill("2")
    page.keyboard.press("Control+S")
    expect(page.get_by_text("Saved as revision 2")).to_be_visible()
    config = {"url": "https://example.com/{{ verb }}", "method": "{{ verb }}"}
    config |= {"params": {"id": "007"}, "idempotent": True}
    node = {"id": "get", "type": "http", "config": config, "on_error": "continue", "retry": 2}
    assert parse_document(saved(), "saved.yaml")["modules"][1] == node


def test_the_form_lets_the_other_items_of_a_for_each_finish(opened, saved):
    editor = opened("modules:\n  - {id: each, type: logger, for_each: [1, 2]}\n")
    editor.node("each").click()
    editor.box("finish_rest").select_option("true")
    expect(editor.findings).to_contain_text("first")
    editor.fill("first", "1")
    editor.save(2)
    [node] = parse_document(saved(), "saved.yaml")["modules"]
    assert (node["first"], node["finish_rest"]) == (1, True)
    editor.box("finish_rest").select_option("")
    editor.save(3)
    assert "finish_rest" not in saved()


def test_the_graph_follows_the_text_and_stays_while_it_does_not_parse(page, opened):
    editor = opened()
    editor.type_at_end("  - {id: last, type: loger")
    expect(page.get_by_text("The YAML has a mistake")).to_be_visible()
    expect(page.locator(".graph-node")).to_have_count(2)
    expect(editor.panel.get_by_role("button", name="Add router")).to_be_disabled()
    editor.type_at_end("}\n")
    expect(editor.node("last").get_by_role("img", name="Has an error")).to_be_visible()
    expect(page.locator(".cm-lintRange-error")).to_have_text("- {id: last, type: loger}")
    editor.findings.get_by_role("button", name='Did you mean "logger"').click()
    expect(editor.box("Node name")).to_have_value("last")
    check_accessible(page)
    editor.click("Save")
    expect(editor.dialog).to_contain_text("loger")


def test_a_rule_without_a_condition_is_an_error(opened):
    editor = opened()
    editor.add("router", "route", after="tell")
    editor.add("logger", "last", after="route")
    expect(editor.findings).to_contain_text("condition")
    expect(editor.node("route").get_by_role("img", name="Has an error")).to_be_visible()


def test_the_second_to_save_sees_what_changed_and_keeps_their_work(page, opened, saved):
    editor = opened()
    editor.type_at_end("# mine\n")
    saved(theirs := TEXT.replace("Greets", "Welcomes"), 1)
    editor.click("Save")
    expect(editor.dialog.locator("ins")).to_have_text(["+# Welcomes someone.", "+# mine"])
    assert saved() == theirs
    check_accessible(page)
    editor.click("Combine both")
    editor.save(3)
    assert saved() == f"{theirs}# mine\n"

    editor.type_at_end("# mine again\n")
    saved(f"{theirs}# mine\n# theirs\n", 3)
    editor.click("Save")
    expect(editor.dialog).to_contain_text("cannot be combined")
    editor.click("Take theirs")
    expect(editor.yaml).to_contain_text("# theirs")
    editor.click("Undo")
    expect(editor.yaml).to_contain_text("# mine again")


def test_a_revision_is_compared_and_rolled_back_to(page, opened, saved):
    editor = opened()
    editor.type_at_end(f"# {MARKUP}\n")
    editor.save(2)
    editor.click("History")
    expect(editor.dialog.locator("ins")).to_have_text(f"+# {MARKUP}")
    check_accessible(page)
    editor.dialog.get_by_role("button", name="Revision 1").click()
    editor.click("Roll back to revision 1")
    expect(page.locator(".page-head .badge")).to_have_text(["Revision 3"])
    expect(editor.yaml).not_to_contain_text(MARKUP)
    assert saved() == TEXT


def test_a_run_or_a_rollback_does_not_pass_over_a_save_that_was_not_seen(opened, saved):
    editor = opened()
    saved(f"{TEXT}# second\n", 1)
    editor.click("Run")
    editor.dialog.get_by_label("who").fill("Ada")
    editor.click("Start")
    expect(editor.dialog.get_by_role("alert")).to_contain_text("as revision 2, not 1")
    editor.click("Cancel")

    editor.click("History")
    editor.dialog.get_by_role("button", name="Revision 1").click()
    saved(third := f"{TEXT}# third\n", 2)
    editor.click("Roll back to revision 1")
    expect(editor.dialog.get_by_role("alert")).to_contain_text("at revision 3")
    expect(editor.dialog.get_by_role("button", name="Revision 3")).to_be_visible()
    assert saved() == third
    editor.click("Roll back to revision 1")
    expect(editor.page.locator(".page-head .badge")).to_have_text(["Revision 4"])


def test_unsaved_work_is_not_left_without_a_warning_or_lost_to_a_sign_out(page, opened):
    editor = opened()
    editor.type_at_end("# mine\n")
    page.get_by_role("navigation").get_by_role("link", name="Runs").click()
    editor.click("Keep editing")
    editor.click("Sign out")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(editor.yaml).to_contain_text("# mine")
    with page.expect_event("dialog") as asked:
        page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.accept()


def test_a_file_is_run_as_a_batch(page, opened):
    editor = opened()
    editor.click("Run")
    editor.tab("For each row of a file")
    editor.dialog.get_by_label("Encoding").fill("gb18030")
    for rows in (b"name\nAda\n", "who\nAda\n林\n".encode("gb18030")):
        file = {"name": "people.csv", "mimeType": "text/csv", "buffer": rows}
        editor.dialog.get_by_label("File").set_input_files(file)
        editor.click("Start")
        if rows.startswith(b"name"):
            expect(editor.dialog.get_by_role("alert")).to_contain_text("who")
            check_accessible(page)
    expect(page.locator(".page-head .badge").first).to_have_text("Succeeded")
    expect(page.get_by_text("Hello, 林").first).to_be_visible()


@pytest.mark.parametrize(
    ("choice", "day"),
    [("Day first (dmy)", "01-02"), ("Month first (mdy)", "02-01")],
    ids=["dmy", "mdy"],
)
def test_a_file_with_ambiguous_dates_is_run_once_their_order_is_chosen(page, opened, choice, day):
    editor = opened(TEXT.replace("who: str", "who: date"))
    editor.click("Run")
    editor.tab("For each row of a file")
    file = {"name": "days.csv", "mimeType": "text/csv", "buffer": b"who\n02.01.2026\n"}
    editor.dialog.get_by_label("File").set_input_files(file)
    editor.click("Start")
    expect(editor.dialog.get_by_role("alert")).to_contain_text("ambiguous")
    editor.box("Date order", editor.dialog).select_option(label=choice)
    editor.click("Start")
    expect(page.locator(".page-head .badge").first).to_have_text("Succeeded")
    expect(page.get_by_text(f"Hello, 2026-{day}").first).to_be_visible()


def test_a_viewer_can_look_but_not_edit(page, site, opened):
    editor = opened(TEXT.replace("tell", "<b>tell"), site.token("vera", "view"))
    editor.node("<b>tell").click()
    expect(editor.box("Node name")).to_be_disabled()
    editor.node("<b>tell").press("Delete")
    expect(editor.node("<b>tell")).to_contain_text("<b>tell")
    for name in ("Save", "Run", "Undo"):
        expect(page.get_by_role("button", name=name, exact=True)).to_have_count(0)


def test_the_list_is_searched_and_a_pipeline_deleted(page, site):
    site.call("PUT", "/api/pipelines/a%2Fb", {"text": f"description: {MARKUP}\n{TEXT}"})
    site.open(page, "/pipelines")
    page.get_by_label("Search pipelines").fill("onerror")
    expect(page.locator("tbody tr")).to_contain_text([MARKUP])
    check_accessible(page)
    page.get_by_role("link", name="a/b").click()
    expect(Editor(page).node("greet")).to_be_visible()
    page.go_back()
    page.get_by_role("button", name="Delete a/b").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert "a/b" not in [each["name"] for each in site.call("GET", "/api/pipelines")["items"]]


def test_of_a_thousand_nodes_only_those_in_view_are_drawn(page, opened):
    nodes = [{"id": f"n{i}", "type": "set", "next": f"n{i + 1}"} for i in range(999)]
    lines = [f"  - {json.dumps(node)}\n" for node in [*nodes, {"id": "n999", "type": "set"}]]
    editor = opened("modules:\n" + "".join(lines))
    expect(editor.node("n0")).to_be_visible()
    assert page.locator(".graph-node").count() < 50
    page.get_by_label("Find a node").fill("n700")
    editor.fill("Node name", "middle")
    expect(editor.edge("n699", "middle")).to_be_attached()
    expect(editor.node("middle")).to_be_in_viewport()
