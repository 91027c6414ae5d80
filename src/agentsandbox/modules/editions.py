"""One text of a Python file, which goes on using the helpers that it was loaded with."""

import builtins
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, resolve_name, spec_from_file_location
from types import FrameType, ModuleType
from typing import Any

from agentsandbox.modules.imports import importing
from agentsandbox.modules.registry import ModuleRegistry
from agentsandbox.modules.sources import Source, lineage


class Edition:
    """It lives for as long as any of its functions or classes does."""

    def __init__(self, name: str, source: Source) -> None:
        self.name, self.source = name, source
        self.uses: dict[str, Edition] = {}
        self.module: ModuleType | None = None
        self.current = True
        """Whether it is what its name means to the rest of the process."""
        self.borrowed = False
        """Whether the application had imported the file by itself."""
        self.spec = self._spec()
        """It also stands for the edition where that must not be kept alive."""
        self._ready = False
        # Now, so that a mistake shows even in a helper that only a function imports.
        self._code = compile(source.text, source.path, "exec", dont_inherit=True)

    def borrow(self, module: ModuleType) -> None:
        self.module, self.borrowed, self._ready = module, True, True
        self.spec = module.__spec__ or self.spec

    def family(self) -> dict[str, "Edition"]:
        """Itself and its helpers, at any depth."""
        found, pending = {self.name: self}, [self]
        for each in pending:
            pending += [it for name, it in each.uses.items() if name not in found]
            found |= each.uses
        return found

    def is_running_at(self, frame: FrameType | None) -> bool:
        """Whether the innermost file that is being run there is this one."""
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        return frame is not None and frame.f_code is self._code

    def load(self) -> ModuleType:
        """Runs it, the first time."""
        if not self._ready:
            with importing:
                if self.module is None:
                    self._run()
        assert self.module
        return self.module

    def _run(self) -> None:
        package, _, leaf = self.name.rpartition(".")
        parent = self.uses[package].load() if package in self.uses else None
        if self.module:
            # Its package has imported it.
            return
        self.module = module = module_from_spec(self.spec)
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._import}
        if self.current:
            sys.modules[self.name] = module
        try:
            with ModuleRegistry.on_behalf_of(self):
                exec(self._code, vars(module))
        except BaseException:
            self.module = None
            if self.current:
                sys.modules.pop(self.name, None)
            raise
        self._ready = True
        if parent:
            setattr(parent, leaf, module)

    def _spec(self) -> ModuleSpec:
        path, folder = self.source.path, self.source.package_folder
        spec = spec_from_file_location(self.name, path) or ModuleSpec(self.name, None)
        spec.submodule_search_locations = [str(folder)] if folder else None
        return spec

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """Its `import` statement. One inside a function may run long after the helper's edit."""
        assert self.module
        full = resolve_name("." * level + name, self.module.__package__) if level else name
        if full not in self.uses:
            return builtins.__import__(name, globals, locals, fromlist or (), level)
        modules = [self.uses[each].load() for each in lineage(full)]
        for item in fromlist or ():
            if (inner := self.uses.get(f"{full}.{item}")) and not hasattr(modules[-1], item):
                inner.load()
        return modules[-1 if fromlist else 0]
