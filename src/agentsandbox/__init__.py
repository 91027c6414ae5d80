"""AgentSandbox: a fast, durable orchestrator for agent systems, with no server to start."""

# Its names are in `public`, which loads on first use: the command must be able to handle Ctrl-C
# before anything slow is imported, `typing` included.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentsandbox.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            _load()
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        _load()
        return list(globals())

    def _load() -> None:
        import agentsandbox.public as public

        globals().update({name: getattr(public, name) for name in ("__all__", *public.__all__)})
