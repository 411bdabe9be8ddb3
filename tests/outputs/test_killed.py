"""Real processes, killed with SIGKILL at each rename, or racing each other."""

import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest

from scdemultiplex import InputError
from scdemultiplex.core.records import check_whole, digests
from scdemultiplex.outputs import staging
from scdemultiplex.outputs.file_names import MAX_PREFIX_BYTES

# writer.py FOLDER TEXT KILL_AT SECONDS: replaces the result `pool`, and takes so long for each rename.
WRITER = """
import errno, fcntl, itertools, os, pathlib, signal, sys, time
from scdemultiplex.outputs.staging import staged

folder, text, kill_at, seconds = sys.argv[1:]
rename, numbers = pathlib.Path.rename, itertools.count()

def slowly(source, target):
    if next(numbers) == int(kill_at):
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(float(seconds))
    return rename(source, target)

def no_flock(*_):
    raise OSError(errno.ENOLCK, "as on many clusters")

pathlib.Path.rename, fcntl.flock = slowly, no_flock
with staged(pathlib.Path(folder), "pool") as new:
    (new / "pool.barcodes").mkdir()
    for file in ("pool.calls.csv", "pool.summary.json", f"pool.barcodes/{text}.txt"):
        (new / file).write_text(text)
"""


def start(folder, text, kill_at=-1, seconds=0):
    return subprocess.Popen([sys.executable, "-c", WRITER, folder, text, str(kill_at), str(seconds)])


def result(text):
    return dict.fromkeys(["pool.calls.csv", "pool.summary.json", f"pool.barcodes/{text}.txt"], text)


def write(outdir, name, files, made_from=None):
    with staging.staged(outdir, name, made_from) as folder:
        for file, text in files.items():
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(text)


def shown(folder):
    files = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {file: (folder / file).read_text() for file in files if not file.startswith(".")}


MATRICES = {"pool.matrices/old.h5ad": "old", "pool.split.json": "old"}


@pytest.mark.parametrize("rerun", ["old", "last"])
@pytest.mark.parametrize("earlier", [False, True])
def test_a_kill_at_any_rename_leaves_a_whole_result_or_says_that_it_is_not(tmp_path, earlier, rerun):
    for kill_at in itertools.count():
        folder = tmp_path / str(kill_at)
        if earlier:
            write(folder, "pool", result("old"))
            write(folder, "pool.split", MATRICES, digests([folder / "pool.calls.csv"]))
        if (status := start(folder, "new", kill_at).wait()) == 0:
            break
        assert status == -signal.SIGKILL
        left = shown(folder)
        notices = {name for name in left if "INCOMPLETE" in name}
        matrices = {file: left[file] for file in MATRICES if file in left}
        if "pool.INCOMPLETE.txt" in notices:
            assert not matrices
            for path in (folder, folder / "pool.calls.csv", folder / "pool.summary.json"):
                with pytest.raises(InputError, match="incomplete"):
                    check_whole(path)
        else:
            check_whole(folder)
            assert left.keys() - notices - matrices.keys() == (result("old").keys() if earlier else set())
            assert notices or matrices in ({}, MATRICES)

        write(folder, "pool", result(rerun))
        assert shown(folder) in (result(rerun), result("old") | MATRICES)
        assert all(path.name.endswith(".scdemultiplex.json") for path in folder.glob(".*"))
    assert kill_at == (15 if earlier else 6)
    assert shown(folder) == result("new")


def test_the_longest_prefix_recovers_from_a_kill_too(tmp_path):
    name = "p" * MAX_PREFIX_BYTES + ".split"
    command = [sys.executable, "-c", WRITER.replace('"pool")', f'"{name}")'), tmp_path, "a"]
    statuses = [subprocess.run([*command, kill_at, "0"], timeout=50).returncode for kill_at in ("2", "-1")]
    assert statuses == [-signal.SIGKILL, 0]
    assert shown(tmp_path) == result("a")


def test_commands_that_race_take_turns(tmp_path):
    write(tmp_path, "pool", result("old"))
    racers = [start(tmp_path, text, seconds=0.02) for text in "abc"]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert shown(tmp_path) in list(map(result, "abc"))


def test_the_lock_of_a_command_that_does_not_answer_is_taken_over(tmp_path, monkeypatch, caplog):
    """As after a kill on another machine, where nothing tells whether the process still lives."""
    holder = (
        "import os, pathlib, signal, sys\n"
        "from scdemultiplex.outputs import staging\n"
        "staging.LEASE_SECONDS = 0.5\n"
        "with staging.staged(pathlib.Path(sys.argv[1]), 'pool') as new:\n"
        "    os.kill(os.getpid(), signal.SIGSTOP)\n"
        "    (new / 'late').mkdir(parents=True)\n"
    )
    monkeypatch.setattr(staging, "LEASE_SECONDS", 0.5)
    monkeypatch.setattr(staging, "SILENT_WAIT_SECONDS", 0.1)
    with subprocess.Popen([sys.executable, "-c", holder, tmp_path], stderr=subprocess.PIPE) as stopped:
        try:
            os.waitpid(stopped.pid, os.WUNTRACED)
            write(tmp_path, "pool", result("new"))
        finally:
            stopped.send_signal(signal.SIGCONT)
        assert b"Another command has replaced" in stopped.communicate()[1]
    assert "Waiting for another command" in caplog.text
    assert shown(tmp_path) == result("new")


@pytest.fixture
def stored(request, tmp_path):
    return shutil.copytree(request.config.rootpath / "tests/cli/stored/0.1.0", tmp_path / "stored")


def test_the_traces_of_a_killed_first_release_are_known(stored):
    results = stored / "results"
    (results / ".pool.scdemultiplex-partial-x").mkdir()
    check_whole(results)  # killed before its renames
    (results / "pool.barcodes/HTO_2.txt").unlink()
    with pytest.raises(InputError, match="incomplete"):
        check_whole(results / "pool.calls.csv")
    (results / ".pool.scdemultiplex-partial-x").rmdir()
    check_whole(results)  # the user deleted a file


@pytest.mark.parametrize(
    "command",
    [
        "split counts.csv --calls results/pool.calls.csv --outdir out",
        "evaluate linked.csv --truth truth.csv",
        "run counts.csv --initial-calls results/pool.calls.csv --outdir out",
    ],
)
def test_no_command_reads_an_incomplete_result(execute, stored, command):
    (stored / "linked.csv").symlink_to("results/pool.calls.csv")
    assert start(stored / "results", "new", kill_at=13).wait() == -signal.SIGKILL
    assert (stored / "linked.csv").exists()
    assert "are incomplete" in execute("scdemultiplex", *command.split(), cwd=stored, status=1).stderr
