"""`sql_executor`: one transaction on SQLite, PostgreSQL or MySQL."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field, SecretStr

from agentsandbox.errors import ConfigError, Problem
from agentsandbox.modules.base import ModuleConfig
from agentsandbox.modules.builtin.extras import lacking_extra, loaded
from agentsandbox.modules.registry import module
from agentsandbox.modules.step import Step
from agentsandbox.templates import Template

_DRIVERS = {"postgres": "psycopg", "mysql": "pymysql", "mariadb": "pymysql"}


class SqlConfig(ModuleConfig):
    reserved = ("url",)

    query: Template
    """One or more statements. Each `{{ value }}` is bound as a parameter, and is never SQL."""
    url: SecretStr | None = None
    """`sqlite:///file.db`, `postgresql://…` or `mysql://…`. By default `DATABASE_URL`."""
    params: dict[str, Any] | list[dict[str, Any]] = Field(default_factory=dict)
    """Values for each `:name` in the query. With a list, it runs once for each entry."""
    max_rows: int = Field(default=10_000, ge=1, lt=2**31 - 1)
    """A result with more rows fails the step; it is never cut short."""
    idempotent: bool = False
    """Whether a write is safe to repeat when it is not known to have been committed."""

    @classmethod
    def lacking(cls, written: Mapping[str, Any], env: Mapping[str, str]) -> Iterator[Problem]:
        url = written.get("url")
        if url is None and not (url := env.get("DATABASE_URL")):
            remedy = 'Give it a "url", or set DATABASE_URL in the environment or in .env.'
            yield Problem("it has no database.", remedy)
        drivers = [name for scheme, name in _DRIVERS.items() if str(url).startswith(scheme)]
        yield from lacking_extra("`sql_executor`", "sql", *drivers)


@module("sql_executor", merge=False)
async def sql_executor(config: SqlConfig, step: Step) -> Any:
    """Run SQL in one transaction, and give its rows as dicts, or a write's `row_count`."""
    # A `url` that renders as nothing must not fall back on another database.
    if "url" in config.model_fields_set and not config.url:
        raise ConfigError('"url" is empty. To use DATABASE_URL, leave "url" out.')
    text = config.url.get_secret_value() if config.url else step.secrets.get("DATABASE_URL", "")
    name = hashlib.sha256(f"{step.folder}\0{text}".encode()).hexdigest()
    step.resource(f"sql_executor needs {name}", lambda: _require(text))
    for library in ("agentsandbox.modules.builtin.sql.transaction", *_libraries(text)):
        await loaded(library, "`sql_executor`", "sql")

    from agentsandbox.modules.builtin.sql.database import open_database, parse_url
    from agentsandbox.modules.builtin.sql.execution import Query
    from agentsandbox.modules.builtin.sql.transaction import Transaction

    url = parse_url(text, step.folder)
    database = step.resource(f"sql_executor {name}", lambda: open_database(url))
    query = Query.of(config.query, config.params, database.dialect, config.max_rows)
    barrier = None if config.idempotent else step.point_of_no_return
    return await Transaction(database, query, barrier).run()


def _libraries(url: str) -> tuple[str, ...]:
    """What SQLAlchemy would import on the event loop, as it makes the engine."""
    for scheme, driver in _DRIVERS.items():
        if url.startswith(scheme):
            return driver, f"sqlalchemy.dialects.{'postgresql' if driver == 'psycopg' else 'mysql'}"
    return ("sqlalchemy.dialects.sqlite",)


def _require(url: str) -> None:
    """Before the run, a `url` that is a template did not show which driver it needs."""
    for problem in SqlConfig.lacking({"url": url or None}, {}):
        raise ConfigError(f"{problem.cause} {problem.remedy}".rstrip())
