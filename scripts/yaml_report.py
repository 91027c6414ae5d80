"""Check how YAML scalars are typed, against the core schema cases in DATA_FOLDER/yaml.

The cases are schema-core.json of Tina Müller's yaml-test-schema. Each is read as the value of a
key, as an item of a list and, if it is not empty, inside brackets. It is then written as a
pipeline's context and read again. Exits with 1 if any case fails.
"""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any

from agentsandbox import Pipeline, PipelineError
from agentsandbox.definition import parse_document

NATIVE = {
    "true()": True,
    "false()": False,
    "null()": None,
    "inf()": math.inf,
    "inf-neg()": -math.inf,
    "nan()": math.nan,
}


def expected(kind: str, loaded: str) -> Any:
    convert = {"str": str, "int": int, "float": float}.get(kind)
    return convert(loaded) if convert else NATIVE[loaded]


def readings(text: str) -> dict[str, Any]:
    pipeline = Pipeline.from_yaml(f"context:\n  k: {text}\nmodules: [{{id: a, type: logger}}]\n")
    found = {
        "as a value": parse_document(f"k: {text}\n", "case")["k"],
        "as an item": parse_document(f"- {text}\n", "case")[0],
        "once written": parse_document(pipeline.to_yaml(), "case")["context"]["k"],
    }
    if text:
        found["in brackets"] = parse_document(f"[{text} ]\n", "case")[0]
    return found


def faults(text: str, wanted: Any) -> list[str]:
    try:
        found = readings(text)
    except PipelineError as error:
        return [f"refused: {error}"]
    # By repr, which tells 1 from 1.0 and from true, and finds NaN equal to itself.
    return [f"{how} it is {it!r}" for how, it in found.items() if repr(it) != repr(wanted)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path)
    file = parser.parse_args().data_folder / "yaml" / "schema-core.json"
    passed: dict[str, list[bool]] = {"untagged": [], "tagged": []}
    for text, (kind, loaded, _) in json.loads(file.read_text(encoding="utf-8")).items():
        wanted = expected(kind, loaded)
        wrong = faults(text.replace("#empty", "").strip(), wanted)
        passed["tagged" if text.startswith("!") else "untagged"].append(not wrong)
        if wrong:
            print(f"{text} should be {wanted!r}, but {'; '.join(wrong)}")
    for group, results in passed.items():
        print(f"{group}: {sum(results)} of {len(results)} pass")
    return 0 if all(map(all, passed.values())) else 1


if __name__ == "__main__":
    sys.exit(main())
