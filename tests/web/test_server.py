"""The server, as its pages use it."""

import io
import json
import re
import signal
import socket
import stat
import subprocess
import threading
import time
from contextlib import contextmanager
from zipfile import ZipFile

import pytest
from web.serving import (
    ENVIRONMENT,
    announce,
    download,
    finish,
    new_pool,
    run,
    send,
    serving,
    start,
    unpack_and_repeat,
    upload,
)

from scdemultiplex import InputError
from scdemultiplex.cli import serve
from scdemultiplex.core import progress
from scdemultiplex.inputs import Request
from scdemultiplex.simulation import simulate_counts
from scdemultiplex.web import inspection
from scdemultiplex.web.inspection import Choices
from scdemultiplex.web.server import MAX_FORM_BYTES, listen
from scdemultiplex.web.uploads import ChosenFile, Upload
from scdemultiplex.web.workspace import Task, Workspace


def test_a_matrix_folder_with_every_side_file(server, simulated, tmp_path):
    truth = simulate_counts(600, 3)[1]
    side = {name: tmp_path / f"{name}.csv" for name in ("samples", "cells", "initial_calls")}
    side["samples"].write_text("sample,tags\nA,HTO_1\nB,HTO_2|HTO_3\n")
    side["cells"].write_text("\n".join(truth.index[:500]))
    truth.rename("call").to_csv(side["initial_calls"])
    pool = upload(server, *(simulated / "outs/filtered_feature_bc_matrix").iterdir(), **side)
    assert "named in samples.csv" in server.get(pool).text

    unpack_and_repeat(download(server, run(server, pool, method="betabinomial")), tmp_path / "first")
    assert "--initial-calls" in (tmp_path / "first/command.sh").read_text()
    assert len((tmp_path / "first/results/pool.calls.csv").read_text().splitlines()) == 501
    moved = run(server, pool, method="betabinomial", cutoffs={1: {"HTO_2": 30}})
    assert b"--initial-calls" not in ZipFile(io.BytesIO(download(server, moved))).read("command.sh")


def test_runs_at_once_do_not_mix_and_keep_their_own_files(server, tmp_path):
    tables = [simulate_counts(4000, 3, seed=seed)[0].to_csv() for seed in range(2)]
    pools = []
    for text in tables:
        (tmp_path / "counts.csv").write_text(text)
        pools.append(upload(server, tmp_path / "counts.csv"))
    tasks = [start(server, pool, "run") for pool in pools]
    first, second = (finish(server, task) for task in tasks)
    unpack_and_repeat(download(server, second), tmp_path / "second")

    send(server, pools[0], "counts", tmp_path / "counts.csv")
    for state in (first, run(server, first["next"], method="cutoff")):
        archive = ZipFile(io.BytesIO(download(server, state)))
        assert archive.read("inputs/counts/counts.csv").decode() == tables[0]


def test_the_preview_is_what_cutoffs_alone_give(server, two_wells):
    pool = upload(server, two_wells)
    choices = {"method": "cutoff", "cutoffs": {1: {"HTO_3": 7}, 2: {"HTO_1": 0}}}
    state = run(server, pool, **choices)
    summary = json.loads(ZipFile(io.BytesIO(download(server, state))).read("results/pool.summary.json"))
    preview = server.post(state["next"].replace("/result", "/preview"), json=choices).json()
    assert preview["classes"] == summary["classes"]
    assert {(tag["tag"], tag["well"]): tag["count"] for tag in preview["tags"]} == {
        (tag["id"], fit["well"]): int(fit["cutoff_count"]) for tag in summary["tags"] for fit in tag["wells"]
    }


