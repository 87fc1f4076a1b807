"""The viewer's routes, and the server that runs them."""

from __future__ import annotations

import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from mempalace.core.errors import NotFoundError, PalaceError, describe
from mempalace.palace import Palace
from mempalace.web import rendering
from mempalace.web.forgetting import Forgetting
from mempalace.web.guard import Guard
from mempalace.web.pages import Pages, number

HOST = "127.0.0.1"

_PAGES = (
    "project",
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
_STATUS: dict[type, int] = {NotFoundError: 404, PalaceError: 400}
_ASSETS = {
    "/viewer.css": ("text/css", rendering.STYLES),
    "/viewer.js": ("text/javascript", rendering.SCRIPTS),
    "/icon.svg": ("image/svg+xml", ("icon.svg",)),
}


def application(palace: Palace, token: str, launch_code: str = "") -> Guard:
    def failure(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, text = error.status_code, "There is no such page."
        else:
            status, text = _STATUS.get(type(error), 500), describe(error)
        return HTMLResponse(_render(palace, token, "error", status=status, text=text), status)

    handlers = dict.fromkeys((HTTPException, PalaceError, OSError, Exception), failure)
    app = Starlette(routes=routes(palace, token), exception_handlers=handlers)
    return Guard(app, token, launch_code)


def routes(palace: Palace, token: str) -> list[Route]:
    pages, link = Pages(palace), rendering.linker(token)

    def page(name: str) -> Callable[[Request], Response]:
        def answer(request: Request) -> Response:
            given = request.query_params
            news = {"forgot": number(given, "forgot"), "warning": given.get("warning")}
            return HTMLResponse(_render(palace, token, name, **news, **getattr(pages, name)(given)))

        return answer

    def forget(request: Request) -> Response:
        path, parameters = Forgetting(palace, request.query_params).carry_out()
        return RedirectResponse(link(path, **parameters), 303)

    def rule(request: Request) -> Response:
        given, rules = request.query_params, palace.rules
        changes = {"pin": rules.pin, "unpin": rules.unpin, "retire": rules.retire}
        if given.get("change") not in changes:
            raise PalaceError("A rule can be pinned, unpinned or retired; go back, and choose one.")
        changes[given["change"]](given.get("which", ""), wing=given.get("wing"))
        return RedirectResponse(f"{link('/project', wing=given.get('wing'))}#rules", 303)

    return [
        Route("/", page("home")),
        *(Route(f"/{name}", page(name)) for name in _PAGES),
        *(Route(path, _asset) for path in _ASSETS),
        Route("/forget", forget, methods=["POST"]),
        Route("/rule", rule, methods=["POST"]),
    ]


def _render(palace: Palace, token: str, page: str, /, **values: object) -> str:
    common = {"link": rendering.linker(token), "token": token, "query": "", "here": page}
    common |= {"forgot": 0, "warning": None} | rendering.phrasing(palace)
    return rendering.render(f"{page}.html", **common | values)


def _asset(request: Request) -> Response:
    media_type, names = _ASSETS[request.url.path]
    return Response(rendering.asset(*names), media_type=media_type)


def listen(port: int, or_any: bool) -> socket.socket:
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
    """Until it is interrupted. `announce` is given the address, which works from then on."""
    token, launch_code = secrets.token_urlsafe(24), secrets.token_urlsafe(24) * browse
    address = f"http://{HOST}:{listener.getsockname()[1]}/"
    settings = uvicorn.Config(
        application(palace, token, launch_code),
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
    with suppress(PalaceError):  # the first search will say what is wrong
        palace.search("ready", limit=1)
