"""Opening a neighbour file, and detecting its format."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from gpustat._base import names
from gpustat._base.warnings import DataWarning, warn
from gpustat._graph.edges import read_edges
from gpustat._graph.links import LineError, assemble, integer_digits, is_number, lookalikes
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
_FORMAT_BY_SUFFIX = {".gal": "gal", ".graph": "inla", ".adj": "inla", ".gwt": "gwt", ".kwt": "gwt"}
_READERS_WITH_COUNT = {"gal": read_records, "gwt": read_gwt, "inla": read_inla}
_DETECTION_LINES = 1000


def _split_words(content: Iterable[tuple[int, str]]) -> list[Row]:
    return [(line, tuple(text.split())) for line, text in content]


def _are_records(content: Text) -> bool:
    try:
        read_records(_split_words(content))
    except LineError:
        return False
    return True


def _detect_format(content: Text, hint: str | None) -> str:
    """Detect the format from the first lines. `hint` is the format that the suffix suggests."""
    head = list(islice(content, _DETECTION_LINES))
    top = "\n".join(text for _, text in head)
    if top.startswith("list(") or ASSIGNMENT.search(top):
        return "winbugs"
    first, *body = (words for _, words in _split_words(head))
    if first[0].isdecimal() and (len(first) == 1 or integer_digits(first[1])):
        is_geoda = has_geoda_header(first)
        is_table = all(len(words) == len(first) for words in body)
        is_hinted = hint in ("gal", "inla")
        # GAL puts an area's neighbours on a line of their own, and INLA does not. An island's
        # record is the same in both, so look at the first area that has links.
        linked = next((words for words in body if words[1:] != ("0",)), ())
        record_format = "gal" if is_geoda or (len(linked) == 2 and hint != "inla") else "inla"
        # Text in the first line suggests a header, unless every later row ends with text, as in an
        # edge list.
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
            return record_format
        if is_table and body and not is_hinted and (not is_geoda or first[1] == "1"):
            return "edges"
        if (is_hinted and not is_table) or ((body or len(first) > 3) and _are_records(content)):
            return record_format
    return "edges"


def read_neighbours(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    weights: bool | None = None,
    header: bool | None = None,
) -> Neighbours:
    r"""Read the areas and links in a GAL, GWT, INLA, WinBUGS or edge-list file.

    Parameters
    ----------
    path : str or path
        The file. Its encoding may be UTF-8, Windows-1252, or UTF-16 with a byte-order mark.
    format : {"gal", "gwt", "inla", "winbugs", "edges"}, optional
        By default the format is detected from the content. "kwt" is another name for "gwt",
        and "csv" for "edges".
    weights : bool, optional
        Whether to use the file's values as the weights of the links. By default every link
        has weight 1, because a GWT file's values are often distances, and a `DataWarning` is
        issued if the file itself calls them weights. False ignores them without a warning.
    header : bool, optional
        Whether an edge list has a row of column names. It is needed only if that cannot be
        told from the ids, and an error then asks for it.

    Returns
    -------
    Neighbours
        The graph, with its ids sorted. They are integers if all are written as plain integers,
        and otherwise strings. Self-links are dropped, and repeated links count once. One-way
        links are kept, except that an edge list with no link in both directions is taken as
        undirected.

    Raises
    ------
    ValueError
        If the file is malformed. The message names the line.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "links.csv")
    ...     _ = path.write_text("from,to\nKent,Surrey\nSurrey,Hampshire\n")
    ...     gs.car.read_neighbours(path)
    <Neighbours: 3 areas ('Hampshire', 'Kent', 'Surrey'), 2 two-way links>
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
    """Read a file, given arguments that are already checked.

    With `is_for_model`, a file with more areas than a model allows fails before its links are
    parsed.
    """
    name, file, use_values = os.fspath(path), Path(os.path.expanduser(path)), bool(weights)
    try:
        content = Text(file.read_bytes())
        format = format or _detect_format(content, _FORMAT_BY_SUFFIX.get(file.suffix.lower()))
        if format == "edges":
            links = read_edges(content, header, use_values, is_for_model)
        elif format == "winbugs":
            links = read_bugs(content.lines, is_for_model)
        else:
            if is_for_model:
                limits.check_axis(split_header(_split_words(islice(content, 1)))[0])
            links = _READERS_WITH_COUNT[format](_split_words(content))
        graph = assemble(links, use_values)
    except LineError as error:
        as_format = f" as {_FORMATS[format]}" if format else ""
        raise ValueError(f"cannot read {name}{as_format}: {error}") from None

    if links.warning:
        warn(f"in {name}, {links.warning}", DataWarning)
    if alike := lookalikes(graph.ids):
        warn(f"in {name}, {names.quote(alike)} look alike, but are separate areas", DataWarning)
    if weights is None and links.are_weights and graph._has_unused_values:
        warn(
            f"the weights in {name} were left out, so every link counts as 1; pass weights=True to "
            "use them, or weights=False to leave them out without this warning",
            DataWarning,
        )
    return graph
