"""Writes docs/reference/ from the product's own schemas and help texts.

    python scripts/reference.py [FOLDER]

To change a description, edit the docstring or the help text that it comes from.
"""

import inspect
import json
import re
import sys
from collections import Counter
from pathlib import Path

import click

from agentsandbox.cli.app import app
from agentsandbox.definition import json_schema, model
from agentsandbox.runtime.inspection.catalogue import available, describe
from agentsandbox.server.api import build_api

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
NOTICE = "<!-- Written by scripts/reference.py. Edit the source, then: make reference -->"

GUIDES = {
    "agents.md": ["agent"],
    "files.md#modules": ["read_file", "write_file"],
    "http.md": ["http", "data_fetcher"],
    "llm.md": ["llm"],
    "mcp.md": ["mcp_tool"],
    "remote.md": ["remote"],
    "review.md": ["human", "wait", "sleep"],
    "runs.md#nesting": ["pipeline"],
    "runs.md#routing": ["router"],
    "sandbox.md": ["python", "shell"],
    "sentiment.md": ["sentiment_analysis"],
    "services.md": ["notification", "ticket_creator"],
    "sql.md": ["sql_executor"],
}
EXTENDS = {"agent": "llm", "shell": "python"}
"""Types that take most of the keys of another, which are then listed only there."""
SHARED_FROM = 4
"""An option that this many commands have is described once."""


def cell(text):
    return " ".join(text.split()).replace("|", r"\|")


