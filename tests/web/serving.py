"""A real `scdemultiplex serve` on a free port, and the steps of a visit without a browser."""

import io
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import httpx

LIMIT_MB = 2
ENVIRONMENT = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}


@contextmanager
def serving(temporary):
    """Yields a client, with the server's process as `process`. Uploads go under `temporary`."""
    command = ["scdemultiplex", "serve", "--port", "0", "--max-upload", str(LIMIT_MB)]
    environment = ENVIRONMENT | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = re.search(r"http://\S+", process.stderr.readline())[0]
            with httpx.Client(base_url=address, timeout=90, trust_env=False) as client:
                client.process, client.address, client.temporary = process, address, temporary
                yield client
        finally:
            process.terminate()
        assert process.stderr.read() == ""


def finish(client, started):
    """The last state of the task that a response has started."""
    while "task" in (state := client.get(started.json()["task"]).json()):
        time.sleep(0.05)
    return state


def upload(client, *counts, **side_files):
    """Send files as the first page does. Returns the last state of their reading."""
    files = [*(("counts", path) for path in counts), *side_files.items()]
    announced = [{"role": role, "name": path.name, "size": path.stat().st_size} for role, path in files]
    pool = client.post("/pools", json=announced).json()["pool"]
    for number, (_, path) in enumerate(files):
        client.put(f"{pool}/files/{number}", content=path.read_bytes()).raise_for_status()
    return finish(client, client.post(f"{pool}/features"))


def files_in(folder):
    """The bytes of each result."""
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def unpack_and_repeat(archive, folder):
    """Unpack a download, run its command, and hold every byte against the download's results."""
    ZipFile(io.BytesIO(archive)).extractall(folder)
    subprocess.run(["sh", "command.sh"], cwd=folder, env=ENVIRONMENT, check=True, capture_output=True)
    assert files_in(folder / "again") == files_in(folder / "results") != {}
