"""The container of saved results: a NumPy ``.npz`` archive with a JSON header, and no pickle.

The manual's page on saved files describes the format.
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
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base.reparsing import retry_on_ast_race
from gpustat._core import DeviceError
from gpustat._input.arrays import is_pandas

FORMAT = "gpustat"
VERSION = 2

# The most that an archive may unpack to, as a multiple of its size. `write` does not compress.
_MAX_EXPANSION = 4
_MAX_DECIMAL_EXPONENT = 10_000


class RefusedError(Exception):
    """A file is refused for a reason other than damage. The message follows "cannot load X: "."""


def _zone_name(time: datetime.datetime) -> str | None:
    """Give the name of a zoneinfo, pytz or dateutil time zone. A fixed offset may have none."""
    zone: Any = time.tzinfo
    path = getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    name: str | None = getattr(zone, "key", None) or getattr(zone, "zone", None) or path or None
    if zone is not None and name is None and zone.utcoffset(None) is None:
        raise TypeError(f"a file cannot hold the time zone {zone!r}; use one with a name")
    return name


def _tagged(
    value: Any, arrays: dict[str, NDArray[Any]], has_unit: bool = False
) -> tuple[str, object]:
    """Give the tag and the content that stand for a value that JSON cannot hold.

    `has_unit` says that the caller has recorded the resolution of a pandas time or duration.
    """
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
        # A tuple may be a level. Its name then shows its items' types, so those are kept.
        return "tuple", [_encode(item, arrays, keeps_type=True) for item in value]
    if is_pandas(value, "Timestamp", "Timedelta") and not has_unit:
        return "unit", [{"$": _tagged(value, arrays, True)}, value.unit]
    if isinstance(value, datetime.datetime) and (zone := _zone_name(value)):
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


def _encode(value: object, arrays: dict[str, NDArray[Any]], keeps_type: bool = False) -> object:
    """Give a value in a form that JSON can hold. Its NumPy arrays are moved to `arrays`."""
    if isinstance(value, np.generic):
        if keeps_type or value.dtype.kind in "mM":
            return {"$": _tagged(value, arrays)}
        value = float(value) if isinstance(value, np.floating) else value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, Mapping) and all(isinstance(k, str) and k != "$" for k in value):
        return {key: _encode(item, arrays) for key, item in value.items()}
    return {"$": _tagged(value, arrays)}


def can_hold(value: object) -> bool:
    """Say whether `write` can store a value."""
    try:
        _encode(value, {})
    except TypeError:
        return False
    return True


def _numpy_scalar(content: list[Any]) -> object:
    dtype, value = np.dtype(content[0]), content[1]
    if dtype.kind == "U":
        return np.str_(value)
    if dtype.kind not in "biufmM" or isinstance(value, list):
        raise ValueError(f"{dtype} is not the type of a number")
    return np.array(value, dtype)[()]


def _decimal(text: str) -> decimal.Decimal:
    if abs((value := decimal.Decimal(text)).adjusted()) > _MAX_DECIMAL_EXPONENT:
        raise ValueError("a decimal is out of range")
    return value


def _decode(entry: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> object:
    """Undo `_encode` for one JSON object, whose contents have already been decoded."""
    if "$" not in entry:
        return entry
    tag, content = entry["$"]
    decoders: dict[str, Callable[[Any], object]] = {
        "float": float,
        "array": arrays.pop,  # an array may be used once, or a small file could expand hugely
        "numpy": _numpy_scalar,
        "unit": lambda pair: pair[0].as_unit(pair[1]),
        "dict": dict,
        "tuple": tuple,
        "date": datetime.date.fromisoformat,
        "decimal": _decimal,
    }
    if tag in decoders:
        return decoders[tag](content)
    import pandas as pd

    if tag == "zoned":
        return pd.Timestamp(content[0]).tz_convert(content[1])
    if tag in ("time", "duration"):
        return pd.Timestamp(content) if tag == "time" else pd.Timedelta(content)
    return {"interval": pd.Interval, "period": pd.Period}[tag](*content)


def absolute_path(path: str | os.PathLike[str]) -> Path:
    """Give the absolute form of a user's path, with ``~`` expanded."""
    return Path(os.fsdecode(path)).expanduser().absolute()


def _partial_prefix(target: Path) -> str:
    """Give the start of the names of the temporary files that are written for `target`."""
    return f".gpustat-{zlib.crc32(os.fsencode(target.name)):08x}-"


def _lock(file: IO[bytes], waits: bool) -> None:
    """Lock a file until it is closed or the process ends. Windows locks any file that is open."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))


def remove_partials(path: str | os.PathLike[str]) -> None:
    """Delete the temporary files of any process that was killed while it wrote to this path."""
    target = absolute_path(path).resolve()
    for partial in target.parent.glob(f"{_partial_prefix(target)}*.partial"):
        # An OSError means that the file is still being written, or has gone.
        with suppress(OSError), ExitStack() as stack:
            if sys.platform != "win32":
                _lock(stack.enter_context(partial.open("rb")), waits=False)
            partial.unlink()


def lock(file: IO[bytes]) -> None:
    """Wait for a file's lock, if its file system has locks. Closing the file releases it."""
    with suppress(OSError):
        _lock(file, waits=True)


