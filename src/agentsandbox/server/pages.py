"""The web page's files, which are open: all that it shows comes from the API."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

FOLDER = Path(__file__).parent / "page"
NO_PAGE = (
    "The web page is not in this installation, which was built without a working npm. Install "
    "Node.js 20.19 or newer. Then run: pip install --force-reinstall --no-deps --no-cache-dir "
    "SOURCE, where SOURCE is the AgentSandbox folder or git+URL. A wheel must be built again."
)

_HEADERS = {
    # Code editors add their styles as they run. No style can reach another host.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; font-src 'self'; connect-src 'self'; worker-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def has_page() -> bool:
    return (FOLDER / "index.html").is_file()


def page_routes() -> list[Route]:
    """Not a mount at the root, which would answer for a wrong method under `/api` too."""
    files = StaticFiles(directory=FOLDER, check_dir=False)

    async def page(request: Request) -> Response:
        if request.path_params or has_page():
            name = files.get_path(request.scope) if request.path_params else "index.html"
            response = await files.get_response(name, request.scope)
        else:
            response = PlainTextResponse(f"The API is under /api.\n{NO_PAGE}\n")
        response.headers.update(_HEADERS)
        return response

    return [Route(path, page) for path in ("/", "/{name}", "/assets/{name:path}")]
