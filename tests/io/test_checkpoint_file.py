"""A checkpoint's file survives a kill at any byte, and its writes do not grow with the draws."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import gpustat as gs
from gpustat._car import sampling as car_sampling
from gpustat._glm import runs
from gpustat._io import checkpoints, files
from gpustat._io.checkpoint_file import CheckpointFile, Table
from tests.support.saved import RUN, rating, space_time

pytestmark = pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")

VALUES = np.arange(2 * 40 * 6.0).reshape(2, 40, 6)[..., ::2]
STATE_SIZES = [3, 40, 5, 90, 2, 2, 60, 200, 1]  # so that states go before and after each other


@pytest.fixture(autouse=True)
def operations(monkeypatch):
    """Log each write to a file that is updated in place, as (offset, bytes), and each sync."""
    log, open_path = [], Path.open

    def logging_open(path, mode="r", *arguments, **options):
        file = open_path(path, mode, *arguments, **options)
        if mode == "r+b":
            write = file.write
            file.write = lambda data: log.append((file.tell(), bytes(data))) or write(data)
        return file

    monkeypatch.setattr(Path, "open", logging_open)
    monkeypatch.setattr(os, "fsync", lambda _: log.append("sync"))
    return log


def write(file, step, is_last=False, name="a run"):
    state = {"step": step, "numbers": np.full(STATE_SIZES[step], step)}
    tables = {"values": Table(VALUES, [step, 2 * step])}
    file.write("kind", lambda: {"name": name}, state, tables, is_last)


def saved_step(path, name="a run"):
    """Check that a file is whole, and give the write that it is from."""
    kind, description, state, rows = CheckpointFile(path).read()
    step = state["step"]
    assert (kind, description) == ("kind", {"name": name})
    assert state["numbers"].tolist() == [step] * STATE_SIZES[step]
    assert [chain.tolist() for chain in rows["values"]] == [
        VALUES[0, :step].tolist(),
        VALUES[1, : 2 * step].tolist(),
    ]
    return step


def killed_files(before, operations, stride):
    """Give the file as a kill leaves it, after each byte of a short write, or `stride` bytes."""
    content = bytearray(before)
    for offset, data in (operation for operation in operations if operation != "sync"):
        content.extend(bytes(max(offset - len(content), 0)))
        for count in [*range(0, len(data), 1 if len(data) < 64 else stride), len(data)]:
            content[offset : offset + count] = data[:count]
            yield bytes(content)


@pytest.mark.parametrize("stride", [331, pytest.param(1, marks=pytest.mark.thorough)])
def test_a_kill_at_any_byte_leaves_the_last_write_or_the_new_one(tmp_path, operations, stride):
    path, killed = tmp_path / "run", tmp_path / "killed"
    write(file := CheckpointFile(path), 0)
    for step in range(1, len(STATE_SIZES)):
        before = path.read_bytes()
        operations.clear()
        write(file, step, step == len(STATE_SIZES) - 1)
        steps = []
        for content in killed_files(before, list(operations), stride):
            killed.write_bytes(content)
            steps.append(saved_step(killed))
            if len(steps) % 16 == 0:  # a run that resumes from it writes a whole file too
                (resumed := CheckpointFile(killed)).read()
                write(resumed, step)
                assert saved_step(killed) == step
        assert steps == sorted(steps)
        assert set(steps) == {step - 1, step}


def test_a_commit_is_alone_between_two_syncs(tmp_path, operations):
    """After a power cut, the disk may have any of the writes since the last sync."""
    write(file := CheckpointFile(tmp_path / "run"), 0)
    for step in range(1, len(STATE_SIZES)):
        write(file, step, step == len(STATE_SIZES) - 1)
    commits = [i for i, entry in enumerate(operations) if entry != "sync" and entry[0] < 100]
    assert len(commits) >= len(STATE_SIZES) - 1
    assert all(operations[i - 1] == operations[i + 1] == "sync" for i in commits)


def test_states_do_not_pile_up(tmp_path):
    file, rng = CheckpointFile(path := tmp_path / "run"), np.random.default_rng(0)
    for size in rng.integers(10_000, size=200):
        file.write("kind", dict, {"numbers": np.zeros(size)}, {}, False)
        assert path.stat().st_size < 3 * 82_000
    file.write("kind", dict, {"numbers": np.zeros(10_000)}, {}, True)
    assert path.stat().st_size < 82_000


def test_a_changed_byte_is_refused_or_changes_nothing(tmp_path):
    file, damaged = CheckpointFile(path := tmp_path / "run"), tmp_path / "damaged"
    write(file, 7)
    write(file, 8, is_last=True)
    whole, refusals = path.read_bytes(), 0
    for at in range(0, len(whole), 11):
        damaged.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            with files.explaining_errors("refused"):
                CheckpointFile(damaged).read()
        except ValueError:
            refusals += 1
        else:
            assert saved_step(damaged) in (7, 8)
    unfilled = VALUES.nbytes - 24 * VALUES[0, 0].nbytes
    assert 11 * refusals > len(whole) - unfilled - 128


@pytest.mark.parametrize("event", ["moved", "emptied", "read-only", "replaced", "resumed twice"])
def test_a_file_that_changes_under_a_run_is_written_afresh(tmp_path, event):
    write(file := CheckpointFile(path := tmp_path / "run"), 1)
    other = CheckpointFile(path)
    if event == "moved":
        shutil.move(path, tmp_path / "moved")
    elif event == "emptied":
        path.write_bytes(b"")
    elif event == "read-only":
        path.chmod(0o444)
    elif event == "replaced":
        write(other, 1, name="another")
    else:
        other.read()
        write(other, 5)
    for step in (2, 3):
        write(file, step)
        assert saved_step(path) == step
    if event == "moved":
        assert saved_step(tmp_path / "moved") == 1


@pytest.mark.parametrize("make", [rating, space_time])
def test_a_write_costs_no_more_as_the_draws_grow(tmp_path, operations, monkeypatch, make):
    monkeypatch.setattr(checkpoints, "_MIN_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "_MAX_WRITING_FRACTION", np.inf)
    monkeypatch.setattr(runs, "_SLICE_SECONDS", 0)
    monkeypatch.setattr(car_sampling, "_MAX_BATCH", 16)
    sizes, keep = [], checkpoints.Checkpoint.keep

    def measured_keep(*arguments):
        operations.clear()
        keep(*arguments)
        sizes.append(sum(len(entry[1]) for entry in operations if entry != "sync"))

    monkeypatch.setattr(checkpoints.Checkpoint, "keep", measured_keep)
    options = {"draws": 100, "chains": 2, "tune": 10} if make is rating else {"draws": 600}
    make().sample(**RUN | options, checkpoint=tmp_path / "run")
    early, *_, late = np.array_split(sizes[1:-1], 4)
    assert 0 < np.median(late) < 1.2 * np.median(early)
    with pytest.raises(ValueError, match="it is a checkpoint; pass it as checkpoint="):
        gs.load(tmp_path / "run")
