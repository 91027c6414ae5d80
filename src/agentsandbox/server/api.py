"""Puts the routes together. `python -m agentsandbox.server.api` prints the OpenAPI document."""

import json
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import Lifespan

from agentsandbox.server.faults import answer_to
from agentsandbox.server.pages import page_routes
from agentsandbox.server.routes import (
    access,
    commands,
    events,
    fleet,
    moves,
    pipelines,
    questions,
    rows,
    runs,
    starts,
    steps,
)

_ROUTES = (access, pipelines, starts, runs, steps, rows, moves, questions, events, fleet, commands)


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema:
            return self.openapi_schema
        document = super().openapi()
        components = document["components"]
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for name, schema in components["schemas"].items():
            # A field with a default is always in an answer, which generated types should know.
            if "properties" in schema and not name.endswith(("Request", "Result")):
                schema["required"] = list(schema["properties"])
        return document


def build_api(lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    api = _Api(
        title="AgentSandbox",
        version=version("agentsandbox"),
        # FastAPI's own pages load scripts from another host, and its document needs no token.
        openapi_url=None,
        lifespan=lifespan,
        exception_handlers={HTTPException: _refuse},
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
    )
    for module in _ROUTES:
        api.include_router(module.router, prefix="/api")
    api.include_router(fleet.outside)
    api.router.routes += page_routes()
    return api


async def _refuse(request: Request, error: Exception) -> Response:
    return answer_to(error)


if __name__ == "__main__":
    print(json.dumps(build_api().openapi(), indent=1))