def test_a_long_task_shows_its_progress_and_is_stopped_with_the_server():
    workspace, working = Workspace(1), threading.Event()

    def endless():
        while True:
            progress.advance("Reading", 0.5)
            working.set()

    task = workspace.tasks["endless"] = Task(endless, str)
    working.wait()
    assert task.state == {"task": "Reading", "share": 0.5}
    workspace.close()
    assert not task.thread.is_alive()
    assert not workspace.folder.exists()


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        ({"tags": []}, "No feature is ticked"),
        ({"name": "../up"}, "The name of the results</a> must be a plain name"),
        ({"samples": {1: {"HTO_1": "Doublet"}}}, "the “Hashtags and samples” table"),
    ],
)
def test_wrong_choices_are_explained(server, table, choices, words):
    assert words in run(server, upload(server, table), **choices)["error"]


def test_a_check_reads_the_tags_once_and_a_run_checks_nothing_again(table, tmp_path, monkeypatch):
    reads, read_tags = [], inspection.read_tags
    monkeypatch.setattr(inspection, "read_tags", lambda *given: reads.append(given) or read_tags(*given))
    chosen = {"counts": table.read_bytes(), "samples": b"sample,tags\nA,HTO_9\n"}
    files = Upload(tmp_path, 1)
    for role, content in chosen.items():
        files = files.changed(role, [ChosenFile(path="same.csv", size=len(content))], tmp_path / role)
        files.argument(role).parent.mkdir(parents=True)
        files.argument(role).write_bytes(content)
    checked = inspection.inspect(files, Choices(), inspection.Inspection(Request(None)))
    assert (list(checked.problems), list(checked.tags)) == (["samples"], ["HTO_1", "HTO_2", "HTO_3"])
    assert inspection.inspect(files, Choices(name="other", method="cutoff"), checked) is checked
    assert len(reads) == 1


def test_a_sex_or_donor_may_be_typed_without_a_name(server, two_wells):
    state = run(server, upload(server, two_wells), donors={2: {"HTO_1": "=P1"}}, sexes={1: {"HTO_2": "male"}})
    summary = json.loads(ZipFile(io.BytesIO(download(server, state))).read("results/pool.summary.json"))
    facts = {each["name"]: (each["sex"], each["donor"]) for each in summary["samples"] if each["declared"]}
    assert facts == {"HTO_2_well1": ("male", None), "HTO_1_well2": (None, "=P1")}


def test_a_typed_name_mends_a_tag_that_cannot_be_a_samples_name(server, counts, tmp_path):
    counts.rename(columns={"HTO_3": "Negative"}).to_csv(tmp_path / "counts.csv")
    pool, tags = upload(server, tmp_path / "counts.csv"), ["HTO_1", "HTO_2", "Negative"]
    assert "cannot be named" in run(server, pool, tags=tags)["error"]
    assert "next" in run(server, pool, tags=tags, samples={1: {"Negative": "unsorted"}})


@pytest.mark.parametrize(
    "role", ["samples", "cells", "rna", "genetics", "known_donors", "compare", "initial_calls"]
)
def test_each_fields_error_is_shown_at_that_field(server, table, tmp_path, role):
    wrong = b"\x89HDF\r\n\x1a\n cut short" if role == "rna" else b"barcode,call\nAAAA,HTO_1\nCCCC,HTO_2\n"
    (tmp_path / "wrong.csv").write_bytes(wrong)
    page = server.get(upload(server, table, **{role: tmp_path / "wrong.csv"})).text
    before, _ = page.split('<p class="error" role="alert">')
    assert re.findall(r'id="(\w+)-state"', before)[-1] == role


def test_an_unreadable_upload_is_named_without_its_folder(server, tmp_path):
    (tmp_path / "broken.h5").write_bytes(b"\x89HDF\r\n\x1a\n and no more")
    pool = upload(server, tmp_path / "broken.h5")
    for text in (server.get(pool).text, run(server, pool)["error"]):
        assert "broken.h5 is" in text
        assert str(server.temporary) not in text


def test_a_removed_file_leaves_the_disk_unless_another_page_shows_it(server, table):
    for name, opened in (("alone.csv", False), ("shown twice.csv", True)):
        table = table.rename(table.with_name(name))
        pool = upload(server, table)
        server.get(pool, params={"own": not opened})
        send(server, pool, "counts")
        assert len(list(server.temporary.rglob(name))) == opened
        assert server.get(pool).status_code == (200 if opened else 404)


