"""Fuzz the parsers, one at a time. Each must give a value or its own kind of error, and soon.

Needs `pip install atheris`, and so Linux or macOS. An input that breaks that rule is saved in the
folder, once for each place that raises, and the exit code is 1. The corpus is kept there too.
"""

import argparse
import gc
import math
import os
import re
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType
from uuid import UUID

import atheris

from agentsandbox import AgentSandboxError, Template, templates, values
from agentsandbox.definition import conversion, dates, forms, loading, reading, scalars, shape
from agentsandbox.definition.input_types import CLASSES, parse_type
from agentsandbox.engine import events
from agentsandbox.modules.builtin.sandbox.script import to_script
from agentsandbox.modules.builtin.sql import tokens
from agentsandbox.runtime import records
from agentsandbox.tables import read_table
from agentsandbox.templates.filters import FILTERS

CONTEXT = {"n": 3, "x": 0.5, "s": "a b", "xs": [1, 2, 3], "d": {"k": [{"a": 1}]}, "z": None}
CONTEXT |= {"t": datetime(2024, 1, 31, tzinfo=UTC), "m": Decimal("1.5"), "b": b"\xff"}


def template(data: bytes) -> None:
    text = data.decode(errors="replace")
    for compiler in templates.compile_value, templates.compile_template:
        with suppress(AgentSandboxError):
            compiler(text).render(CONTEXT.__getitem__)
    with suppress(AgentSandboxError):
        assert type(templates.compile_condition(text).render(CONTEXT.__getitem__)) is bool


_ATOMS = [*CONTEXT, "0", "-1", "2", "1e308", "1e999", "(10 ** 30)", "''", "'%s'", "'k'", "'nan'"]
_ATOMS += ["[]", "{}", "true", "missing", "d.k", "[z, 1]", "'{0}'"]
_SHAPES = [f"(@ {mark} @)" for mark in ("+", "-", "*", "/", "//", "%", "**", "~", "<", "==", "in")]
_SHAPES += ["(-@)", "@[@]", "@[@:@:@]", "[@, @]", "(@, @)", "{@: @} ", "(@ if @ else @)"]
_SHAPES += ["range(@, @)", "@.split(@)", "@.get(@)", "@.strftime(@)", "(@ is divisibleby(@))"]
_SHAPES += [f"(@ | {name}({given}))" for name in FILTERS for given in ("", "@", "@, @")]


