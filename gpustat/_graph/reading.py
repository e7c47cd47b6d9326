"""Opening a neighbour file, and finding its format."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from gpustat._base import names
from gpustat._base.warnings import DataWarning, warn
from gpustat._graph.edges import read_edges
from gpustat._graph.links import LineError, assemble, is_number, lookalikes, whole
from gpustat._graph.neighbours import Neighbours
from gpustat._graph.records import (
    Row,
    has_geoda_header,
    read_gwt,
    read_inla,
    read_records,
    split_header,
)
from gpustat._graph.text import Text
from gpustat._graph.winbugs import ASSIGNMENT, read_bugs
from gpustat._input import arguments, limits

_FORMATS = {
    "gal": "GAL",
    "gwt": "GWT",
    "inla": "INLA",
    "winbugs": "WinBUGS",
    "edges": "an edge list",
}
_ALIASES = {"kwt": "gwt", "csv": "edges"}
_HINTS = {".gal": "gal", ".graph": "inla", ".adj": "inla", ".gwt": "gwt", ".kwt": "gwt"}
_COUNTED = {"gal": read_records, "gwt": read_gwt, "inla": read_inla}
_SAMPLE = 1000  # lines from which the format is found


def _words(content: Iterable[tuple[int, str]]) -> list[Row]:
    return [(line, tuple(text.split())) for line, text in content]


def _are_records(content: Text) -> bool:
    try:
        read_records(_words(content))
    except LineError:
        return False
    return True


def _detect(content: Text, hint: str | None) -> str:
    sample = list(islice(content, _SAMPLE))
    top = "\n".join(text for _, text in sample)
    if top.startswith("list(") or ASSIGNMENT.search(top):
        return "winbugs"
    first, *body = (words for _, words in _words(sample))
    if first[0].isdecimal() and (len(first) == 1 or whole(first[1])):
        is_geoda = has_geoda_header(first)
        is_table = all(len(words) == len(first) for words in body)
        is_hinted = hint in ("gal", "inla")
        # GAL puts an area's neighbours on a line of their own. An island shows nothing.
        linked = next((words for words in body if words[1:] != ("0",)), ())
        records = "gal" if is_geoda or (len(linked) == 2 and hint != "inla") else "inla"
        # The header's text would recur down the table if it were a column of an edge list.
        has_text = is_geoda and not all(map(is_number, first))
        is_column = bool(body) and is_table and not any(is_number(words[-1]) for words in body)
        is_header = len(first) == 1 or (has_text and not is_column)
        triples = [words for words in body if len(words) == 3]
        if 2 * len(triples) > len(body):
            # In INLA, a line of three words has a count of 1.
            is_inla = (
                is_hinted
                or 3 * sum(words[1] != "1" for words in triples) < len(triples)
                or any(len(words) > 3 or words[1:] == ("0",) for words in body)
            )
            if (is_header and (is_geoda or not is_inla)) or (is_geoda and len(first) != 3):
                return "gwt"
        if is_header:
            return records
        if is_table and body and not is_hinted and (not is_geoda or first[1] == "1"):
            return "edges"
        if (is_hinted and not is_table) or ((body or len(first) > 3) and _are_records(content)):
            return records
    return "edges"


def read_neighbours(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    weights: bool | None = None,
    header: bool | None = None,
) -> Neighbours:
    """Read the areas and links in a GAL, GWT, INLA, WinBUGS or edge-list file.

    Parameters
    ----------
    path : str or path
        The file.
    format : {"gal", "gwt", "inla", "winbugs", "edges"}, optional
        By default it is found from the content. "kwt" and "csv" are also understood.
    weights : bool, optional
        Whether the file's values weight the links. By default every link has weight 1, because a
        GWT's values are often distances, and there is a `DataWarning` if the file itself calls
        them weights. False leaves them out without a warning.
    header : bool, optional
        Whether an edge list has a row of column names. It is needed only where the ids leave that
        in doubt, and an error then asks for it.

    Returns
    -------
    Neighbours
        The ids are sorted. They are integers if all are written as plain integers, and otherwise
        strings. Self-links are dropped, and repeated links count once. One-way links are kept,
        except that an edge list with no link in both directions is taken as undirected.

    Raises
    ------
    ValueError
        If the file is malformed. The message names the line.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the name of a file, not {type(path).__name__}")
    if format is not None:
        format = format.lower() if isinstance(format, str) else format
        format = arguments.choice(format, "format", [*_FORMATS, *_ALIASES])
        format = _ALIASES.get(format, format)
    weights = None if weights is None else arguments.flag(weights, "weights")
    header = None if header is None else arguments.flag(header, "header")
    return read_file(path, format, weights, header)


def read_file(
    path: str | os.PathLike[str],
    format: str | None = None,
    weights: bool | None = None,
    header: bool | None = None,
    is_for_model: bool = False,
) -> Neighbours:
    """Take checked arguments. A model's limit on areas is held before the links are parsed."""
    name, file, use_values = os.fspath(path), Path(os.path.expanduser(path)), bool(weights)
    try:
        content = Text(file.read_bytes())
        format = format or _detect(content, _HINTS.get(file.suffix.lower()))
        if format == "edges":
            links = read_edges(content, header, use_values, is_for_model)
        elif format == "winbugs":
            links = read_bugs(content.lines, is_for_model)
        else:
            if is_for_model:
                limits.check_axis(split_header(_words(islice(content, 1)))[0])
            links = _COUNTED[format](_words(content))
        graph = assemble(links, use_values)
    except LineError as error:
        manner = f" as {_FORMATS[format]}" if format else ""
        raise ValueError(f"cannot read {name}{manner}: {error}") from None

    if links.doubt:
        warn(f"in {name}, {links.doubt}", DataWarning)
    if alike := lookalikes(graph.ids):
        warn(f"in {name}, {names.quote(alike)} look alike, but are separate areas", DataWarning)
    if weights is None and links.are_weights and graph._has_unused_values:
        warn(
            f"the weights in {name} were left out, so every link counts as 1; pass weights=True to "
            "use them, or weights=False to leave them out without this warning",
            DataWarning,
        )
    return graph
