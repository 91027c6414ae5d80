"""`agentsandbox run`."""

from collections.abc import Mapping, Sequence

import click

from agentsandbox.cli.console import Console
from agentsandbox.cli.following import follow
from agentsandbox.cli.given import refuse_to_replace, split_pairs
from agentsandbox.cli.hints import Hints
from agentsandbox.cli.options import date_order_option, encoding_option, moving_options
from agentsandbox.cli.places import chosen_server
from agentsandbox.cli.starting import Asked, in_store, on_server
from agentsandbox.cli.text import as_argument, quoted
from agentsandbox.errors import OtherRun, Unfinished
from agentsandbox.values.numerals import DateOrder


@click.command("run", context_settings={"allow_extra_args": True})
@click.argument("file")
@click.option("--set", "pairs", metavar="KEY=VALUE", multiple=True, help="One input; repeatable.")
@click.option("--input", "input_file", metavar="FILE", help="Inputs as YAML or JSON; - for stdin.")
@click.option("--id", "run_id", metavar="RUN", help="Name the run. Used again, it goes on with it.")
@click.option("--new", is_flag=True, help="Start afresh, though the same run was interrupted.")
@click.option(
    "--each", metavar="ROWS", help="Once per row of a CSV, TSV, JSON, JSONL or xlsx file."
)
@click.option("--key", metavar="COLUMN", help="With --each: a column that must not repeat.")
@click.option("--limit", metavar="N", type=int, help="With --each: do only this many more rows.")
@click.option("--out", metavar="FILE", help="With --each: write the rows as CSV, JSONL or xlsx.")
@encoding_option
@date_order_option
@moving_options
@click.pass_obj
def command(
    console: Console,
    file: str,
    pairs: Sequence[str],
    input_file: str | None,
    run_id: str | None,
    new: bool,
    each: str | None,
    key: str | None,
    limit: int | None,
    out: str | None,
    encoding: str | None,
    date_order: DateOrder | None,
    wait: bool,
    store: str | None,
) -> int:
    """Run a pipeline, once or for each row of a table.

    With a server, FILE is the name of a pipeline that it has, or a file with the same text.

    \b
    agentsandbox run pipeline.yaml --set text="I cannot log in"
    agentsandbox run pipeline.yaml --each rows.csv --out results.csv
    """
    reading = {"--encoding": encoding, "--date-order": date_order}
    of_batch = {"--key": key, "--limit": limit, "--out": out, **reading}
    _refuse_misuse(run_id, new, each, of_batch)
    refuse_to_replace(out, file, input_file)
    texts, codec = split_pairs(pairs), encoding or "utf-8"
    asked = Asked(
        file, input_file, texts, run_id, new, each, key, limit, out, codec, date_order, wait
    )
    server = chosen_server(store)
    runs, begin = on_server(server, asked) if server else in_store(store, asked)
    kept = [("--input", input_file), ("--each", each), ("--key", key), ("--out", out)]
    kept += [*reading.items(), *(("--set", pair) for pair in pairs)]
    words = [word for name, value in kept if value is not None for word in (name, value)]
    start = ["run", as_argument(file), *words]
    hints = Hints(store, runs.store.durable, start, server and runs.store.url)
    try:
        return follow(console, runs, begin, hints, wait)
    except OtherRun as error:
        error.add_note(hints.on_run("resume", error.run_id))
        if "different definition" in str(error):
            moved = ("--pipeline", as_argument(file))
            error.add_note("To move it to this definition instead (if it has failed, with retry):")
            error.add_note(hints.on_run("resume", error.run_id, *moved))
        raise
    except Unfinished as error:
        error.add_note(f"To go on with it:\n{hints.on_run('resume', error.run_id)}")
        afresh = hints.again("--new", *([] if limit is None else ["--limit", str(limit)]))
        error.add_note(f"To start afresh all the same:\n{afresh}")
        raise


def _refuse_misuse(
    run_id: str | None, new: bool, each: str | None, of_batch: Mapping[str, object]
) -> None:
    if stray := click.get_current_context().args:
        advice = "Put quotes around a value that has spaces; give a table with --each."
        if "=" in stray[0]:
            advice = f"To give an input, write: --set {quoted(stray[0])}"
        raise click.UsageError(f'"{stray[0]}" was not expected. {advice}')
    if new and run_id is not None:
        raise click.UsageError("--new and --id do not go together. An unused id starts a new run.")
    if each == "-":
        raise click.UsageError("--each needs a file; it cannot read standard input.")
    for option, value in of_batch.items():
        if each is None and value is not None:
            advice = " To save one run's result, add: > FILE" if option == "--out" else ""
            raise click.UsageError(f"{option} goes only with --each ROWS.{advice}")