def expression(data: bytes) -> None:
    """Few random texts get past the parser, so here the bytes choose among valid forms."""
    choices = iter(data)

    def grow(room: int) -> str:
        choice = 256 * next(choices, 0) + next(choices, 0)
        if not room or choice % 2 == 0:
            return _ATOMS[choice // 2 % len(_ATOMS)]
        return re.sub("@", lambda _: grow(room - 1), _SHAPES[choice // 2 % len(_SHAPES)])

    source = grow(3)
    try:
        with suppress(AgentSandboxError):
            templates.compile_value(f"{{{{ {source} }}}}.").render(CONTEXT.__getitem__)
    except Exception as error:
        error.args += (source,)
        raise


def duration(data: bytes) -> None:
    text = data.decode(errors="replace")
    for value in text, scalars.plain_value(text):
        with suppress(forms.Mistake):
            assert 0 <= forms.DURATION.read(value) < math.inf
        with suppress(forms.Mistake):
            assert forms.TIMEOUT.read(value) > 0
        with suppress(forms.Mistake):
            rate = forms.rate(dict).read(value)
            assert 0 < rate["period"] / rate["count"] < math.inf


def yaml(data: bytes) -> None:
    with suppress(AgentSandboxError):
        document = reading.parse(data.decode(errors="replace"), "fuzz.yaml", shape.holds_names)
        loading.define(document, None, None)


def cell(data: bytes) -> None:
    text = data.decode(errors="replace")
    for kind in *CLASSES, "list[date]", "dict[str, decimal]":
        with suppress(forms.Mistake):
            values.snapshot(conversion.convert(parse_type(kind), text, True))
    assert dates.moments(text) == dates.moments(text, "dmy") | dates.moments(text, "mdy")


def table(data: bytes) -> None:
    with TemporaryDirectory() as folder:
        (file := Path(folder, "rows")).write_bytes(data)
        for format, expect in ("csv", []), ("csv", ["id"]), ("json", []), ("jsonl", ["id"]):
            with suppress(AgentSandboxError):
                found = read_table(file, expect=expect, format=format)
                assert all(row.keys() <= set(found.columns) for _, row in found)


def codec(data: bytes) -> None:
    try:
        value = values.snapshot(values.decode(data))
    except AgentSandboxError:
        return
    stored = values.encode(value)
    assert values.encode(values.decode(stored)) == stored


def record(data: bytes) -> None:
    with suppress(AgentSandboxError):
        list(records.unpack_events(data, strict=False))
    with suppress(AgentSandboxError):
        records.unpack_header(data, "fuzz")
    with suppress(AgentSandboxError):
        records.unpack_revision(data)


def sql(data: bytes) -> None:
    parts = tuple(data.decode(errors="replace").split("@"))
    for dialect in "sqlite", "postgresql", "mysql":
        with suppress(AgentSandboxError):
            bound = [at for each in tokens.split(parts, dialect) for at in each.positions]
            assert bound == sorted(set(bound) & set(range(len(parts) - 1)))


def shell(data: bytes) -> None:
    parts = tuple(data.decode(errors="replace").split("@"))
    with suppress(AgentSandboxError):
        script, _ = to_script(Template(parts, (7,) * (len(parts) - 1)))
        assert "\0" not in script


def _texts(*texts: str) -> list[bytes]:
    return [text.encode() for text in texts]


def _templates() -> list[bytes]:
    calls = [f"{{{{ {name} | {each}(n) }}}}" for each in FILTERS for name in ("s", "xs", "m")]
    return _texts(
        *calls,
        '{{ n }} > 0.7 and "{{ s }}" in ["a", "b"] or not z is none',
        "{% for k, v in d.items() if v %}{{ loop.index }}{{ v[0].a ~ xs[1:] }}{% endfor %}",
        "{% set y = n ** 2 // 3 % 2 %}{% if y %}{{ '%5d' % y }}{% else %}{{ t.year }}{% endif %}",
        "{{ {'a': (1, b)} if s.split(' ') else range(n) | map('string') | join(',') }}{# c #}",
    )


_VALUES = [{1: (2, {3})}, 2**70, "\ud800", Decimal("1.5"), UUID(int=1), Path("a"), timedelta(1)]
_VALUES += [date(2024, 1, 31), CONTEXT, events.Started("a", 1.0), frozenset({b""})]
_EVENTS = [events.Started("a", 1.0), events.Succeeded("a", 1.0, {"k": 1}, ["n"], False)]
_PIPELINE = """\
inputs: {a: int, b: {type: "list[str]", default: []}}
defaults: &d {retry: {times: 2, delay: 1s, on: [X]}, timeout: 1h30m}
context: {big: 0x1F, f: !!float 1, t: 'a', n: ~, day: 2024-01-31}
modules:
  - {<<: *d, id: 1, type: set, next: [b], rate_limit: 5/10s, on_error: {goto: b}}
  - id: b
    for_each: {{ xs }}
    modules: [{id: r, type: router, config: {rules: [{condition: a, target: r}]}}]
"""
TARGETS: dict[Callable[[bytes], None], Callable[[], list[bytes]]] = {
    template: _templates,
    expression: lambda: [(2 * n + 1).to_bytes(2) + b"\0\4\0\6" for n in range(len(_SHAPES))],
    duration: lambda: _texts(
        "1h30m", "500ms", "1.5 d", "none", "100/s", "5/10min", "9" * 400 + "/s"
    ),
    yaml: lambda: _texts(_PIPELINE, '{"modules": [{"id": "a", "type": "b", "join": 2}]}', "? a"),
    cell: lambda: _texts(
        "1.234,5",
        "−１２",
        "1e999",
        "yes",
        "2024-01-31T09:05+01:00",
        "2.1.2024 9:05",
        "{a: 1.5}",
        "31st Jan 2024",
        "[2024年1月31日]",
    ),
    table: lambda: _texts(
        'Report\n\nID;n;"t"\n;(kg);\na;1,5;"x\n""y"\nb;2;\nc;3;z\nTotal;6,5;\n',
        "sep=,\nid, , n\n1, 2, 3\nid, , n\nSubtotal,,3\n",
        '[{"id": 1},\n {"ID": [2.5, null]}]',
        '{"id": 1}\n\n{"Id": "a", "b": {}}\n',
    ),
    codec: lambda: list(map(values.encode, _VALUES)),
    record: lambda: [
        records.pack_events(_EVENTS),
        records.pack_header(records.Header("f", {"": {}}, b"", None, True)),
        records.pack_revision(records.Revision([["a", 1.0]])),
        b"E\xc1" + values.encode([{"t": ["NAME", ".", 0]}, values.encode([[0, "t", 1.0]])]),
    ],
    sql: lambda: _texts(
        "select 'a''@', \"b\", $x$ @ $x$, :p -- c\n/* /* d */ */ from t where a = @;",
        "create trigger t begin case when e'\\'' then `x` end; end; # z",
    ),
    shell: lambda: _texts(
        "echo '@' \"a $(cat @) ${x}\" `b` $((@ + 1)) \\@ # @\n",
        "cat <<-'E' | sh -c 'x' @\n\t@ $a\n\tE\n",
    ),
}


_OPTIONS = ["-max_len=600", "-timeout=120", "-report_slow_units=60"]
PARSERS = ("/templates/", "/definition/", "/values/", "/tables/", "records.py", "sealing.py")
PARSERS += ("tokens.py", "script.py")


def instrument() -> None:
    """Only the parsers: doing it to all that they import would take most of the minute."""
    for each in gc.get_objects():
        file = each.__code__.co_filename if type(each) is FunctionType else ""
        if "/agentsandbox/" in file and any(part in file for part in PARSERS):
            atheris.instrument_func(each)


def fuzz(target: Callable[[bytes], None], folder: Path, seconds: float, verbose: bool) -> None:
    corpus = folder / target.__name__
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[target]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    # So that whatever is imported on first use is there to be instrumented.
    target((corpus / "seed-0").read_bytes())
    instrument()
    end, tries = time.process_time() + seconds, count()

    def try_one(data: bytes) -> None:
        # libFuzzer's own limit is by the wall clock, which a busy machine would use up.
        if (tried := next(tries)) % 64 == 0 and time.process_time() > end:
            print(f"{target.__name__}: {tried:,} inputs in {seconds:g} s of CPU", flush=True)
            os._exit(any(folder.glob(f"found-{target.__name__}-*")))
        try:
            target(data)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            name = f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
            if not (saved := folder / f"found-{target.__name__}-{name}").exists():
                saved.write_bytes(data)
                print(f"Found {error!r} for {data!r}", flush=True)

    prefix = f"-artifact_prefix={folder}/found-{target.__name__}-"
    atheris.Setup([sys.argv[0], str(corpus), prefix, f"-verbosity={verbose:d}", *_OPTIONS], try_one)
    atheris.Fuzz()


def main() -> int:
    targets = {target.__name__: target for target in TARGETS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=targets)
    parser.add_argument("--seconds", type=float, default=60, help="of processor time, for each")
    parser.add_argument("--verbose", action="store_true", help="show how coverage grows")
    options = parser.parse_args()
    # libFuzzer can be started only once in a process, and never returns.
    if options.only:
        fuzz(targets[options.only], options.folder, options.seconds, options.verbose)
    ends = [subprocess.call([sys.executable, *sys.argv, "--only", name]) for name in targets]
    return int(any(ends) or any(options.folder.glob("found-*")))


if __name__ == "__main__":
    sys.exit(main())