def _write_and_rename(target: Path, fill: Callable[[IO[bytes]], None]) -> bool:
    """Write a temporary file, and rename it to `target`.

    Gives False if another writer's `remove_partials` deleted the file before it was locked.
    """
    partial = target.with_name(f"{_partial_prefix(target)}{secrets.token_hex(8)}.partial")
    try:
        with ExitStack() as stack:
            file = stack.enter_context(partial.open("xb"))
            lock(file)  # without locks, remove_partials deletes nothing either
            try:
                if target.exists():
                    partial.chmod(target.stat().st_mode & 0o777)
                fill(file)
                file.flush()
                os.fsync(file.fileno())
                if sys.platform == "win32":  # which cannot rename an open file
                    stack.close()
                partial.replace(target)
            except FileNotFoundError:
                return False
        return True
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def naming_path(path: str | os.PathLike[str]) -> Iterator[None]:
    """Make the system's errors name the user's path, and not a temporary file or none."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None


def write_atomically(path: str | os.PathLike[str], fill: Callable[[IO[bytes]], None]) -> None:
    """Have `fill` write a file, so that a reader finds either the old one or the whole new one."""
    target = absolute_path(path).resolve()
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise OSError(f"{os.fspath(path)!r} is not a regular file, and saving would replace it")
    with naming_path(path):
        remove_partials(target)
        while not _write_and_rename(target, fill):
            pass


def pack(file: IO[bytes], kind: str, content: Mapping[str, Any]) -> None:
    """Write `content` to an open file, as an archive."""
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "kind": kind}
    arrays["content"] = json.dumps(_encode(content, arrays), allow_nan=False)
    arrays["header"] = json.dumps(header)
    for name in ("content", "header"):
        arrays[name] = np.frombuffer(arrays[name].encode(), np.uint8)
    try:
        np.savez(file, **arrays)
    except ValueError as error:  # zipfile raises this if Ctrl-C interrupts a member
        if isinstance(error.__context__, KeyboardInterrupt):
            raise error.__context__ from None
        raise


def write(path: str | os.PathLike[str], kind: str, content: Mapping[str, Any]) -> None:
    """Save `content` atomically."""
    write_atomically(path, lambda file: pack(file, kind, content))


@contextmanager
def explaining_errors(failure: str) -> Iterator[None]:
    """Turn any error caused by a file's content into a ValueError that starts with `failure`."""
    try:
        yield
    except RefusedError as error:
        raise ValueError(f"{failure}: {error}") from None
    except (OSError, MemoryError, DeviceError):
        raise
    except Exception as error:  # zipfile, NumPy, json and ast each raise their own types
        raise ValueError(f"{failure}: it is damaged or cut short ({error!r})") from error


def _read_array(archive: zipfile.ZipFile, name: str, max_bytes: int) -> NDArray[Any]:
    """Read one array of the archive, unless its header claims more than `max_bytes`."""
    with archive.open(name) as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError(f"{name} has an unknown header")
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
    if math.prod(max(length, 1) for length in shape) * max(dtype.itemsize, 1) > max_bytes:
        raise ValueError(f"{name} claims the shape {shape}")
    return np.lib.format.read_array(archive.open(name))


def _read_arrays(archive: zipfile.ZipFile, file_size: int) -> dict[str, NDArray[Any]]:
    """Check an archive's sizes and checksums, and read all its arrays."""
    if "header.npy" not in archive.namelist():
        raise RefusedError("it is not a file that gpustat saved")
    max_bytes = _MAX_EXPANSION * file_size + (1 << 20)
    members = archive.infolist()
    # With any other compression, zipfile may unpack more than the size that a member states.
    methods = {member.compress_type for member in members}
    is_bounded = methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
    if not is_bounded or sum(member.file_size for member in members) > max_bytes:
        raise RefusedError("it unpacks to far more than its size, as no saved file does")
    if damaged := archive.testzip():
        raise ValueError(f"{damaged} fails its checksum")
    return {
        name.removesuffix(".npy"): _read_array(archive, name, max_bytes)
        for name in archive.namelist()
    }


@retry_on_ast_race
def unpack(file: IO[bytes], size: int) -> tuple[str, dict[str, Any]]:
    """Give the `kind` and `content` that `pack` wrote. Call it within `explaining_errors`."""
    file.seek(0)
    if file.read(2) != b"PK":
        raise RefusedError("it is not a file that gpustat saved")
    try:
        with zipfile.ZipFile(file) as archive:
            arrays = _read_arrays(archive, size)
    except OSError as error:  # a damaged offset makes a seek fail
        raise ValueError(error) from error
    header = json.loads(arrays["header"].tobytes())
    if header["format"] != FORMAT:
        raise RefusedError("it is not a file that gpustat saved")
    if header["version"] > VERSION:
        raise RefusedError(
            f"it has format version {header['version']}, and this gpustat reads up to {VERSION}; "
            "upgrade gpustat"
        )
    content = json.loads(
        arrays["content"].tobytes(), object_hook=lambda entry: _decode(entry, arrays)
    )
    return header["kind"], content


def read(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any]]:
    """Give the `kind` and `content` that `write` saved. Call it within `explaining_errors`."""
    with absolute_path(path).open("rb") as file:
        return unpack(file, os.fstat(file.fileno()).st_size)
