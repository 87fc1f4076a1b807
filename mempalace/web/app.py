"""The viewer's routes, and the server that runs them."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from mempalace.core.errors import NotFoundError, PalaceError, describe
from mempalace.palace import Palace
from mempalace.web import rendering
from mempalace.web.forgetting import Forgetting
from mempalace.web.guard import Guard
from mempalace.web.pages import Pages, int_param

HOST = "127.0.0.1"

_PAGES = (
    "project",
    "commands",
    "errors",
    "file",
    "search",
    "session",
    "step",
    "drawer",
    "diary",
    "facts",
    "graph",
    "health",
    "forget",
)
_HTTP_STATUS: dict[type, int] = {NotFoundError: 404, PalaceError: 400}
_ASSETS = {
    "/viewer.css": ("text/css", rendering.STYLES),
    "/viewer.js": ("text/javascript", rendering.SCRIPTS),
    "/icon.svg": ("image/svg+xml", ("icon.svg",)),
}


def create_app(palace: Palace, token: str, launch_code: str = "") -> Guard:
    """Build the viewer's ASGI application: its routes and error page, behind the token guard."""

    def error_page(request: Request, error: Exception) -> Response:
        """Render an exception as a page, with a fitting HTTP status."""
        if isinstance(error, HTTPException):
            status = error.status_code
            text = "There is no such page."
        else:
            status = _HTTP_STATUS.get(type(error), 500)
            text = describe(error)
        return HTMLResponse(_render_page(palace, token, "error", status=status, text=text), status)

    handlers = dict.fromkeys((HTTPException, PalaceError, OSError, Exception), error_page)
    app = Starlette(routes=routes(palace, token), exception_handlers=handlers)
    return Guard(app, token, launch_code)


def routes(palace: Palace, token: str) -> list[Route]:
    """List the viewer's routes: its pages, its static files and its two POST actions."""
    pages = Pages(palace)
    link = rendering.link_builder(token)

    def page_handler(name: str) -> Callable[[Request], Response]:
        """Make the request handler that gathers and renders the viewer's page of this name."""

        def answer(request: Request) -> Response:
            """Gather a page's data from the request's query parameters, and render it as HTML."""
            params = request.query_params
            notice = {"forgot": int_param(params, "forgot"), "warning": params.get("warning")}
            values = getattr(pages, name)(params)
            return HTMLResponse(_render_page(palace, token, name, **notice, **values))

        return answer

    def forget(request: Request) -> Response:
        """Delete what the request names, and redirect to the nearest page that is left."""
        address = Forgetting(palace, request.query_params).carry_out()
        return RedirectResponse(link(address.path, **address.params), 303)

    async def change_rule(request: Request) -> Response:
        """Pin, unpin, edit or retire a rule, and redirect to its project's page."""
        params = request.query_params
        form = QueryParams(await request.body())
        rules = palace.rules
        changes: dict[str, Callable[..., object]] = {
            "pin": rules.pin,
            "unpin": rules.unpin,
            "edit": partial(rules.edit, text=form.get("text", "")),
            "retire": rules.retire,
        }
        if not (change := changes.get(params.get("change", ""))):
            raise PalaceError("A rule can be pinned, unpinned, edited or retired; choose one.")
        await run_in_threadpool(change, params.get("which", ""), wing=params.get("wing"))
        return RedirectResponse(f"{link('/project', wing=params.get('wing'))}#rules", 303)

    return [
        Route("/", page_handler("home")),
        *(Route(f"/{name}", page_handler(name)) for name in _PAGES),
        *(Route(path, _serve_asset) for path in _ASSETS),
        Route("/forget", forget, methods=["POST"]),
        Route("/rule", change_rule, methods=["POST"]),
    ]


def _render_page(palace: Palace, token: str, page: str, /, **values: object) -> str:
    """Render a page's template with `values`, and those that every page needs."""
    common = {"link": rendering.link_builder(token), "token": token, "query": "", "here": page}
    common |= {"forgot": 0, "warning": None} | rendering.command_helpers(palace)
    return rendering.render(f"{page}.html", **common | values)


def _serve_asset(request: Request) -> Response:
    """Answer a request for the style sheet, the script or the icon."""
    media_type, names = _ASSETS[request.url.path]
    return Response(rendering.read_assets(*names), media_type=media_type)


def listen(port: int, or_any: bool) -> socket.socket:
    """Open a listening socket on loopback. With `or_any`, fall back to a free port."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        if or_any:
            return socket.create_server((HOST, 0))
        reason = (error.strerror or "").partition(" (")[0]
        raise PalaceError(
            f"Cannot listen on port {port} ({reason}); choose another, or --port 0 for a free one."
        ) from None


def serve(
    palace: Palace, listener: socket.socket, announce: Callable[[str], None], browse: bool
) -> None:
    """Run the viewer until it is interrupted. With `browse`, open it in a browser.

    `announce` is called with the address, which works from then on.
    """
    token = secrets.token_urlsafe(24)
    launch_code = secrets.token_urlsafe(24) if browse else ""
    address = f"http://{HOST}:{listener.getsockname()[1]}/"
    settings = uvicorn.Config(
        create_app(palace, token, launch_code),
        access_log=False,  # it would hold the token and every query
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    announce(f"{address}?token={token}")
    threading.Thread(target=_load_model, args=[palace], daemon=True).start()
    if browse:
        launch = f"{address}?launch={launch_code}"
        threading.Thread(target=webbrowser.open, args=[launch], daemon=True).start()
    with suppress(KeyboardInterrupt):
        uvicorn.Server(settings).run([listener])


def _load_model(palace: Palace) -> None:
    """Load the embedding model by a throwaway search, so that the user's first one is fast."""
    with suppress(PalaceError):  # the first search will say what is wrong
        palace.search("ready", limit=1)
