"""Whenever the checks give an error, the run really fails."""

import os
from random import Random

import pytest

from agentsandbox import Orchestrator
from agentsandbox.checks import Analysis
from agentsandbox.definition import load
from agentsandbox.errors import InputError, PipelineError, RunFailed
from agentsandbox.runtime.library import Library
from tests.engine.graphs import early_exits

SEEDS = int(os.environ.get("AGENTSANDBOX_TEST_SEEDS", "400"))
KEYS = ["score", "label", "total", "name", "lines"]
VALUES = [1, 1, 2.5, "7", "word", [1], [], {"name": "Ana"}, None, True]
WRITERS = ["score", "person", "order", "count", "literal", "nothing", "broken", "declared"]
UNTYPED = ["untyped", "undeclared", "computed"]
READERS = ["needs_score", "needs_name", "needs_lines", "may_use_total", "takes_text"]


class Maker:
    """Makes pipelines with few reads, so that one wrong error is not hidden by a right one."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.pick, self.ids = self.random.choice, []
        self.reads = self.pick([0.1, 0.2, 0.3])

    def chance(self, share):
        return self.random.random() < share

    def values(self, share):
        return {key: self.pick(VALUES) for key in KEYS if self.chance(share)}

    def expression(self):
        name = f"{self.pick(self.ids)}_output" if self.chance(0.15) else self.pick(KEYS)
        forms = ["{}", "{}", "{} > 0", "{} == 'a'", "{}.name", "{} + 1", "{} | default(0)"]
        return self.pick(forms).format(name)

    def condition(self):
        if self.chance(self.reads):
            return self.expression()
        return self.pick(["yes", "not yes", "laps | default(0) < 2"])

    def pipeline(self, depth=0):
        made = {"context": self.values(0.15) | {"yes": True}, "modules": self.graph(depth)}
        made["reducers"] = {"laps": "sum"}
        if self.chance(0.2):
            made["reducers"][self.pick(KEYS)] = self.pick(["append", "sum", "merge", "max"])
        if self.chance(0.1):
            made["output"] = {"label": f"{{{{ {self.expression()} }}}}"}
        return made | {"max_passes": 5, "defaults": {"retry": 0}}

    def graph(self, depth):
        size = self.random.randint(1, 3 if depth else 7)
        ids = [f"n{len(self.ids) + number}" for number in range(size)]
        self.ids += ids
        nodes = [self.node(ids, position, depth) for position in range(size)]
        for node in nodes:
            if sum(node["id"] in other["next"] for other in nodes) > 1 and self.chance(0.25):
                node |= {"join": "any", "cancel_rest": self.chance(0.5)}
            if node.get("type") not in ("router", "picks"):
                node |= early_exits(repr(node), node, bool(node["next"]))
        return nodes

    def node(self, ids, position, depth):
        later = ids[position + 1 :]
        node = {"id": ids[position], "next": [name for name in later[:3] if self.chance(0.5)]}
        if len(ids) > 1 and self.chance(0.25):
            node |= self.router(ids, later)
        else:
            node |= self.work(depth)
            if self.chance(0.12):
                read = self.chance(self.reads)
                node["for_each"] = self.pick(KEYS) if read else self.pick([[], [1], ["a", "b"]])
                node["as"] = self.pick(["item", *KEYS])
        if self.chance(0.2):
            node["output_to_context"] = self.pick([*KEYS, "label.name"])
        if self.chance(0.12):
            node["when"] = self.condition()
        if self.chance(0.15) or node.get("type") == "broken":
            node["on_error"] = self.pick(["continue", "skip", {"goto": self.pick(later or ids)}])
        return node

    def router(self, ids, later):
        def target():
            return self.pick(later if later and self.chance(0.7) else ids)

        if self.chance(0.2):
            routes = [target()]
            config = {"choice": self.pick([*routes, ""])}
            return {"type": "picks", "routes": routes, "config": config, "next": []}
        rules = [{"condition": self.condition(), "target": target()} for _ in range(2)]
        config = {"rules": rules[: self.pick([1, 2])], "match": self.pick(["first", "all"])}
        if later and self.chance(0.6):
            config["default"] = self.pick(later)
        return {"type": "router", "config": config, "next": []}

    def work(self, depth):
        if self.chance(self.reads):
            if self.chance(0.5):
                return {"type": self.pick(READERS)}
            return {"type": "set", "config": {self.pick(KEYS): f"{{{{ {self.expression()} }}}}"}}
        if depth < 2 and self.chance(0.12):
            output = {"output": self.values(0.3)} if self.chance(0.2) else {}
            return {"modules": self.graph(depth + 1), **output}
        if depth < 2 and self.chance(0.08):
            allow = [*WRITERS, *UNTYPED, *READERS, "set", "router", "picks", "pipeline"]
            config = {"definition": self.pipeline(depth + 1), "allow": allow}
            passed = {"input": self.values(0.3)} if self.chance(0.5) else {}
            return {"type": "pipeline", "config": config, **passed}
        if self.chance(0.4):
            return {"type": "set", "config": self.values(0.3) | {"laps": 1}}
        return {"type": self.pick(UNTYPED if self.chance(0.12) else WRITERS)}


async def test_a_pipeline_with_an_error_fails_when_it_is_run(monkeypatch):
    refused = []
    for seed in range(SEEDS):
        maker = Maker(seed)
        pipeline, given = maker.pipeline(), maker.values(0.25)
        try:
            analysis = Analysis(Library.compile(load(pipeline)))
        except PipelineError:
            continue
        try:
            analysis.raise_errors()
            analysis.check_run(given)
        except (PipelineError, InputError) as error:
            refused.append((seed, pipeline, given, error))
    assert len(refused) > SEEDS // 10

    monkeypatch.setattr(Analysis, "raise_errors", lambda self: None)
    monkeypatch.setattr(Analysis, "check_run", lambda self, given: ())
    wrong = []
    for seed, pipeline, given, error in refused:
        try:
            await Orchestrator(pipeline, "memory://").run(given)
        except RunFailed:
            continue
        wrong.append(f"seed {seed}: {error}\n{given} {pipeline}")
    if wrong:
        shortest = "\n\n".join(sorted(wrong, key=len)[:5])
        pytest.fail(f"{len(wrong)} of {len(refused)} succeeded:\n{shortest}", pytrace=False)
