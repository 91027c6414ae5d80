"""What an edit from the graph does to the text. The server's own reader says what it means."""

import json
import re
import subprocess
from difflib import ndiff
from pathlib import Path
from textwrap import dedent

import pytest

from agentsandbox.definition.reading import parse_document
from tests.servers import find_program
from tests.web.site import WEB

EXAMPLES = sorted((WEB.parent / "examples").glob("*/*pipeline.yaml"))
every_example = pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.parent.name)


@pytest.fixture(scope="module")
def ask():
    command = [find_program("node", "nodejs"), Path(__file__).with_name("edits.mjs")]
    if not (WEB / "node_modules").is_dir():
        pytest.skip("The page's libraries are missing. Install them: npm ci --prefix web")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, cwd=WEB, **pipes) as node:

        def ask(*question):
            print(json.dumps(question), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield ask


@pytest.fixture
def edit(ask):
    return lambda text, *how: ask("edited", text, how)


def value_of(text):
    return parse_document(text, "edited.yaml")


def changed(before, after, sign):
    lines = ndiff(before.splitlines(), after.splitlines())
    return [line[2:] for line in lines if line.startswith(sign)]


def comments(text):
    return re.findall(r"(?:^|\s)(# .*)", text)


def nodes(owner, prefix=""):
    for node in owner.get("modules", ()):
        yield prefix + node["id"], node["id"]
        yield from nodes(node, f"{prefix}{node['id']}/")


def places(value, path=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value)
    for key, each in inner:
        yield [*path, key], each
        if isinstance(each, dict | list):
            yield from places(each, (*path, key))


def with_value(text, path, value):
    holder = whole = json.loads(json.dumps(value_of(text)))
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return whole


@every_example
def test_setting_any_value_changes_its_own_line_alone(edit, file):
    text = file.read_text()
    for path, old in places(value_of(text)):
        after = edit(text, "set", path, "a: {{ b }} # c")
        assert value_of(after) == with_value(text, path, "a: {{ b }} # c")
        if not isinstance(old, dict | list) and len(str(old)) < 60 and "\n" not in str(old):
            assert len(changed(text, after, "-")) == len(changed(text, after, "+")) == 1
            assert all(comment in after for comment in comments(text))


@every_example
def test_a_key_that_is_added_anywhere_and_removed_leaves_the_text_as_it_was(edit, file):
    text, new = file.read_text(), {"lines": "one\n\ntwo\n", "rows": [{"a": 1, "b": [True]}]}
    for path, old in places(value_of(text)):
        if isinstance(old, dict) and old:
            after = edit(text, "set", [*path, "extra"], new)
            assert value_of(after) == with_value(text, [*path, "extra"], new)
            assert edit(after, "set", [*path, "extra"], None) == text


@every_example
def test_renaming_changes_only_lines_that_name_the_node_and_can_be_reversed(edit, file):
    text = file.read_text()
    for path, name in nodes(value_of(text)):
        after = edit(text, "rename", path, "other_name")
        assert all(name in line for line in changed(text, after, "-"))
        assert comments(after) == comments(text)
        assert edit(after, "rename", path.removesuffix(name) + "other_name", name) == text


@every_example
def test_adding_and_removing_nodes_leaves_the_other_lines_alone(edit, file):
    text = file.read_text()
    added = edit(text, "add", None, {"id": "extra", "type": "logger"})
    assert not changed(text, added, "-")
    for path, name in nodes(value_of(text)):
        if "/" not in path:
            assert edit(edit(added, "connect", "extra", name), "remove", "extra") == text
        after = edit(text, "remove", path)
        assert path not in dict(nodes(value_of(after)))
        assert len(changed(text, after, "+")) <= text.count(name)


FLOW = """\
start: [a, b]   # both
defaults: {on_error: {goto: b}}
modules:
- id: a
  type: router
  config:
    rules:
    # the usual case
    - {condition: b_output > 1, target: b}   # first
    - condition: "'b_output' == outputs['b'].x"
      target: [b, c]
    - default: c

# The second half

# about b
- {id: b, type: set, next: c}

- id: c
  type: python
  input: "b_output is {{ b_output.n }}, not {{ x.b_output }}"
  config: {code: "{{ b_output }}"}
  on_error:
    goto: b
"""


def test_references_follow_a_renamed_node_but_text_and_code_do_not(edit):
    assert changed(FLOW, edit(FLOW, "rename", "b", "n-1"), "+") == [
        "start: [a, n-1]   # both",
        "defaults: {on_error: {goto: n-1}}",
        '    - {condition: "outputs[\\"n-1\\"] > 1", target: n-1}   # first',
        "    - condition: \"'b_output' == outputs['n-1'].x\"",
        "      target: [n-1, c]",
        "- {id: n-1, type: set, next: c}",
        '  input: "b_output is {{ outputs[\\"n-1\\"].n }}, not {{ x.b_output }}"',
        "    goto: n-1",
    ]


def test_a_removed_node_takes_its_references_and_comments_but_no_heading(edit):
    assert edit(FLOW, "remove", "b") == dedent("""\
        start: [a]   # both
        modules:
        - id: a
          type: router
          config:
            rules:
            - condition: "'b_output' == outputs['b'].x"
              target: [c]
            - default: c

        # The second half

        - id: c
          type: python
          input: "b_output is {{ b_output.n }}, not {{ x.b_output }}"
          config: {code: "{{ b_output }}"}
        """)


def test_a_moved_rule_takes_its_comments_along(edit):
    first, second, last = value_of(FLOW)["modules"][0]["config"]["rules"]
    after = edit(FLOW, "set", ["modules", 0, "config", "rules"], [second, first, last])
    lines = FLOW.splitlines()
    assert after.splitlines() == lines[:7] + lines[9:11] + lines[7:9] + lines[11:]


SHARED = """\
modules:
  - {id: a, type: set, config: &shared {x: 1, y: 2}}
  - {id: b, type: set, config: *shared}
  - id: c
    type: set
    config:
      <<: *shared
      z: 3
"""


@pytest.mark.parametrize("index", range(3))
@pytest.mark.parametrize("value", [9, None])
def test_an_edit_reaches_no_other_node_through_an_anchor(edit, index, value):
    wanted = with_value(SHARED, path := ["modules", index, "config", "x"], value)
    if value is None:
        del wanted["modules"][index]["config"]["x"]
    assert value_of(edit(SHARED, "set", path, value)) == wanted


def test_aliases_outlive_the_node_that_had_their_anchor(edit):
    assert value_of(edit(SHARED, "remove", "a"))["modules"] == value_of(SHARED)["modules"][1:]


TEXTS = ["", " a", "a ", "007", "1e3", "1_000", "0x1F", "true", "Null", "~", "a: b", "a #b", "- a"]
TEXTS += ["*a", "a, b", "a?", "[a]", "it's", '"', "\\", "a\tb", "a\n", "a\n\n", " a\nb", "a\n b"]
TEXTS += [
    "a\n# b",
    "a\r\nb",
    "a\x85b",
    "a\u2028b",
    "\x7f",
    "中文：好",
    "😀",
    "<<",
    "__proto__",
    "2024-01-31",
]


@pytest.mark.parametrize(
    "old", ["k: v  # c\nz: 1", "{k: v}", "k: 'v'", "k: |\n  v\n", "k:", '{"k": 1}']
)
def test_any_text_stays_that_text_as_a_value_and_as_a_key(edit, old):
    for text in TEXTS:
        for value in (text, [text], {"x": text} if text == "<<" else {text: 1}):
            assert value_of(edit(old, "set", ["k"], value)) == value_of(old) | {"k": value}


def test_ids_that_look_like_numbers_keep_their_digits(edit):
    text = "version: 1.10\nmodules:\n  - {id: 007, type: set}\n  - {id: 7, type: set, next: 007}\n"
    assert edit(text, "rename", "007", "a") == text.replace("007", "a")


def test_a_json_file_stays_json(edit):
    text = json.dumps({"modules": [{"id": "a", "type": "set"}]}, indent=2)
    after = edit(edit(text, "add", None, {"id": "b", "type": "set"}), "connect", "a", "b")
    assert [node.get("next") for node in json.loads(after)["modules"]] == ["b", None]


@pytest.mark.parametrize(
    ("written", "parts", "rewritten"),
    [
        ("{{ a.b }} < 0.3", ("a.b", "<", "0.3"), "a.b < 0.3"),
        ("{{ label == 'bad' }}", ("label", "==", "bad"), "label == 'bad'"),
        ("code != '5'", ("code", "!=", "'5'"), None),
        ("score >= limit", ("score", ">=", "{{ limit }}"), None),
        ("'退款' in text", ("text", "contains", "退款"), None),
        ("not urgent", ("urgent", "false", ""), None),
    ],
)
def test_a_simple_condition_is_a_field_an_operator_and_a_value(ask, written, parts, rewritten):
    found = ask("comparisonOf", written)
    assert (found["field"], found["operator"], found["value"]) == parts
    assert ask("conditionOf", found) == (rewritten or written)


@pytest.mark.parametrize("written", ["a > 1 and b", "a | length > 1", "true", "a == none"])
def test_any_other_condition_stays_text(ask, written):
    assert ask("comparisonOf", written) is None


def test_two_edits_are_combined_unless_they_touch(ask):
    assert ask("merged", "a\nb\nc\nd\n", "A\nb\nc\n", "a\nb\nc\n") == "A\nb\nc\n"
    assert ask("merged", "a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\nd\n") == "A\nb\nC\nd\n"
    assert ask("merged", "a\nb\n", "A\nb\n", "x\nb\n") is None
    assert ask("merged", "a\n", "a\nb\n", "a\nc\n") is None
