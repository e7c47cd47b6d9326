"""The container of saved results: a NumPy ``.npz`` archive with a JSON header, and no pickle.

docs/files.md describes the format.
"""

import datetime
import decimal
import json
import math
import os
import secrets
import sys
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base.reparsing import repeated_if_disturbed
from gpustat._core import DeviceError
from gpustat._input.arrays import is_pandas

FORMAT = "gpustat"
VERSION = 2

_MAX_GROWTH = 4  # of a file's members over the file itself; `write` does not compress them
_MAX_EXPONENT = 10_000  # of a decimal


class RefusedError(Exception):
    """A sound file cannot be opened as things stand. The message completes "cannot load X:"."""


def _zone(time: datetime.datetime) -> str | None:
    """Give the name of a time's zone, from zoneinfo, pytz or dateutil, unless it is one offset."""
    zone: Any = time.tzinfo
    path = getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    name: str | None = getattr(zone, "key", None) or getattr(zone, "zone", None) or path or None
    if zone is not None and name is None and zone.utcoffset(None) is None:
        raise TypeError(f"a file cannot hold the time zone {zone!r}; use one with a name")
    return name


def _tagged(value: Any, arrays: dict[str, NDArray[Any]], has_unit: bool = False) -> tuple[str, Any]:
    """Give the tag and the content of a value that JSON has no form for."""
    if isinstance(value, np.generic):
        plain = value.astype(np.int64) if value.dtype.kind in "mM" else value
        return "numpy", [value.dtype.str, _encode(plain, arrays)]
    if isinstance(value, float):
        return "float", repr(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiubU":
        arrays[name := f"array{len(arrays)}"] = value
        return "array", name
    if isinstance(value, Mapping):
        return "dict", _encode(list(map(list, value.items())), arrays)
    if isinstance(value, tuple):
        # As a level, it is named by its members' repr, which shows their types.
        return "tuple", [_encode(each, arrays, keeps_type=True) for each in value]
    if is_pandas(value, "Timestamp", "Timedelta") and not has_unit:
        return "unit", [{"$": _tagged(value, arrays, True)}, value.unit]
    if isinstance(value, datetime.datetime) and (zone := _zone(value)):
        return "zoned", [value.isoformat(), zone]
    if isinstance(value, datetime.timedelta):
        return "duration", str(value)
    if isinstance(value, datetime.date):
        return "time" if isinstance(value, datetime.datetime) else "date", value.isoformat()
    if isinstance(value, decimal.Decimal):
        return "decimal", str(value)
    if is_pandas(value, "Interval"):
        return "interval", _encode([value.left, value.right, value.closed], arrays)
    if is_pandas(value, "Period"):
        return "period", [str(value), value.freqstr]
    raise TypeError(f"a file cannot hold {value!r}; use text or numbers for levels and classes")


def _encode(value: Any, arrays: dict[str, NDArray[Any]], keeps_type: bool = False) -> Any:
    if isinstance(value, np.generic):
        if keeps_type or value.dtype.kind in "mM":
            return {"$": _tagged(value, arrays)}
        value = float(value) if isinstance(value, np.floating) else value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [_encode(each, arrays) for each in value]
    if isinstance(value, Mapping) and all(isinstance(k, str) and k != "$" for k in value):
        return {key: _encode(each, arrays) for key, each in value.items()}
    return {"$": _tagged(value, arrays)}


def can_hold(value: object) -> bool:
    """Say whether a value could be written."""
    try:
        _encode(value, {})
    except TypeError:
        return False
    return True


def _numpy_scalar(content: list[Any]) -> Any:
    dtype, value = np.dtype(content[0]), content[1]
    if dtype.kind == "U":
        return np.str_(value)
    if dtype.kind not in "biufmM" or isinstance(value, list):
        raise ValueError(f"{dtype} is not the type of a number")
    return np.array(value, dtype)[()]


def _decimal(text: str) -> decimal.Decimal:
    if abs((value := decimal.Decimal(text)).adjusted()) > _MAX_EXPONENT:
        raise ValueError("a decimal is out of range")
    return value


def _decode(entry: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Any:
    if "$" not in entry:
        return entry
    tag, content = entry["$"]
    plain: dict[str, Any] = {
        "float": float,
        "array": arrays.pop,  # once, or a small file could stand for a vast one
        "numpy": _numpy_scalar,
        "unit": lambda own: own[0].as_unit(own[1]),
        "dict": dict,
        "tuple": tuple,
        "date": datetime.date.fromisoformat,
        "decimal": _decimal,
    }
    if tag in plain:
        return plain[tag](content)
    import pandas as pd

    if tag == "zoned":
        return pd.Timestamp(content[0]).tz_convert(content[1])
    if tag in ("time", "duration"):
        return pd.Timestamp(content) if tag == "time" else pd.Timedelta(content)
    return {"interval": pd.Interval, "period": pd.Period}[tag](*content)


def located(path: str | os.PathLike[str]) -> Path:
    """Give the absolute form of a caller's path."""
    return Path(os.fsdecode(path)).expanduser().absolute()


def _partial_prefix(target: Path) -> str:
    return f".gpustat-{zlib.crc32(os.fsencode(target.name)):08x}-"


def _lock(file: IO[bytes], waits: bool) -> None:
    """Hold a file until it is closed or the process ends. Windows holds any file that is open."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))


def remove_partials(path: str | os.PathLike[str]) -> None:
    """Delete what a process left behind that was killed while it wrote to this path."""
    target = located(path).resolve()
    for partial in target.parent.glob(f"{_partial_prefix(target)}*.partial"):
        with suppress(OSError), ExitStack() as held:  # it is still being written, or has gone
            if sys.platform != "win32":
                _lock(held.enter_context(partial.open("rb")), waits=False)
            partial.unlink()


def _write_beside(target: Path, arrays: Mapping[str, Any]) -> bool:
    """Write a new file, and rename it. Gives False if another writer took it for a leftover."""
    partial = target.with_name(f"{_partial_prefix(target)}{secrets.token_hex(8)}.partial")
    try:
        with ExitStack() as held:
            file = held.enter_context(partial.open("xb"))
            with suppress(OSError):  # where there are no locks, nobody can take it either
                _lock(file, waits=True)
            try:
                if target.exists():
                    partial.chmod(target.stat().st_mode & 0o777)
                np.savez(file, **arrays)
                file.flush()
                os.fsync(file.fileno())
                if sys.platform == "win32":  # which cannot rename an open file
                    held.close()
                partial.replace(target)
            except FileNotFoundError:
                return False
        return True
    finally:
        partial.unlink(missing_ok=True)


def write(path: str | os.PathLike[str], kind: str, content: Mapping[str, Any]) -> None:
    """Write beside the path and then rename, so that a reader finds the old file or the new."""
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "kind": kind}
    arrays["content"] = json.dumps(_encode(content, arrays), allow_nan=False)
    arrays["header"] = json.dumps(header)
    for name in ("content", "header"):
        arrays[name] = np.frombuffer(arrays[name].encode(), np.uint8)
    target = located(path).resolve()
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise OSError(f"{os.fspath(path)!r} is not a regular file, and saving would replace it")
    try:
        remove_partials(target)
        while not _write_beside(target, arrays):
            pass
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    except ValueError as error:  # zipfile's, when it is closed in the middle of a member
        if isinstance(error.__context__, KeyboardInterrupt):
            raise error.__context__ from None
        raise


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turn whatever goes wrong in using a file's content into a ValueError that starts so."""
    try:
        yield
    except RefusedError as error:
        raise ValueError(f"{failure}: {error}") from None
    except (OSError, MemoryError, DeviceError):
        raise
    except Exception as error:  # zipfile, NumPy, json and ast each have their own kinds
        raise ValueError(f"{failure}: it is damaged or cut short ({error!r})") from error


def _read_array(archive: zipfile.ZipFile, name: str, room: int) -> NDArray[Any]:
    """Read a member, unless its shape claims more elements than the file has `room` for."""
    with archive.open(name) as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError(f"{name} has an unknown header")
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
    if math.prod(max(length, 1) for length in shape) * max(dtype.itemsize, 1) > room:
        raise ValueError(f"{name} claims the shape {shape}")
    return np.lib.format.read_array(archive.open(name))


@repeated_if_disturbed
def read(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any]]:
    """Give a file's kind and content. Call it within `explained`."""
    with located(path).open("rb") as file:
        if file.read(2) != b"PK":
            raise RefusedError("it is not a file that gpustat saved")
        try:
            with zipfile.ZipFile(file) as archive:
                if "header.npy" not in archive.namelist():
                    raise RefusedError("it is not a file that gpustat saved")
                room = _MAX_GROWTH * os.fstat(file.fileno()).st_size + (1 << 20)
                members = archive.infolist()
                # Only these two methods unpack no further than the size that a member states.
                is_bounded = {own.compress_type for own in members} <= {
                    zipfile.ZIP_STORED,
                    zipfile.ZIP_DEFLATED,
                }
                if not is_bounded or sum(own.file_size for own in members) > room:
                    raise RefusedError(
                        "it unpacks to far more than its size, as no saved file does"
                    )
                if damaged := archive.testzip():
                    raise ValueError(f"{damaged} fails its checksum")
                arrays = {
                    name.removesuffix(".npy"): _read_array(archive, name, room)
                    for name in archive.namelist()
                }
        except OSError as error:  # as from seeking to a damaged position
            raise ValueError(error) from error
    header = json.loads(arrays["header"].tobytes())
    if header["format"] != FORMAT:
        raise RefusedError("it is not a file that gpustat saved")
    if header["version"] > VERSION:
        raise RefusedError(
            f"it has format version {header['version']}, and this gpustat reads up to {VERSION}; "
            "upgrade gpustat"
        )
    content = json.loads(arrays["content"].tobytes(), object_hook=lambda e: _decode(e, arrays))
    return header["kind"], content
