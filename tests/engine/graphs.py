"""Random pipelines, and what each of their steps does, from a seed."""

from dataclasses import dataclass, field
from itertools import count
from random import Random

from tests.engine.driver import fail, node, router

REDUCERS = {"log": "append", "total": "sum", "seen": "merge", "best": "max"}
CONTEXT = {"log": ["first"], "a": "initial", "tree": {"kept": 0}}


@dataclass(eq=False)
class Block:
    """A node of an acyclic graph. A loop is one block, whose last inner block is its router."""

    id: str
    kind: str
    inside: list["Block"] = field(default_factory=list)
    next: list["Block"] = field(default_factory=list)
    handler: "Block | None" = None
    settings: dict = field(default_factory=dict)
    position: float = 0
    habits: tuple[str, ...] = ()
    head: "Block | None" = None

    @property
    def entry(self):
        return self.inside[0].id if self.kind == "loop" else self.id

    @property
    def exit(self):
        return self.inside[-1].id if self.kind == "loop" else self.id


class Script:
    """What the step at a path does. It depends on nothing else, so a model can follow it too."""

    def __init__(self, seed, path, habits, targets=(), head=None):
        random = Random(f"{seed} {path}")
        self.fails = "fails" in habits and random.random() < 0.4
        self.flaky = random.random() < 0.1
        self.routes = [name for name in targets if random.random() < 0.6]
        if head and int(path.rpartition("#")[2]) < 3 and random.random() < 0.6:
            self.routes = [head, *self.routes[:1]]
        own = path.rpartition("/")[2].partition("#")[0].partition("[")[0]
        number = random.randrange(1000)
        fields = {"a": path, "b": path, "log": [path], "total": number, "best": number}
        fields |= {"seen": {own: path, "last": path}, own: path}
        fields["equal"] = dict(random.sample([("x", 1), ("y", 2)], 2))
        if "private" in habits:
            del fields["a"], fields["b"], fields["equal"]
        self.result = {key: value for key, value in fields.items() if random.random() < 0.3}
        self.result = random.choice([self.result] * 6 + [None, path])
        edits = [("append", "log", path), ("put", "tree", own, path), ("pop", "tree", own)]
        if "private" not in habits:
            edits += [("assign", "s", path), ("delete", "s")]
        if "top" in habits and "private" not in habits:
            edits += [("put", "u", random.choice("xy"), path), ("assign", "u", {"x": path})]
        chosen = "edits" in habits and random.random() < 0.3
        self.edit = random.choice(edits) if chosen else None
        if "crowded" in habits:
            value, name = random.choice([0, 0, 1]), random.choice("xy")
            self.result = random.choice([None, {"a": value}, {"s": value}, {"u": {name: value}}])
            edits = [("assign", "s", value), ("assign", "u", {name: value}), ("delete", "s")]
            edits += [("put", "tree", name, value), ("assign", "tree", {"x": 0})]
            self.edit = None if self.result or "edits" not in habits else random.choice(edits)

    def perform(self, call):
        if call.step.node.routes:
            return self.routes
        match self.edit:
            case "append", key, value:
                call.edit(key, lambda items: items.append(value))
            case "put", key, name, value if call.get(key) is not None:
                call.edit(key, lambda held: held.update({name: value}))
            case "pop", key, name:
                call.edit(key, lambda held: held.pop(name, None))
            case "assign", key, value:
                call[key] = value
            case "delete", key:
                del call[key]
        if self.flaky and not call.step.retries:
            raise RuntimeError("flaky")
        return fail(call) if self.fails else self.result


