"""Secrets that are not set, and secrets that are typed into the file. None is ever shown."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from agentsandbox.checks.survey import Variable
from agentsandbox.definition import Definition, Where
from agentsandbox.engine.graph import Node, Plan
from agentsandbox.errors import Problem
from agentsandbox.modules.base import ModuleConfig
from agentsandbox.modules.environment import Variables
from agentsandbox.observe.redaction import MASK
from agentsandbox.runtime.library import Library
from agentsandbox.runtime.secret_fields import is_bare_address, remember_in, secret_fields
from agentsandbox.runtime.stored_secrets import literals_of

_SHORTEST_TOKEN = 20
_KEY = (
    r"(?<![\w-])(?:gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{40}|glpat-[\w-]{20}|xox[abprs]-\d[\w-]{20}"
    r"|sk-(?:ant|proj)-[\w-]{30}|sk-[A-Za-z0-9]{32}|[sr]k_live_\w{20}|AKIA[A-Z0-9]{16}\b"
    r"|AIza[\w-]{35}|hf_[A-Za-z0-9]{34})|hooks\.slack\.com/services/T\w+/B\w+/\w{20}"
)
_TOKEN = _KEY + r"|-----BEGIN [A-Z ]*PRIVATE KEY-----|\w://[^\s/:@{}]*:[^\s/@{}]+@\w"
_BEARER = r"(?i:(authorization\W+(?:bearer|basic|token) )[\w.~+/=-]{8,})"
# Compiling the pattern takes a millisecond, which most pipelines can be spared.
_HINTS = (
    "gh",
    "github_pat",
    "glpat",
    "xox",
    "sk-",
    "k_live",
    "AKIA",
    "AIza",
    "hf_",
    "slack",
    "KEY",
    "@",
)
_REMEDY = 'Write "{{ secrets.NAME }}", and set NAME in the environment or in a ".env" file.'


def unset(variables: Iterable[Variable]) -> Iterator[tuple[Problem, bool]]:
    """Each with whether it is certain to fail the run."""
    for site, where, holder, name in variables:
        if name not in Variables(site.region.definition.folder, secret=False):
            cause = f"reads {holder}.{name}, which is not set."
            remedy = f'Set {name} in the environment, or in a ".env" file beside the pipeline.'
            # A worker has an environment of its own.
            here = site.node.policy.run_in != "worker"
            yield site.problem(where, cause, remedy), site.certain and here


def demanding_nodes(library: Library) -> Iterator[tuple[Definition, Node]]:
    """Those whose module asks for something of the machine; see `ModuleConfig.lacking`."""
    for program in (library.main, *library.nested.values()):
        for node in program.plan.nodes:
            model = node.binding.signature and node.binding.signature.model
            asks = model and model.lacking.__qualname__ != ModuleConfig.lacking.__qualname__
            here = asks and node.binding.run_in != "worker"
            if here and node.spec.when is not False and not node.is_agent:
                yield program.plan.definition, node


def lacking(nodes: Iterable[tuple[Definition, Node]]) -> Iterator[tuple[Problem, bool]]:
    """An error even on a branch that is seldom taken, which is the worst place to learn of it."""
    for definition, node in nodes:
        env = Variables(definition.folder, secret=False)
        for found in node.binding.signature.model.lacking(node.spec.config, env):
            cause = f'node "{node.name_in(definition)}": {found.cause}'
            yield definition.problem((*node.where, "config"), cause, found.remedy), True


def typed_in(plan: Plan) -> Iterator[Problem]:
    definition = plan.definition
    for where in _tokens(definition.spec.context, ("context",)):
        yield definition.problem(where, '"context" holds what looks like a secret.', _REMEDY)
    for node in plan.nodes:
        if node.is_agent or node.spec.type == "agent.offer":
            # Its config is in other nodes too.
            continue
        spec, signature = node.spec, node.binding.signature
        places = _tokens(spec.input, ("input",)) if spec.input else []
        for key, value in spec.config.items():
            annotation = secret_fields(signature).get(key) if signature else None
            typed = remember_in(annotation, literals_of(value)) if annotation else []
            typed = [text for text in typed if text and not is_bare_address(text)]
            places += _tokens(value, ("config", key), typed)
        for where in places:
            name = node.name_in(definition)
            cause = f'node "{name}" has a secret typed into the file, in its {where[0]}.'
            yield definition.problem((*node.where, *where), cause, _REMEDY)


def has_token(text: str) -> bool:
    """Whether any part of it looks like a well-known kind of credential."""
    return bool(re.search(f"{_TOKEN}|{_BEARER}", text))


def without_tokens(text: str) -> str:
    """Masks all that `has_token` finds, and leaves the lines where they are."""
    key = r"(?s)(BEGIN [A-Z ]*PRIVATE KEY-----)(.*?)(?=-----END|\Z)"
    text = re.sub(key, lambda it: it[1] + re.sub(r"[\w+/=]{8,}", MASK, it[2]), text)
    text = re.sub(r"(\w://[^\s/:@{}]*:)[^\s/@{}]+@", rf"\1{MASK}@", text)
    text = re.sub(_BEARER, rf"\1{MASK}", text)
    return re.sub(rf"(?:{_KEY})[\w-]*", MASK, text)


def _tokens(value: Any, where: Where, typed: Collection[str] = ()) -> list[Where]:
    """`typed` are texts that are secret by their field, whatever they look like."""
    if isinstance(value, str):
        if value in typed or _is_credential(where[-1], value):
            return [where]
        likely = len(value) >= _SHORTEST_TOKEN and any(hint in value for hint in _HINTS)
        return [where] if likely and re.search(_TOKEN, value) else []
    if not isinstance(value, dict | list):
        return []
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return [place for key, item in pairs for place in _tokens(item, (*where, key), typed)]


def _is_credential(key: object, text: str) -> bool:
    named = isinstance(key, str) and key.lower() == "authorization"
    return named and bool(re.fullmatch(r"(?i)(bearer|basic|token) [\w.~+/=-]{8,}", text))
