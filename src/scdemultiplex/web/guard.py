"""Keep other web sites out.

Listening on loopback stops other computers, but not a page that is open in the same browser.
"""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that an SSH tunnel works. A site that points its own name at loopback fails this.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
MAX_FORM_BYTES = 10_000_000  # the names of a large folder's files
SAFETY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; "
        "img-src data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """Answer only this server's own pages, and tell the browser to keep the answers from others."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in SAFETY_HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        refusal = _refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_guarded)


def _refusal(scope: Scope) -> JSONResponse | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    link_to_first_page = (scope["method"], scope["path"]) == ("GET", "/")
    if (
        not OWN_HOST.fullmatch(host)
        or headers.get("origin") not in (None, f"http://{host}")
        or (headers.get("sec-fetch-site") not in (None, "none", "same-origin") and not link_to_first_page)
    ):
        return JSONResponse({"error": "Only this server's own page may use it."}, 403)
    unbounded = "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_FORM_BYTES
    if scope["method"] == "POST" and unbounded:
        return JSONResponse({"error": "The request is too large."}, 413)
    return None
