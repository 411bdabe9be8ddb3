"""`scdemultiplex serve`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from scdemultiplex.cli.console import say
from scdemultiplex.core.errors import InputError


def serve(
    port: Annotated[
        int,
        typer.Option(metavar="N", min=0, max=65535, help="The port on this computer. 0 takes a free one."),
    ] = 8765,
    max_upload: Annotated[
        int, typer.Option(metavar="MB", min=1, help="The most that one pool's files may hold together.")
    ] = 2000,
) -> None:
    """Start a web page on this computer: upload a pool, look, adjust the cutoffs and download."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError(
            'The web page needs the extra "web". In the scdemultiplex source folder, run: '
            'pip install ".[web]"'
        )
    from scdemultiplex.web.server import listen, run_server

    with listen(port) as listener:
        host, port = listener.getsockname()
        say(f"Open http://{host}:{port} in your browser. Ctrl-C stops the server and removes the uploads.")
        run_server(listener, max_upload, say)
