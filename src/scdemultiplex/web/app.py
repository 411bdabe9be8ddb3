"""The server's addresses, and the HTML of its two pages: that of a pool, and that of its result."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import quote

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from fastapi.staticfiles import StaticFiles
from markupsafe import escape
from starlette.requests import ClientDisconnect

from scdemultiplex import report
from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs.limits import MAX_COUNT
from scdemultiplex.report import histograms
from scdemultiplex.simulation import write_pool
from scdemultiplex.web.inspection import Choices
from scdemultiplex.web.runs import Run, preview, zip_pieces
from scdemultiplex.web.terms import METHODS
from scdemultiplex.web.uploads import ChosenFile, Role
from scdemultiplex.web.workspace import Snapshot, Workspace

T = TypeVar("T")


class Gone(Exception):
    """An address that this server never gave out, or whose files it has removed."""


def _find(held: dict[str, T], key: str) -> T:
    if key not in held:
        raise Gone
    return held[key]


def _snapshot(request: Request) -> Snapshot:
    snapshot: Snapshot = _find(request.app.state.workspace.snapshots, request.path_params["key"])
    if snapshot.upload.removed:
        raise Gone
    return snapshot


# FastAPI fills a parameter of this type, or of `AddressedRun`, from the key in the address.
AddressedSnapshot = Annotated[Snapshot, Depends(_snapshot)]


def _run(snapshot: AddressedSnapshot) -> Run:
    if snapshot.run is None:
        raise Gone
    return snapshot.run


AddressedRun = Annotated[Run, Depends(_run)]


def create_app(workspace: Workspace) -> FastAPI:
    """Upload, choose, run, adjust and download. Long work is a task, which the page asks about."""
    app = FastAPI(openapi_url=None)
    app.state.workspace = workspace
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    _explain_errors(app)
    _add_results(app)  # first, or the address of a preview would be taken for that of a task
    _add_pools(app, workspace)
    return app


def _page(file: str, status: int = 200, /, **values: object) -> Response:
    template = report.environment("scdemultiplex.web").get_template(file)
    return HTMLResponse(template.render(values, methods=METHODS, max_count=MAX_COUNT), status)


def _explain_errors(app: FastAPI) -> None:
    """The scripts show an answer's `error` as HTML."""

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
            return _page("gone.html", 404)
        return JSONResponse(
            {"error": 'The server no longer has this pool. <a href="/">Start again.</a>'}, 404
        )


def _add_pools(app: FastAPI, workspace: Workspace) -> None:
    @app.get("/")
    def first_page() -> Response:
        return _page("pool.html", snapshot=workspace.new_pool())

    @app.get("/pools/{key}")
    def pool_page(snapshot: AddressedSnapshot, own: bool = False) -> Response:
        """`own` is for the tab that made the snapshot. Once another shows it, its files must stay."""
        snapshot.upload.shared |= not own
        return _page("pool.html", snapshot=snapshot)

    @app.post("/pools/{key}/inputs/{role}")
    def choose(
        snapshot: AddressedSnapshot, role: Role, files: list[ChosenFile], choices: Choices
    ) -> dict[str, Any]:
        """Answers with the files to send, and with new choices if the old ones were another pool's.

        The files may be another field's too: with a cell list, a folder's raw matrix is read.
        """
        new = workspace.change(snapshot, role, files, choices)
        return {
            "address": new.address,
            "wanted": [{"role": role, "path": file.path} for role, file in new.upload.missing()],
            "choices": new.choices if new.upload.is_another_pool else None,
        }

    @app.put("/pools/{key}/inputs/{role}")
    async def receive(snapshot: AddressedSnapshot, role: Role, path: str, request: Request) -> None:
        with suppress(ClientDisconnect):
            await snapshot.upload.receive(role, path, request.stream())

    @app.post("/pools/{key}/{action}")
    def start(snapshot: AddressedSnapshot, action: Literal["check", "run"], choices: Choices) -> str:
        return workspace.start(snapshot, choices, run=action == "run")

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
            report.plotly_script(), media_type="text/javascript", headers={"Cache-Control": "max-age=3600"}
        )

    @app.get("/pools/{key}/result")
    def result_page(snapshot: AddressedSnapshot, run: AddressedRun) -> Response:
        """The report's own template, with controls added."""
        contents = report.contents(run.result, snapshot.choices.name) | {"plotly": ""}
        return _page(
            "result.html", **contents, snapshot=snapshot, reword=snapshot.wording, margin=histograms.MARGIN
        )

    @app.post("/pools/{key}/preview")
    def preview_cutoffs(run: AddressedRun, choices: Choices) -> dict[str, Any]:
        return preview(run.result.pool, choices.cutoffs)

    @app.get("/pools/{key}/download")
    def download(snapshot: AddressedSnapshot, run: AddressedRun, genotypes: bool = False) -> Response:
        name = quote(snapshot.choices.name + (".with_genotypes.zip" if genotypes else ".zip"))
        headers = {"Content-Disposition": f"attachment; filename*=utf-8''{name}"}
        pieces = zip_pieces(snapshot.upload, run, genotypes)
        return StreamingResponse(pieces, headers=headers, media_type="application/zip")