class Structured:
    """A random nest of acyclic graphs, loops and groups, whose shape is known without analysis."""

    def __init__(self, seed, races=False):
        self.seed, self.random, self.races = seed, Random(seed), races
        self.names, self.by_id = (f"n{number}" for number in count()), {}
        self.blocks = self.graph(self.random.randint(2, 9), 0 if races else 3, {"top"})
        self.modules = self.flat(self.blocks)

    def script(self, name, path):
        block = self.by_id[name]
        targets = [target.entry for target in block.next]
        return Script(self.seed, path, block.habits, targets, block.head and block.head.id)

    def behave(self, call):
        return self.script(call.id, call.path).perform(call)

    def graph(self, size, depth, habits, first_depth=None):
        depths = [depth if first_depth is None else first_depth] + [depth] * (size - 1)
        blocks = [self.block(room, habits) for room in depths]
        density = self.random.choice([0.25, 0.5, 0.8])
        for place, block in enumerate(blocks):
            later = blocks[place + 1 :]
            block.next += [target for target in later if self.random.random() < density]
            if block.settings.get("on_error") == "goto":
                block.handler = self.random.choice(later) if later else None
                block.settings["on_error"] = {"goto": block.handler.entry} if later else "skip"
            if block.kind == "router" and not block.next:
                block.kind = "work"
            edges = sum(block in earlier.next for earlier in blocks[:place])
            if self.races and edges > 1 and self.random.random() < 0.6:
                block.settings["join"] = self.random.choice([1, 1, 2])
                block.settings["cancel_rest"] = self.random.random() < 0.5
        return blocks

    def block(self, depth, habits):
        random = self.random
        kind = random.choice(["work"] * 6 + ["router"] + ["loop", "group"] * (depth > 0))
        block = Block(next(self.names), kind, position=random.random())
        self.by_id[block.id] = block
        habits = set(habits)
        if kind == "loop":
            block.inside = self.loop_body(block, depth - 1, habits | {"looped"})
            return block
        if kind != "router" and random.random() < 0.3:
            policies = ["continue", "continue", "skip", "abort"] + ["goto"] * (not self.races)
            block.settings["on_error"] = random.choice(policies)
            habits |= {"fails", "private"} if "looped" in habits else {"fails"}
        if random.random() < 0.06:
            block.settings["when"] = False
        if kind != "router" and random.random() < 0.2:
            block.settings["for_each"] = list(range(10, 10 + random.randint(0, 3)))
            if self.races:
                block.settings |= first_results(random)
        elif kind == "work":
            habits.add("edits")
        if kind != "router" and random.random() < 0.15:
            block.settings["output_to_context"] = f"results.{block.id}"
        if kind == "group":
            block.inside = self.graph(random.randint(1, 4), depth - 1, habits - {"top"})
        block.habits = tuple(habits)
        return block

    def loop_body(self, loop, depth, habits):
        head, *rest = body = self.graph(self.random.randint(1, 4), depth, habits, first_depth=0)
        closing = Block(next(self.names), "router", next=loop.next, position=2, head=head)
        self.by_id[closing.id], head.position = closing, -1
        head.next += [block for block in rest if not any(block in other.next for other in body)]
        for block in body:
            if not block.next:
                block.next.append(closing)
        return [*body, closing]

    def flat(self, blocks):
        modules = []
        for block in sorted(blocks, key=lambda block: block.position):
            targets = [target.entry for target in [block.head, *block.next] if target]
            if block.kind == "loop":
                modules += self.flat(block.inside)
            elif block.kind == "router":
                modules.append(router(block.id, *targets, **block.settings))
            else:
                nested = {"modules": self.flat(block.inside)} if block.inside else {}
                modules.append(node(block.id, *targets, **nested, **block.settings))
        return modules


class Crowded(Structured):
    """A flat graph whose steps write few values to few keys, so that they often meet."""

    def graph(self, size, depth, habits):
        return super().graph(size, 0, habits | {"crowded"})


