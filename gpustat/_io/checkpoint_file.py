"""A checkpoint's file, which is updated in place so that a write costs no more as the draws grow.

The file has a header, a description that never changes, a fixed place for every row of the run's
tables, and the state. A write touches nothing that the last commit refers to, and ends by making a
new commit. The manual's page on the file format has the layout.
"""

import io
import math
import os
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpustat._io import files

_MAGIC = b"\x89gpustat-run\r\n\x1a\n"
_COMMIT = struct.Struct("<Q QQI QQI")
_RECORD_BYTES = _COMMIT.size + 4  # with its checksum
_HEADER_BYTES = len(_MAGIC) + 2 * _RECORD_BYTES
_DTYPES = ("<f8", "<i8", "<u8")

Rows = dict[str, list[NDArray[Any]]]  # for each table, the rows that each chain has filled


class Table(NamedTuple):
    """An array that each chain fills in order. A row never changes once it is filled."""

    values: NDArray[Any]  # (chains, rows, ...), with room for the whole run
    counts: Sequence[int] | NDArray[np.int64]  # of the rows that each chain has filled


class Contents(NamedTuple):
    """What a file held at its last commit."""

    kind: str
    description: dict[str, Any]
    state: dict[str, Any]
    rows: Rows


class _Extent(NamedTuple):
    """A stretch of the file, with its CRC-32."""

    offset: int
    size: int
    checksum: int

    @property
    def end(self) -> int:
        return self.offset + self.size

    def read(self, file: IO[bytes], name: str) -> bytes:
        if self.size < 0 or self.end > os.fstat(file.fileno()).st_size:
            raise ValueError(f"the file ends before its {name}")
        file.seek(self.offset)
        if zlib.crc32(data := file.read(self.size)) != self.checksum:
            raise ValueError(f"its {name} fails its checksum")
        return data

    def extend(self, file: IO[bytes], data: bytes | memoryview) -> "_Extent":
        """Write `data` just past the end, and give the extent that includes it."""
        file.seek(self.end)
        file.write(data)
        return _Extent(self.offset, self.size + len(data), zlib.crc32(data, self.checksum))


@dataclass(frozen=True)
class _Commit:
    """The header has two of these, and a write replaces the older, so one is always whole."""

    number: int
    description: _Extent
    state: _Extent

    def write(self, file: IO[bytes]) -> None:
        """Make the commit, once all that it refers to is on the disk."""
        _sync(file)
        record = _COMMIT.pack(self.number, *self.description, *self.state)
        file.seek(len(_MAGIC) + self.number % 2 * _RECORD_BYTES)
        file.write(record + zlib.crc32(record).to_bytes(4, "little"))
        _sync(file)


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def _last_commit(file: IO[bytes]) -> _Commit | None:
    file.seek(len(_MAGIC))
    commits = []
    for _ in range(2):
        record, checksum = file.read(_COMMIT.size), file.read(4)
        if len(record) == _COMMIT.size and zlib.crc32(record).to_bytes(4, "little") == checksum:
            number, *fields = _COMMIT.unpack(record)
            commits.append(_Commit(number, _Extent(*fields[:3]), _Extent(*fields[3:])))
    return max(commits, key=lambda commit: commit.number, default=None)


class _Place(NamedTuple):
    """Where a table lies in the file. Its layout is that of a C-ordered array."""

    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[2:]) * self.dtype.itemsize

    def chain_offset(self, chain: int) -> int:
        return self.offset + chain * self.shape[1] * self.row_bytes


def _places(layout: Mapping[str, Any], offset: int) -> tuple[dict[str, _Place], int]:
    """Lay tables out from `offset`, given each one's dtype and shape. Also give where they end."""
    places = {}
    for name, (dtype, shape) in layout.items():
        if dtype not in _DTYPES or not all(type(n) is int and n >= 0 for n in shape):
            raise ValueError(f"{name} claims the type {dtype} and the shape {shape}")
        places[name] = _Place(offset, np.dtype(dtype), tuple(shape))
        offset = places[name].chain_offset(shape[0])
    return places, offset


def _packed(kind: str, content: Mapping[str, Any]) -> bytes:
    files.pack(archive := io.BytesIO(), kind, content)
    return archive.getvalue()


def _unpacked(file: IO[bytes], extent: _Extent, name: str) -> tuple[str, dict[str, Any]]:
    return files.unpack(io.BytesIO(extent.read(file, name)), extent.size)


def has_this_format(path: Path) -> bool:
    """Say whether a file starts as a `CheckpointFile` does, however little of it is there."""
    with path.open("rb") as file:
        start = file.read(len(_MAGIC))
    return bool(start) and _MAGIC.startswith(start)


