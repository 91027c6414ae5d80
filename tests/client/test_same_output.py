"""Each command prints and exits with --server as it does without."""

import csv
import json
import re
from pathlib import Path

import pytest

CHANGING = re.compile(r"[\d.]+ m?s\b|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|q-[0-9a-f]{12}|\d{10}\.\d+")
PROGRESS = re.compile(r"^(loading|\d+ steps? done|\d+ of \d+ rows?).*\n", re.MULTILINE)


@pytest.fixture
def both(cli, remote, server):
    def steady(result):
        texts = (result.stdout, PROGRESS.sub("", result.stderr))
        texts = (text.replace(f" --server {server.url}", "") for text in texts)
        texts = (text.replace(", revision 1:", ":") for text in texts)
        return result.exit_code, *(CHANGING.sub("~", text) for text in texts)

    def compare(*words, code=0, **options):
        here, there = cli(*words, **options), remote(*words, **options)
        assert steady(there) == steady(here)
        assert there.exit_code == code, there.stderr
        for line in there.stderr.splitlines():
            assert not line.startswith("  agentsandbox") or f"--server {server.url}" in line
        return there

    return compare


def rows(*numbers):
    Path("rows.csv").write_text("\n".join(["id,n", *(f"k{n},{n}" for n in numbers)]))
    return "--each", "rows.csv"


def test_a_run_with_its_logs(both):
    done = both("run", "double.yaml", "--set", "n=2", "--set", "code=007", "--id", "a/b ü")
    assert json.loads(done.stdout) == {"n": 2, "code": "007", "doubled": 4, "more": 6}
    assert "[d] doubling 2" in done.stderr
    assert "doubling" not in both("run", "double.yaml", "--id", "a/b ü", "--json").stderr
    both("run", "double.yaml", "--set", "n=2", "--set", "code=007", "--id", "a/b ü", "-q")
    both("run", "double.yaml", "--set", "n=3", "--id", "a/b ü", "--json", code=2)
    both("resume", "a/b ü")


def test_inputs_are_typed_and_checked_alike(both):
    typed = ("--set", "x=5", "--set", "y=007", "--input", "-")
    done = both("run", "open.yaml", *typed, "--id", "typed", input="{z: '5', x: 1}")
    assert json.loads(done.stdout) == {"z": "5", "x": 5, "y": "007", "b": 1}
    both("run", "double.yaml", "--set", "n=two", "--json", code=2)
    both("run", "double.yaml", "--set", "m=2", code=2)
    both("run", "double.yaml", code=2)


def test_a_failure_is_shown_retried_and_forked(both, server):
    both("run", "double.yaml", "--set", "n=-1", "--id", "bad", code=1)
    both("show", "bad")
    both("show", "bad", "--failed", "--step", "d")
    both("resume", "bad", "--json", code=1)
    for folder in (server.folder, Path()):
        (folder / "mended-1").touch()
    assert both("retry", "bad").stderr.count("doubling") == 1
    forked = both("fork", "bad", "--from", "e", "--set", "n=10", "--id", "forked", "--json")
    assert json.loads(forked.stdout)["context"]["more"] == 8
    both("fork", "bad", "--from", "nowhere", code=2)
    both("cancel", "bad", "--json", code=1)


def test_what_only_looks_is_the_same_as_on_the_servers_store(cli, remote, server):
    remote("run", "double", *rows(1, -2, -3), "--key", "id", "--id", "looked")
    for words in (
        ["runs"],
        ["runs", "--status", "failed", "--limit", "1", "--name", "double"],
        ["show", "looked"],
        ["show", "looked", "--key", "k-2", "--step", "d"],
        ["show", "looked", "--limit", "0"],
        ["profile", "looked"],
        ["profile", "--pipeline", "double"],
        ["prune", "--older-than", "0", "--dry-run"],
    ):
        for form in ([], ["--json"]):
            here, there = cli(*words, *form, "--store", server.store), remote(*words, *form)
            assert (there.exit_code, there.stdout) == (0, here.stdout), there.stderr
    assert remote("profile", "--pipeline", "doubl").exit_code == 2
    assert remote("show", "absent").exit_code == remote("inbox", "absent").exit_code == 2


def test_modules(cli, remote):
    for words in (["--type", "twice"], ["--type", "router", "--json"]):
        assert remote("modules", *words).stdout == cli("modules", "double.yaml", *words).stdout
    assert "Twice the number." in remote("modules").stdout
    assert 'Did you mean "twice"?' in remote("modules", "--type", "twise").stderr


@pytest.mark.parametrize("out", ["out.csv", "out.jsonl"])
def test_a_batch_is_uploaded_and_its_rows_downloaded(cli, remote, both, out):
    words = ("run", "double.yaml", *rows(1, -5, -6), "--key", "id", "--set", "code=007")
    done = both(*words, "--out", out, "--id", out, "-q", code=1)
    assert done.stdout == f"3 rows: 1 succeeded, 2 failed. Written to {out}\n"
    downloaded = Path(out).read_bytes()
    Path(out).unlink()
    cli("resume", out, "--out", out)
    assert downloaded == Path(out).read_bytes()
    both("resume", out, "--out", out, "--json", code=1)
    both("resume", out, "--out", "rows.csv", code=2)