class Chained(Structured):
    """Many diamonds in a row. As races, they leave more gaps in a view than other shapes do."""

    def graph(self, size, depth, habits):
        blocks = [Block(next(self.names), "work", position=place) for place in range(40)]
        for first, left, right, join in zip(*(blocks[at::3] for at in range(4)), strict=False):
            first.next, left.next, right.next = [left, right], [join], [join]
            # The last few are plain, so that parallel writes meet behind the gaps.
            join.settings = {"join": 1} if self.races and join.position < 32 else {}
        for block in blocks:
            block.habits = ("edits", "private") if self.random.random() < 0.7 else ()
            if self.random.random() < 0.5:
                block.settings["output_to_context"] = f"results.{block.id}"
            self.by_id[block.id] = block
        return blocks


class Hasty(Structured):
    """A nest in which nodes end their graph early, and go on after their first items."""

    def block(self, depth, habits):
        block = super().block(depth, habits)
        if block.kind in ("work", "group"):
            block.settings |= early_exits(self.random.random(), block.settings, followed=True)
        return block


def first_results(random):
    chosen = {"first": random.randint(1, 2), "finish_rest": random.random() < 0.5}
    return chosen if random.random() < 0.7 else {}


def early_exits(seed, settings, followed):
    """`end`, `first` and `finish_rest` for a node, at random."""
    random, exits = Random(seed), {}
    if random.random() < 0.12:
        exits |= {"end": True, "when": settings.get("when", True)} if followed else {"end": True}
    if "for_each" in settings:
        exits |= first_results(random)
    if "end" in exits:
        exits.pop("finish_rest", None)
    return exits


class Tangled:
    """Any edges and any settings. It may not compile, and no model says what it should give."""

    def __init__(self, seed, races=False):
        self.seed, self.random, self.races = seed, Random(seed), races
        self.modules = self.graph("n", 2)

    def behave(self, call):
        random = Random(f"{self.seed} {call.id}")
        habits = [habit for habit in ("edits", "top", "private") if random.random() < 0.6]
        if call.step.batch and "edits" in habits:
            habits.remove("edits")
        if random.random() < (0.6 if call.step.node.spec.on_error else 0.05):
            habits.append("fails")
        script = Script(self.seed, call.path, habits, call.step.node.routes)
        script.routes = script.routes[: 1 + (random.random() < 0.3)]
        return script.perform(call)

    def graph(self, prefix, depth):
        random = self.random
        names = [f"{prefix}{number}" for number in range(random.randint(1, 3 + 3 * depth))]
        modules, edges = [], dict.fromkeys(names, 0)
        for place, name in enumerate(names):
            settings = {}
            if self.races and edges[name] > 1 and random.random() < 0.6:
                settings |= {"join": random.choice([1, 1, 2]), "cancel_rest": random.random() < 0.5}
            if place and random.random() < 0.25:
                targets = random.sample(names, min(len(names), random.randint(1, 3)))
                modules.append(router(name, *targets, **settings))
            else:
                targets = [later for later in names[place + 1 :] if random.random() < 0.4]
                settings |= self.options(name, names, depth)
                if self.races:
                    settings |= early_exits(f"{self.seed} {name}", settings, bool(targets))
                modules.append(node(name, *targets, **settings))
            for target in targets:
                edges[target] += 1
        return modules

    def options(self, name, names, depth):
        random = self.random
        options = [
            {"on_error": random.choice(["continue", "skip", {"goto": random.choice(names)}])},
            {"for_each": list(range(random.randint(0, 4))), "max_failures": random.randint(2, 3)},
            {"output_to_context": random.choice(["log", "seen.x", f"tree.{name}", "u.x.y"])},
            random.choice([{"when": False}, {"retry": 1}, {"retry": 0}]),
        ]
        chosen = {k: v for option in options if random.random() < 0.2 for k, v in option.items()}
        if depth and random.random() < 0.15:
            chosen["modules"] = self.graph(f"{name}_", depth - 1)
            if random.random() < 0.3:
                chosen["output"] = random.choice(["{{ log }}", "{{ a }}", {"b": name}])
        return chosen
