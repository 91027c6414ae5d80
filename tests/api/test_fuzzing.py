"""Requests that schemathesis makes from the OpenAPI document, against real runs."""

import asyncio
import os
import sys
from pathlib import Path

from tests.api.serving import TOKEN

EXAMPLES = os.environ.get("FUZZ_EXAMPLES", "4")
SEED = os.environ.get("FUZZ_SEED", "1")
PHASES = os.environ.get("FUZZ_PHASES", "fuzzing")
CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance"

# Without names that exist, nearly every request would end at a 404.
SETTINGS = """
[dictionaries]
names = {{ values = ["triage", "looping", "odd", "signalled", "hooked"] }}
runs = {{ values = {runs} }}
steps = {{ values = ["score", "route", "review", "add#2", "each[0]", "rows[0]", "rows[1]/score"] }}
questions = {{ values = {questions} }}

[parameters]
"path.name" = {{ dictionary = "names", probability = 0.9 }}
"path.run_id" = {{ dictionary = "runs", probability = 0.9 }}
"path.question_id" = {{ dictionary = "questions", probability = 0.9 }}
"query.path" = {{ dictionary = "steps", probability = 0.9 }}
"query.step" = {{ dictionary = "steps", probability = 0.9 }}
"body.step" = {{ dictionary = "steps", probability = 0.9 }}
"""


async def test_schemathesis_finds_no_server_error(api):
    runs = [await api.run("triage", text=text) for text in ("ok", "bad", "a long one")]
    runs += [await api.run(name) for name in ("looping", "odd", "signalled")]
    rows = "text\nok\nbad\na long one\n"
    runs.append((await api.post("pipelines/triage/batches?wait=30", content=rows)).json())
    questions = [it["id"] for it in (await api.ok("questions"))["items"]]
    settings = SETTINGS.format(runs=[it["run_id"] for it in runs], questions=questions)
    Path("schemathesis.toml").write_text(settings)
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{api.root}/api/openapi.json"),
        *("--url", api.root, "--header", f"Authorization: Bearer {TOKEN}", "--checks", CHECKS),
        *("--phases", PHASES, "--max-examples", EXAMPLES, "--seed", SEED),
        # Streams do not end, and a deletion would leave the other routes nothing to work on.
        *("--exclude-tag", "events", "--exclude-operation-id", "delete_pipeline"),
        stdout=asyncio.subprocess.PIPE,
    )
    output = (await process.communicate())[0].decode()
    assert process.returncode == 0, output
    print(output)