def table(head, rows):
    lines = [f"| {' | '.join(map(cell, row))} |" for row in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def codes(names):
    return ", ".join(f"`{name}`" for name in names)


def literal(value):
    """Nothing for an empty default, which the description explains if it matters."""
    if isinstance(value, dict):
        value = {key: inner for key, inner in value.items() if inner is not None}
    if value is None or value in ("", (), [], {}):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def mapping_form(schema):
    """The mapping among the forms that a key may take."""
    if "properties" in schema:
        return schema
    return next(filter(None, map(mapping_form, schema.get("anyOf", []))), None)


def key_table(spec, schema, without=()):
    rows = []
    for key, (name, _) in model.keys_of(spec).items():
        if key in without:
            continue
        if key in schema.get("required", ()):
            default = "required"
        elif not issubclass(spec, model.Spec):
            default = literal(getattr(spec, name, None))
        elif (field := spec.model_fields[name]).default_factory or key == "name":
            default = ""
        else:
            default = literal(field.default)
        rows.append([f"`{key}`", schema["properties"][key]["description"], default])
    return table(["Key", "Meaning", "Default"], rows)


def keys():
    top = json_schema()
    node = top["$defs"]["node"]
    yield "# Pipeline keys"
    yield "[The pipeline file](../pipeline-file.md) gives the syntax, the types and the durations."
    yield "A default that is a duration is in seconds."
    yield "## Top level"
    yield key_table(model.PipelineSpec, top)
    yield "## A node"
    yield key_table(model.NodeSpec, node, without=model.keys_of(model.Settings))
    yield "## Settings"
    yield "On a node or under `defaults`. See also [their defaults](../pipeline-file.md#settings)."
    rows = [
        [f"`{key}`", node["properties"][key]["description"]]
        for key in model.keys_of(model.Settings)
    ]
    yield table(["Key", "Meaning"], rows)
    yield "## An input"
    declaration = mapping_form(top["properties"]["inputs"]["additionalProperties"])
    yield key_table(model.InputSpec, declaration)
    for spec, schema in ((model.NodeSpec, node), (model.PipelineSpec, top)):
        for key, (_, form) in model.keys_of(spec).items():
            if form.nested and key != "defaults":
                yield f"## `{key}`"
                yield inspect.getdoc(form.nested).partition("\n\n")[0]
                yield key_table(form.nested, mapping_form(schema["properties"][key]))


def built_ins():
    entries = {module.name: describe(module) for module in available(None) if module.builtin}
    guides = {name: page for page, names in GUIDES.items() for name in names}
    yield "# Built-in modules"
    yield "The keys under each type's `config`, as `agentsandbox modules --type NAME` prints them."
    yield ", ".join(f"[`{name}`](#{name})" for name in entries)
    for name, entry in entries.items():
        yield f"## `{name}`"
        guide = f" See [the guide](../{guides[name]})." if name in guides else ""
        yield entry.description + guide
        fields = entry.config
        if other := EXTENDS.get(name):
            shared = [field for field in fields if field in entries[other].config]
            fields = [field for field in fields if field not in shared]
            yield f"As for [`{other}`](#{other}): {codes(field.name for field in shared)}."
        rows = [
            [
                f"`{field.name}`",
                field.type,
                field.description,
                "required" if field.required else literal(field.default),
            ]
            for field in fields
        ]
        if rows:
            yield table(["Key", "Type", "Meaning", "Default"], rows)


def leaves(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from leaves(command, f"{name} ")
        else:
            yield prefix + name, command


def option_rows(command):
    context = click.Context(command)
    for option in command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            default = None if option.is_flag else option.to_info_dict()["default"]
            shown = "required" if option.required else literal(default)
            yield f"`{record[0]}`", option.help or "", shown


def commands():
    found = dict(leaves(app))
    options = {name: list(option_rows(command)) for name, command in found.items()}
    counts = Counter(row for rows in options.values() for row in rows)
    shared = [row for row, count in counts.items() if count >= SHARED_FROM]
    head = ["Option", "Meaning", "Default"]
    yield "# Commands"
    yield "What `--help` prints. [The command line](../cli.md) covers output and exit codes."
    yield ", ".join(f"[`{name}`](#{name.replace(' ', '-')})" for name in found)
    for name, command in found.items():
        arguments = command.collect_usage_pieces(click.Context(command))
        words, _, examples = inspect.cleandoc(command.help).partition("\b")
        usage = " ".join(["agentsandbox", name, *arguments])
        yield f"## `{name}`"
        yield words.strip()
        yield f"```text\n{usage}{examples}\n```"
        if own := [row for row in options[name] if row not in shared]:
            yield table(head, own)
        if others := [re.search(r"--[\w-]+", row[0])[0] for row in options[name] if row in shared]:
            yield f"[Shared options](#shared-options): {codes(others)}."
    yield "## Shared options"
    yield table(head, shared)


def route_row(method, path, operation, schemas):
    given = [it["name"] for it in operation.get("parameters", []) if it["in"] != "path"]
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    schema = body.get("schema", {})
    reference = schema.get("anyOf", [schema])[0].get("$ref", "")
    fields = schemas.get(reference.rpartition("/")[2], {}).get("properties", {})
    words = f"**{operation['summary']}.** {operation.get('description', '')}"
    role = operation.get("x-role") or "none"
    return [f"`{method.upper()} {path}`", role, words, codes(given), codes(fields)]


def routes():
    document = build_api().openapi()
    schemas, by_tag = document["components"]["schemas"], {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            row = route_row(method, path, operation, schemas)
            by_tag.setdefault(operation["tags"][0], []).append(row)
    yield "# HTTP routes"
    yield (
        "[The server](../server.md) covers tokens, events and errors. "
        "`GET /api/openapi.json` has the type of\nevery parameter and reply. "
        "The role is the least that a route needs."
    )
    for tag, rows in by_tag.items():
        yield f"## {tag.capitalize()}"
        yield table(["Route", "Role", "Does", "Query and headers", "JSON body"], rows)


PAGES = {"keys.md": keys, "built-ins.md": built_ins, "commands.md": commands, "routes.md": routes}


def main(folder=FOLDER):
    for name, page in PAGES.items():
        text = "\n\n".join([NOTICE, *page()]) + "\n"
        Path(folder, name).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
