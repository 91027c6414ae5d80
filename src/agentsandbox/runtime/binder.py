"""Binds each node to its module, with its templates compiled and its config checked."""

import marshal
from collections.abc import Callable, Collection, Mapping
from typing import Any

from agentsandbox.definition import Definition, NodeSpec, SharedLimit, Where
from agentsandbox.engine.graph import MODULE, PIPELINE, ROUTER, SET, Node
from agentsandbox.errors import Problem, TemplateError
from agentsandbox.modules.builtin.control import compile_rules
from agentsandbox.modules.signatures import ENGINE_KEYS, Signature
from agentsandbox.runtime.bindings import Binding, GuardedBinding, Origin
from agentsandbox.runtime.configs import check_config, compile_config, verbatim_keys
from agentsandbox.runtime.rendering import OUTSIDE, Render, renderer
from agentsandbox.runtime.secret_fields import remember_in, remembering, secret_fields
from agentsandbox.templates import Compiled, compile_condition, compile_expression, compile_value


class Binder:
    new_binding = Binding

    def __init__(self, definition: Definition, allow: frozenset[str] | None) -> None:
        self.definition, self.allow = definition, allow
        self.problems: list[Problem] = []
        grants = definition.provenance and definition.provenance.grants
        self._granted = grants.env if grants else None
        if grants and self.new_binding is Binding:
            self.new_binding = GuardedBinding
        spec = definition.spec
        self._declared = frozenset([*spec.context, *spec.inputs])
        self._shared: dict[tuple[str | None, bytes], Binding] = {}

    def bind_root(self, node: Node) -> None:
        node.binding = Binding(self.definition.folder, self.allow)
        if self.definition.spec.has_output:
            output = self.definition.spec.output
            node.binding.output = self._compile(node, ("output",), compile_value, output)

    def bind(self, node: Node, signature: Signature | None) -> None:
        """Nodes that differ only in their place in the graph share a binding."""
        spec = node.spec
        settings = _settings(spec) if node.kind is MODULE or node.kind is SET else None
        if settings is None or node.policy.shared or node.policy.run_in == "worker":
            self._bind_anew(node, signature)
        elif shared := self._shared.get((spec.type, settings)):
            node.binding = shared
        else:
            problems = len(self.problems)
            self._bind_anew(node, signature)
            if len(self.problems) == problems:
                self._shared[spec.type, settings] = node.binding

    def _bind_anew(self, node: Node, signature: Signature | None) -> None:
        spec = node.spec
        node.binding = binding = self.new_binding(self.definition.folder, self.allow, signature)
        if spec.when is not None:
            binding.when = self._compile(node, ("when",), compile_condition, spec.when)
        if spec.has_input:
            binding.input = self._compile(node, ("input",), compile_value, spec.input)
        elif spec.input_from_context:
            binding.input_path = tuple(spec.input_from_context.split("."))
            binding.reads.append(binding.input_path[0])
        if spec.for_each is not None:
            binding.items = self._compile(node, ("for_each",), compile_expression, spec.for_each)
        if spec.has_output:
            binding.output = self._compile(node, ("output",), compile_value, spec.output)
        if signature:
            binding.run_in = node.policy.run_in or ("inline" if signature.is_async else "thread")
            binding.merge = signature.module.merge
            binding.reads += [p.name for p in signature.parameters if p.name not in spec.config]
            self._configure(node, binding, signature)
            binding.varies = bool(binding.templates)
            if binding.run_in == "worker":
                from agentsandbox.runtime.remote import bind_remote

                bind_remote(node, self.definition, self._declared)
        if node.policy.cache or node.policy.at_most_once:
            self._check_repetition(node, binding)
        if node.policy.shared:
            binding.shared = tuple(self._shared_limit(node, it) for it in node.policy.shared)

    def _shared_limit(self, node: Node, limit: SharedLimit) -> tuple[str, Render | None]:
        places = (node.where[:depth] for depth in range(2, len(node.where) + 1, 2))
        ids = [self.definition.document.at((*place, "id")) for place in places]
        name = limit.name or "/".join([self.definition.spec.name, *ids])
        if limit.key is None:
            return name, None
        return name, self._compile(node, (limit.setting, "key"), compile_value, limit.key)

    def report(self, node: Node, where: Where, cause: str, remedy: str = "") -> None:
        place = f'node "{node.name_in(self.definition)}"' if node.id else "the pipeline"
        cause = cause[:1].lower() + cause[1:]
        problem = self.definition.problem((*node.where, *where), f"{place}: {cause}", remedy)
        self.problems.append(problem)

    def _check_repetition(self, node: Node, binding: Binding) -> None:
        key, signature = "cache" if node.policy.cache else "at_most_once", binding.signature
        if node.kind is not MODULE or not signature:
            if node.kind is not MODULE:
                remedy = "Put it on the nodes that do the work."
                self.report(node, (key,), f'"{key}" is only for a node that runs a module.', remedy)
        elif node.policy.at_most_once and node.spec.retry and node.spec.retry.times:
            self.report(node, ("retry",), '"at_most_once" allows no "retry".', "Keep one of them.")
        elif node.policy.cache and signature.is_class and signature.reads is None:
            remedy = 'List the keys that it reads from self.context: reads = ["text"], or [].'
            self.report(node, (key,), 'with "cache", its class must declare `reads`.', remedy)
        elif node.policy.cache:
            from agentsandbox.modules.digests import code_digest

            binding.code = code_digest(signature.module)

    def _configure(self, node: Node, binding: Binding, signature: Signature) -> None:
        config, verbatim = node.spec.config, verbatim_keys(node.spec.type)
        if node.kind is PIPELINE:
            binding.provenance = self.definition.provenance
        if node.is_agent:
            verbatim |= {"tools", "each_turn"}
        elif node.kind is PIPELINE:
            verbatim |= {"allow"} if _is_computed(config) else {"allow", "definition"}
        try:
            binding.config, templates = compile_config(config, signature, verbatim, binding.folder)
        except TemplateError as error:
            return self.report(node, ("config", *error.where), error.cause, error.remedy)
        secret = secret_fields(signature)
        for key in (secret.keys() & config.keys()) - templates.keys():
            remember_in(secret[key], binding.config[key])
        supplied = self.supplied(node)
        findings = list(check_config(binding.config, [*templates, *supplied], signature))
        if self.allow is not None and signature.model:
            remedy = "Leave it out, or allow a module of your own that sets it."
            reserved = [key for key in (*config, *supplied) if key in signature.model.reserved]
            findings += [
                ((k,), f'a computed pipeline may not set "{k}".', remedy) for k in reserved
            ]
        for where, cause, remedy in findings:
            self.report(node, ("config", *where), f"in its config, {cause}", remedy)
        if node.is_agent:
            # The steps inside it render its templates.
            binding.agent = Origin(self.definition, node)
            return None
        for key, compiled in templates.items():
            render = self._renderer(node, ("config", key), compiled)
            if key in secret:
                render = remembering(render, secret[key], config[key], binding.folder)
            binding.templates[key] = render
        if node.kind is ROUTER and not findings:
            binding.choose = compile_rules(
                config,
                lambda position, source: self._compile(
                    node, ("config", "rules", position, "condition"), compile_condition, source
                ),
            )
        elif node.kind is PIPELINE and not _is_computed(config):
            self._compile_modules(node, binding)
        elif signature.is_class and node.kind is MODULE:
            written = self.definition.document.at((*node.where, "config")) or {}
            binding.config |= {key: written[key] for key in ENGINE_KEYS if key in written}
        return None

    def supplied(self, node: Node) -> Collection[str]:
        """The keys of its config that are not written, but will be there."""
        return ()

    def _compile_modules(self, node: Node, binding: Binding) -> None:
        """In a definition written out in the file, the templates are the nested pipeline's own.

        The exception is one that stands for its whole list of `modules`.
        """
        written = node.spec.config.get("definition")
        if isinstance(written, Mapping) and isinstance(written.get("modules"), str):
            where = ("config", "definition", "modules")
            render = self._compile(node, where, compile_value, written["modules"])
            binding.templates["definition"] = lambda viewer: {**written, "modules": render(viewer)}

    def _compile(
        self, node: Node, where: Where, compile: Callable[[Any], Compiled], source: Any
    ) -> Render:
        try:
            compiled = compile(source)
        except TemplateError as error:
            self.report(node, (*where, *error.where), error.cause, error.remedy)
            compiled = compile_value(None)
        return self._renderer(node, where, compiled)

    def _renderer(self, node: Node, where: Where, compiled: Compiled) -> Render:
        trusted = self.allow is None
        if not trusted and (names := sorted(OUTSIDE & compiled.names - self._declared)):
            remedy = "Read it in the pipeline that nests this one, or in a module."
            self.report(node, where, f'a computed pipeline may not read "{names[0]}".', remedy)
        node.binding.reads += sorted(compiled.names.difference(node.binding.reads))
        folder = self.definition.folder if trusted else None
        return renderer(compiled, folder, self._declared, self._granted)


def _settings(spec: NodeSpec) -> bytes | None:
    """All that an ordinary node's binding is made from. Unlike `==`, it tells 1 from true."""
    if not spec.is_ordinary:
        return None
    try:
        # Version 2 is the last whose output does not depend on which objects are shared.
        return marshal.dumps((spec.config, spec.has_input, spec.input, spec.when), 2)
    except ValueError:
        return None


def _is_computed(config: Mapping[str, Any]) -> bool:
    written = config.get("definition")
    return isinstance(written, str) and written.lstrip().startswith(("{{", "{%"))
