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
def serving(temporary, limit_mb=LIMIT_MB, launcher=()):
    """Yields a client, with the server's process as `process`. Uploads go under `temporary`."""
    command = [*launcher, "scdemultiplex", "serve", "--port", "0", "--max-upload", str(limit_mb)]
    environment = ENVIRONMENT | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = re.search(r"http://\S+", process.stderr.readline())[0]
            with httpx.Client(base_url=address, timeout=90, trust_env=False) as client:
                client.process, client.address, client.temporary = process, address, temporary
                yield client
        finally:
            process.terminate()
        assert all(line.startswith("Stopping") for line in process.stderr)


def new_pool(client):
    return re.search(r'data-address="(.*?)"', client.get("/").text)[1]


def start(client, pool, action, /, **choices):
    """The address of a new task: a check or a run."""
    return client.post(f"{pool.removesuffix('/result')}/{action}", json=choices).raise_for_status().json()


def finish(client, task):
    """A task's last state."""
    while "task" in (state := client.get(task).json()):
        time.sleep(0.02)
    return state


def announce(client, pool, role, sizes):
    files = [{"path": path, "size": size} for path, size in sizes.items()]
    return client.post(f"{pool}/inputs/{role}", json={"files": files, "choices": {}})


def send(client, pool, role, *paths):
    """Give a field some files, or one folder, as the page does. Returns the pool's new address."""
    files = {path.name: path for path in paths if path.is_file()}
    for folder in filter(Path.is_dir, paths):
        files |= {path.relative_to(folder.parent).as_posix(): path for path in folder.rglob("*.*")}
    sizes = {name: path.stat().st_size for name, path in files.items()}
    answer = announce(client, pool, role, sizes).raise_for_status().json()
    for path in (file["path"] for file in answer["wanted"] if file["role"] == role):
        address = f"{answer['address']}/inputs/{role}"
        client.put(address, params={"path": path}, content=files[path].read_bytes()).raise_for_status()
    return answer["address"]


def upload(client, *counts, **side_files):
    """The address of a new pool with these files, once they are checked."""
    pool = new_pool(client)
    for role, path in side_files.items():
        pool = send(client, pool, role, path)
    return finish(client, start(client, send(client, pool, "counts", *counts), "check"))["next"]


def run(client, pool, /, **choices):
    return finish(client, start(client, pool, "run", **choices))


def download(client, state):
    return client.get(state["next"].replace("/result", "/download")).content


def files_in(folder):
    """The bytes of each result."""
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def unpack_and_repeat(archive, folder):
    """Unpack a download, run its command, and hold every byte against the download's results."""
    ZipFile(io.BytesIO(archive)).extractall(folder)
    subprocess.run(["sh", "command.sh"], cwd=folder, env=ENVIRONMENT, check=True, capture_output=True)
    assert files_in(folder / "again") == files_in(folder / "results") != {}
