"""The container of saved results: a NumPy ``.npz`` archive with a JSON header, and no pickle.

docs/files.md describes the format.
"""

import datetime
import decimal
import json
import math
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _inputs
from gpustat._core import DeviceError
from gpustat._reparsing import repeated_if_disturbed

FORMAT = "gpustat"
VERSION = 1


class RefusedError(Exception):
    """A sound file cannot be opened as things stand. The message completes "cannot load X:"."""


def _zone(time: datetime.datetime) -> str | None:
    """Give the name of a time's zone, from zoneinfo or pytz."""
    return getattr(time.tzinfo, "key", None) or getattr(time.tzinfo, "zone", None)


def _tagged(value: Any, arrays: dict[str, NDArray[Any]]) -> tuple[str, Any]:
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
    if isinstance(value, datetime.datetime) and (zone := _zone(value)):
        return "zoned", [value.isoformat(), zone]
    if isinstance(value, datetime.timedelta):
        return "duration", str(value)
    if isinstance(value, datetime.date):
        return "time" if isinstance(value, datetime.datetime) else "date", value.isoformat()
    if isinstance(value, decimal.Decimal):
        return "decimal", str(value)
    if _inputs.is_pandas(value, "Interval"):
        return "interval", _encode([value.left, value.right, value.closed], arrays)
    if _inputs.is_pandas(value, "Period"):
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


def _decode(entry: dict[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Any:
    if "$" not in entry:
        return entry
    tag, content = entry["$"]
    plain: dict[str, Any] = {
        "float": float,
        "array": arrays.__getitem__,
        "numpy": lambda own: np.array(own[1], own[0])[()],
        "dict": dict,
        "tuple": tuple,
        "date": datetime.date.fromisoformat,
        "decimal": decimal.Decimal,
    }
    if tag in plain:
        return plain[tag](content)
    from gpustat._late import pd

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


def remove_partials(path: str | os.PathLike[str]) -> None:
    """Delete what a process left behind that was killed while it wrote to this path."""
    target = located(path).resolve()
    for partial in target.parent.glob(f"{_partial_prefix(target)}*.partial"):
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
    partial = target.with_name(f"{_partial_prefix(target)}{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode & 0o777)
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    except ValueError as error:  # zipfile's, when it is closed in the middle of a member
        if isinstance(error.__context__, KeyboardInterrupt):
            raise error.__context__ from None
        raise
    finally:
        partial.unlink(missing_ok=True)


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
                if damaged := archive.testzip():  # first, or a damaged shape could exhaust memory
                    raise ValueError(f"{damaged} fails its checksum")
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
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