class CheckpointFile:
    """Reads and writes the file at a path. It is open only during a call."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._commit: _Commit | None = None  # the last that this object read or made
        self._places: dict[str, _Place] = {}
        self._tables_end = 0
        # For each table, a row for each chain: its count of rows in the file, and their checksum.
        self._filled: dict[str, NDArray[np.int64]] = {}

    def read(self) -> Contents:
        """Read and check the file. Call it within `files.explaining_errors`."""
        with self._path.open("rb") as file:
            files.lock(file)
            if (commit := _last_commit(file)) is None:
                raise ValueError("its header fails its checksum")
            kind, first = _unpacked(file, commit.description, "description")
            _, last = _unpacked(file, commit.state, "state")
            self._places, self._tables_end = _places(first["tables"], commit.description.end)
            self._filled = last["filled"]
            if commit.state.offset < self._tables_end:
                raise ValueError("its state overlaps its tables")
            rows = {name: list(self._read_rows(file, name)) for name in self._places}
        self._commit = commit
        return Contents(kind, first["description"], last["state"], rows)

    def _read_rows(self, file: IO[bytes], name: str) -> Iterator[NDArray[Any]]:
        place = self._places[name]
        if self._filled[name].shape != (place.shape[0], 2):
            raise ValueError(f"{name} has the wrong number of chains")
        for chain, (count, checksum) in enumerate(self._filled[name].tolist()):
            if not 0 <= count <= place.shape[1]:
                raise ValueError(f"{name} claims {count} rows")
            extent = _Extent(place.chain_offset(chain), count * place.row_bytes, checksum)
            data = extent.read(file, f"table of {name}")
            yield np.frombuffer(data, place.dtype).reshape(count, *place.shape[2:])

    def write(
        self,
        kind: str,
        description: Callable[[], Mapping[str, Any]],
        state: Mapping[str, Any],
        tables: Mapping[str, Table],
        is_last: bool,
    ) -> None:
        """Replace the state, and add the tables' new rows.

        The whole file is written, with its `description`, unless it is as this object left it. So
        a run goes on if its file is moved or deleted, or another process writes to the same path.
        """
        with files.naming_path(self._path):
            with suppress(FileNotFoundError, PermissionError), self._path.open("r+b") as file:
                files.lock(file)
                if self._commit is not None and _last_commit(file) == self._commit:
                    self._update(file, self._commit, kind, state, tables, is_last)
                    return

            def create(file: IO[bytes]) -> None:
                empty = self._start(file, kind, description(), tables)
                self._update(file, empty, kind, state, tables, is_last)

            files.write_atomically(self._path, create)

    def _start(
        self,
        file: IO[bytes],
        kind: str,
        description: Mapping[str, Any],
        tables: Mapping[str, Table],
    ) -> _Commit:
        """Write what never changes, and give a commit that has no rows and no state."""
        layout = {
            name: [values.dtype.newbyteorder("<").str, list(values.shape)]
            for name, (values, _) in tables.items()
        }
        file.write(_MAGIC)
        archive = _packed(kind, {"description": description, "tables": layout})
        extent = _Extent(_HEADER_BYTES, 0, 0).extend(file, archive)
        self._places, self._tables_end = _places(layout, extent.end)
        self._filled = {name: np.zeros((len(t.values), 2), np.int64) for name, t in tables.items()}
        return _Commit(0, extent, _Extent(self._tables_end, 0, 0))

    def _append_rows(self, file: IO[bytes], name: str, table: Table) -> None:
        place, filled = self._places[name], self._filled[name]
        for chain in np.flatnonzero(filled[:, 0] < table.counts).tolist():
            (start, checksum), stop = filled[chain].tolist(), table.counts[chain]
            extent = _Extent(place.chain_offset(chain), start * place.row_bytes, checksum)
            rows = np.ascontiguousarray(table.values[chain, start:stop], place.dtype)
            filled[chain] = stop, extent.extend(file, rows.reshape(-1).view(np.uint8).data).checksum

    def _update(
        self,
        file: IO[bytes],
        commit: _Commit,
        kind: str,
        state: Mapping[str, Any],
        tables: Mapping[str, Table],
        is_last: bool,
    ) -> None:
        self._commit = None  # if this write fails, the next starts a new file
        for name, table in tables.items():
            self._append_rows(file, name, table)
        archive = _packed(kind, {"state": state, "filled": self._filled})
        commit = self._replace_state(file, commit, archive)
        if is_last:  # move the state next to the tables, and give back the space of the others
            while commit.state.offset > self._tables_end:
                commit = self._replace_state(file, commit, archive)
            file.truncate(commit.state.end)
        self._commit = commit

    def _replace_state(self, file: IO[bytes], commit: _Commit, archive: bytes) -> _Commit:
        """Put the state before the last one if it fits there, or else after it, and commit it."""
        fits_before = self._tables_end + len(archive) <= commit.state.offset
        start = _Extent(self._tables_end if fits_before else commit.state.end, 0, 0)
        commit = replace(commit, number=commit.number + 1, state=start.extend(file, archive))
        commit.write(file)
        return commit
