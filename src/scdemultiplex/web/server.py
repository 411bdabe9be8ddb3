"""Listen on loopback, keep other web sites out, serve until stopped, and leave nothing behind."""

import re
import signal
import socket
from collections.abc import Callable
from contextlib import closing, suppress

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scdemultiplex.core.errors import InputError
from scdemultiplex.web.app import create_app
from scdemultiplex.web.workspace import Workspace

LOOPBACK = "127.0.0.1"
STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")  # Ctrl-C, kill, and the closing of the terminal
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


def listen(port: int) -> socket.socket:
    """Take the port, so that its number can be printed before the server starts."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Port {port} is in use or not allowed. Choose another with --port.") from error


def run_server(listener: socket.socket, max_upload: int, say: Callable[[str], None]) -> None:
    """Serve until a signal to stop, and then remove the uploads. No further signal interrupts that."""

    def stop(*_: object) -> None:
        server.should_exit = True
        with suppress(OSError, RuntimeError):  # the terminal is gone, or an earlier signal is still printing
            say("Stopping, and removing the uploads. This can take a few seconds.")

    with closing(Workspace(max_upload)) as workspace:
        app = Guard(create_app(workspace))
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2))
        # uvicorn's own handler raises each signal again when it has stopped, which would end the clean-up.
        server.handle_exit = stop  # type: ignore[method-assign, assignment]
        for number in signal.Signals:
            if number.name in STOP_SIGNALS and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, stop)
        server.run([listener])


class Guard:
    """Answer only this server's own pages, and tell the browser to keep the answers from others.

    Listening on loopback stops other computers, but not another site that is open in the same browser.
    """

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
    """The answer to a request that comes from another site or is too large, and None for any other."""
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    link_to_first_page = (scope["method"], scope["path"]) == ("GET", "/")
    own_origin = headers.get("origin") in (None, f"http://{host}")
    own_page = headers.get("sec-fetch-site") in (None, "none", "same-origin")  # "none" is the address bar
    if not (OWN_HOST.fullmatch(host) and own_origin and (own_page or link_to_first_page)):
        return JSONResponse({"error": "Only this server's own page may use it."}, 403)
    unbounded = "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_FORM_BYTES
    if scope["method"] == "POST" and unbounded:
        return JSONResponse({"error": "The request is too large."}, 413)
    return None
