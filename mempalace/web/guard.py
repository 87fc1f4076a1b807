"""Lets in only this machine's browser, and only with the token."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with none at all, a form's Origin would be null
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
LONGEST_ADDRESS = 60_000

# Any port, so that `ssh -L` may forward another.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost)(?::\d{1,5})?")


class Guard:
    """ASGI middleware that checks a request's host, origin and token, and adds security headers.

    `launch_code` stands in for the token once. It is what the browser is started with, because
    other users can read a browser's command line.
    """

    def __init__(self, app: ASGIApp, token: str, launch_code: str) -> None:
        self._app = app
        self._token = token
        self._launch_code = launch_code

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass an HTTP request on to the application, unless it is refused or redirected."""

        async def send_with_headers(message: Message) -> None:
            """Send an ASGI message, adding the security headers if it starts the response."""
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if scope["type"] == "http":
            responder = self._intercept(Request(scope)) or self._app
            await responder(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        """Return a refusal if a request's host, origin, length or token is wrong, or else None.

        A request with the browser's one-time launch code gets a redirect to the address with the
        token.
        """
        host = request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return PlainTextResponse("The viewer answers only as 127.0.0.1 or localhost.", 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("The viewer takes no requests from other sites.", 403)
        if len(request.scope["query_string"]) > LONGEST_ADDRESS:
            return PlainTextResponse("The address is too long; shorten the query.", 414)
        if _matches_secret(request.query_params.get("token", ""), self._token):
            return None
        if _matches_secret(request.query_params.get("launch", ""), self._launch_code):
            self._launch_code = ""
            return RedirectResponse(f"/?token={self._token}", 303)
        return PlainTextResponse(
            "This address lacks the viewer's token, which is new each time that it starts; "
            "open the link that `mempalace serve` printed.",
            403,
        )


def _matches_secret(given: str, secret: str) -> bool:
    """True if `given` equals a secret that is not empty. Compares in constant time."""
    return bool(secret) and secrets.compare_digest(given.encode(errors="replace"), secret.encode())