def test_a_limit_does_only_that_many_more(both):
    words = ("run", "double.yaml", *rows(1, 2, 3, 4), "--id", "some", "--limit", "1")
    assert both(*words).stdout == "4 rows: 1 succeeded, 3 pending.\n"
    assert both(*words).stdout == "4 rows: 2 succeeded, 2 pending.\n"
    assert both("resume", "some", "-q").stdout == "4 rows: 4 succeeded.\n"


def test_a_bad_table_is_named_as_it_was_typed(both):
    assert "rows.csv:3" in both("run", "double.yaml", *rows(1, "x"), code=2).stderr
    both("run", "double.yaml", "--each", "absent.csv", code=2)
    both("run", "double.yaml", *rows(1), "--out", "rows.csv", code=2)


def test_a_question(cli, remote, both):
    both("run", "asks.yaml", "--id", "asked", code=3)
    both("inbox", "asked")
    both("inbox", "asked", "--json")
    ends = []
    for place in (cli, remote):
        [question] = json.loads(place("inbox", "asked", "--json").stdout)
        assert place("answer", question["id"], "so=perhaps").exit_code == 2
        ends.append(place("answer", question["id"], "so=是", "day=2030-01-02", "--json"))
        assert place("answer", question["id"], "so=no").exit_code == 2
    assert (ends[1].exit_code, ends[1].stdout) == (0, ends[0].stdout)
    both("answer", "asked", code=2)


def test_a_sheet_can_be_sent_twice(remote):
    assert remote("run", "asks", *rows(1, 2, 3), "--id", "sheet").exit_code == 3
    remote("inbox", "sheet", "--out", "review.csv")
    with Path("review.csv").open(encoding="utf-8-sig") as file:
        found = list(csv.DictReader(file))
    with Path("review.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, found[0])
        writer.writeheader()
        writer.writerows([*(it | {"so": "y", "day": "2030-01-02"} for it in found[:2]), found[2]])
    assert "2 answers not yet sent" in remote("inbox", "sheet", "--out", "review.csv").stderr

    sent = remote("answer", "--from", "review.csv")
    assert (sent.exit_code, sent.stdout) == (3, "3 rows: 2 succeeded, 1 waiting.\n"), sent.stderr
    again = remote("answer", "--from", "review.csv")
    assert again.stderr.count("was already answered by") == 2
    assert "Recorded 0 answers; skipped 2 rows no longer open; left 1 blank" in again.stderr


def test_signals_and_cancels(both):
    both("run", "paid.yaml", "--id", "paid", code=3)
    assert json.loads(both("signal", "paid", "paid", "sum=5").stdout)["sum"] == 5
    both("signal", "paid", "paid", code=2)
    both("run", "paid.yaml", "--id", "unpaid", "--json", code=3)
    both("cancel", "unpaid", "--json")
    both("resume", "unpaid", code=1)


def test_it_stays_for_a_short_sleep_and_not_for_a_long_one(both, remote):
    both("run", "naps.yaml", "--set", "s=1.2", "--id", "nap")
    long = remote("run", "naps", "--set", "s=3600")
    assert long.exit_code == 3
    assert "The server goes on with it then" in long.stderr


def test_prune(remote):
    remote("run", "open", "--id", "pruned")
    assert "No run finished" in remote("prune").stderr
    assert "Deleted" in remote("prune", "--older-than", "0", "--name", "open").stderr
    assert remote("runs", "--name", "open", "--json").stdout == "[]\n"


def test_prune_conversations(remote):
    assert remote("run", "chats").exit_code == 0
    words = ("prune", "--name", "chats", "--conversation", "c1", "--json")
    pruned = remote(*words)
    assert pruned.exit_code == 0, pruned.stderr
    assert [each["pipeline"] for each in json.loads(pruned.stdout)] == ["chats"]
    assert remote(*words).stdout == "[]\n"


def test_a_budget_stops_a_run_until_it_is_raised(remote):
    stopped = remote("run", "frugal", "--id", "frugal", "--json")
    assert (stopped.exit_code, json.loads(stopped.stdout)["over_budget"]) == (1, True)
    assert "agentsandbox resume frugal --budget tokens=" in stopped.stderr
    assert json.loads(remote("runs", "--name", "frugal", "--json").stdout)[0]["over_budget"]
    assert remote("resume", "frugal", "--budget", "tokens=none").exit_code == 0


def test_lists_go_past_a_page(remote, monkeypatch):
    monkeypatch.setattr("agentsandbox.client.stored_runs._PAGE", 2)
    remote("run", "asks", *rows(1, 2, 3, 4, 5), "--id", "paged")
    assert len(json.loads(remote("inbox", "paged", "--json").stdout)) == 5
    for number in range(3):
        remote("run", "open", "--id", f"paged-{number}")
    listed = json.loads(remote("runs", "--limit", "3", "--json").stdout)
    assert [each["run_id"] for each in listed] == ["paged-2", "paged-1", "paged-0"]


def test_the_order_of_dates_reaches_the_server(both):
    Path("rows.csv").write_text("due\n02.01.2026\n")
    words = ("run", "due.yaml", "--each", "rows.csv", "--id", "due")
    assert "--date-order" in both(*words, code=2).stderr
    both(*words, "--date-order", "mdy", "--out", "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text())["in"] == 2