@pytest.mark.parametrize(
    "paths",
    [
        ["../up.csv"],
        ["/root.csv"],
        ["a\\b"],
        [".."],
        ["."],
        [""],
        ["x" * 300],
        ["a", "A"],
        ["a/b.h5", "c/d.h5"],
    ],
)
def test_files_that_cannot_be_stored_are_refused(server, paths):
    assert announce(server, new_pool(server), "counts", dict.fromkeys(paths, 1)).status_code == 400


def test_no_more_is_stored_than_was_announced(server):
    pool = announce(server, new_pool(server), "counts", {"grown.csv": 10}).json()["address"]
    for path in ("grown.csv", "other.csv"):
        assert (
            server.put(f"{pool}/inputs/counts", params={"path": path}, content=bytes(100)).status_code == 400
        )
    assert [*server.temporary.rglob("grown.csv"), *server.temporary.rglob("*.part")] == []
    assert "is not here" in run(server, pool)["error"]
    assert server.post(f"{pool}/check", content=bytes(MAX_FORM_BYTES + 1)).status_code == 413


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_requests_from_other_sites_are_refused(server, headers):
    assert server.post(f"{new_pool(server)}/check", headers=headers).status_code == 403
    assert server.get("/static/web.css", headers=headers).status_code == 403


def test_pages_cannot_be_framed_and_lost_ones_say_so(server):
    answer = server.get("/pools/unknown", headers={"Accept": "text/html"})
    assert (answer.status_code, "Upload the pool again" in answer.text) == (404, True)
    assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]


@contextmanager
def handled(stop, handler):
    """A server inherits the signals that the tests ignore, as they do under nohup or in the background."""
    before = signal.signal(stop, handler)
    try:
        yield
    finally:
        signal.signal(stop, before)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_uploads_are_private_and_go_when_the_server_stops(stop, table, tmp_path_factory):
    with handled(stop, lambda *_: None), serving(tmp_path_factory.mktemp("stopped")) as server:
        upload(server, table)
        (folder,) = server.temporary.iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert len(list(folder.rglob(table.name))) == 1
        server.process.send_signal(stop)
        server.process.wait(60)
        assert not folder.exists()


def test_ctrl_c_is_answered_at_once_and_more_of_them_leave_no_upload(table, tmp_path_factory):
    with handled(signal.SIGINT, lambda *_: None), serving(tmp_path_factory.mktemp("impatient")) as server:
        upload(server, table)
        pool = announce(server, new_pool(server), "counts", {"slow.csv": 10}).json()["address"]
        (folder,) = server.temporary.iterdir()
        for number in range(5000):  # so that removing takes long enough to be interrupted
            (folder / str(number)).touch()
        with socket.create_connection((server.base_url.host, server.base_url.port)) as sending:
            head = f"PUT {pool}/inputs/counts?path=slow.csv HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10"
            sending.sendall(f"{head}\r\n\r\nhalf".encode())
            while not list(folder.glob("*/*.part")):
                time.sleep(0.02)
            server.process.send_signal(signal.SIGINT)
            assert "removing the uploads" in server.process.stderr.readline()
        while folder.exists() and server.process.poll() is None:
            server.process.send_signal(signal.SIGINT)
            time.sleep(0.005)
        assert not folder.exists()


def test_under_nohup_it_outlasts_the_terminal(tmp_path_factory):
    with handled(signal.SIGHUP, signal.SIG_IGN), serving(tmp_path_factory.mktemp("nohup")) as server:
        pool = new_pool(server)
        server.process.send_signal(signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(0.5)
        assert server.get(pool).status_code == 200


def test_it_listens_on_loopback_and_explains_a_taken_port():
    with listen(0) as listener:
        host, port = listener.getsockname()
        command = ["scdemultiplex", "serve", "--port", str(port)]
        refused = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=90)
    assert host == "127.0.0.1"
    assert (refused.returncode, "Choose another with --port" in refused.stderr) == (1, True)


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(serve.__globals__, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[web\]"'):
        serve()
