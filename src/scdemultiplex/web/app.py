"""The server's addresses."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from fastapi.staticfiles import StaticFiles
from markupsafe import escape
from starlette.requests import ClientDisconnect

from scdemultiplex.core.errors import InputError
from scdemultiplex.report import plotly_script
from scdemultiplex.simulation import write_pool
from scdemultiplex.web import pages
from scdemultiplex.web.choices import Choices
from scdemultiplex.web.download import zip_pieces
from scdemultiplex.web.guard import Guard
from scdemultiplex.web.preview import preview
from scdemultiplex.web.runs import Run
from scdemultiplex.web.selection import ChosenFile, Role
from scdemultiplex.web.snapshot import Snapshot
from scdemultiplex.web.workspace import Workspace

T = TypeVar("T")


class Gone(Exception):
    """A key that this server never gave out."""


def _find(held: dict[str, T], key: str) -> T:
    if key not in held:
        raise Gone
    return held[key]


def _snapshot(request: Request) -> Snapshot:
    snapshot: Snapshot = _find(request.app.state.workspace.snapshots, request.path_params["key"])
    return snapshot


This = Annotated[Snapshot, Depends(_snapshot)]


def _run(this: This) -> Run:
    if this.run is None:
        raise Gone
    return this.run


ThisRun = Annotated[Run, Depends(_run)]


def create_app(workspace: Workspace) -> FastAPI:
    """Upload, choose, run, adjust and download. Long work is a task, and an error is HTML."""
    app = FastAPI(openapi_url=None)
    app.state.workspace = workspace
    app.add_middleware(Guard)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    _explain_errors(app)
    _add_pools(app, workspace)
    _add_results(app)
    return app


def _explain_errors(app: FastAPI) -> None:
    @app.exception_handler(InputError)
    @app.exception_handler(OSError)
    async def refused(request: Request, error: Exception) -> Response:
        return JSONResponse({"error": _snapshot(request).explain(error)}, 400)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return JSONResponse({"error": escape(f"{first['loc'][-1]}: {first['msg']}.")}, 422)

    @app.exception_handler(Gone)
    async def gone(request: Request, _: Gone) -> Response:
        if "text/html" in request.headers.get("accept", ""):
            return HTMLResponse(pages.gone_page(), 404)
        return JSONResponse(
            {"error": 'The server no longer has this pool. <a href="/">Start again.</a>'}, 404
        )


def _add_pools(app: FastAPI, workspace: Workspace) -> None:
    @app.get("/")
    def first_page() -> Response:
        return HTMLResponse(pages.pool_page(workspace.new_pool()))

    @app.get("/pools/{key}")
    def pool_page(this: This, own: bool = False) -> Response:
        """`own` is for the page that made the snapshot. Any other keeps its files from being removed."""
        this.upload.kept |= not own
        return HTMLResponse(pages.pool_page(this))

    @app.post("/pools/{key}/inputs/{role}")
    def choose(this: This, role: Role, files: list[ChosenFile], choices: Choices) -> dict[str, Any]:
        """Answers with the files to send, which a cell list may change for the counts."""
        new = workspace.change(this, role, files, choices)
        replaced = new.choices is not choices
        return {
            "address": new.address,
            "wanted": [{"role": role, "path": file.path} for role, file in new.upload.missing()],
            "choices": new.choices if replaced else None,
        }

    @app.put("/pools/{key}/inputs/{role}")
    async def receive(this: This, role: Role, path: str, request: Request) -> None:
        with suppress(ClientDisconnect):
            await this.upload.receive(role, path, request.stream())

    @app.post("/pools/{key}/check")
    def check(this: This, choices: Choices) -> str:
        return workspace.start_check(this, choices)

    @app.post("/pools/{key}/run")
    def run(this: This, choices: Choices) -> str:
        return workspace.start_run(this, choices)

    @app.get("/tasks/{key}")
    async def task_state(key: str) -> dict[str, Any]:
        return _find(workspace.tasks, key).state

    @app.get("/pools/{key}/example.h5")
    def example() -> Response:
        with TemporaryDirectory(dir=workspace.folder) as folder:
            write_pool(Path(folder), 3000, 6, quality="fair")
            return Response(Path(folder, "outs/filtered_feature_bc_matrix.h5").read_bytes())


def _add_results(app: FastAPI) -> None:
    @app.get("/plotly.js")
    def plotly() -> Response:
        """Apart from the page, so that a browser reads it once for all reruns."""
        return Response(
            plotly_script(), media_type="text/javascript", headers={"Cache-Control": "max-age=3600"}
        )

    @app.get("/pools/{key}/result")
    def result_page(this: This, run: ThisRun) -> Response:
        return HTMLResponse(pages.result_page(this, run.result))

    @app.post("/pools/{key}/preview")
    def preview_cutoffs(run: ThisRun, choices: Choices) -> dict[str, Any]:
        return preview(run.result.pool, choices.cutoffs)

    @app.get("/pools/{key}/download")
    def download(this: This, run: ThisRun, genotypes: bool = False) -> Response:
        name = quote(f"{this.choices.name}{'.with_genotypes' * genotypes}.zip")
        headers = {"Content-Disposition": f"attachment; filename*=utf-8''{name}"}
        pieces = zip_pieces(this.upload, run, genotypes)
        return StreamingResponse(pieces, headers=headers, media_type="application/zip")
