"""Reading an edge list, which is a table with a row for each link."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import filterfalse, groupby, islice

from gpustat._graph.delimited import split_cells
from gpustat._graph.headers import (
    MAX_TITLE_ROWS,
    SOURCE_WORDS,
    TARGET_WORDS,
    WEIGHT_WORDS,
    split_header,
    words_in,
)
from gpustat._graph.links import (
    LineError,
    Links,
    are_positions,
    excerpt,
    integer_digits,
    is_number,
    parse_number,
)
from gpustat._graph.neighbours import counted
from gpustat._graph.placeholders import classify_placeholders, may_be_missing, refuse_stray_words
from gpustat._graph.records import Row
from gpustat._graph.text import Text
from gpustat._input import limits

_ROW_NUMBER_HEADING = re.compile(
    r"|#|unnamed: 0|\.\.\.1|index|rownames|fid|objectid|edge_?id", re.I
)
_ROUNDED_ID = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+")
_NO_LINK_CODE = re.compile(r"0|9{3,30}")
_ADVICE_TO_NAME_COLUMNS = "head the columns of ids 'from' and 'to'"
_ROWS_PER_CHECK = 32768  # between checks of the number of areas


def _rows_within_limit(rows: Iterator[Row]) -> list[Row]:
    """Collect the rows, but fail as soon as they must name more areas than a model allows.

    It is not yet known which two columns hold the ids. Whichever they are, the second smallest
    number of distinct values in a column is a lower bound on the number of areas.
    """
    collected = list(islice(rows, MAX_TITLE_ROWS + 1))
    seen: defaultdict[int, set[str]] = defaultdict(set)
    while batch := list(islice(rows, _ROWS_PER_CHECK)):
        collected += batch
        for j, column in enumerate(zip(*(cells for _, cells in batch), strict=False)):
            seen[j].update(
                integer_digits(cell) or cell for cell in filterfalse(may_be_missing, set(column))
            )
        if len(counts := sorted(len(values) for values in seen.values() if values)) > 1:
            limits.check_axis(counts[1], is_lower_bound=True)
    return collected


def _columns(header_row: Row | None, rows: list[Row]) -> tuple[list[str] | None, list[list[str]]]:
    """Return the headings, or None, and the columns. Empty columns are left out of both."""
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    if header_row and any(len(cells) == len(header_row[1]) for _, cells in rows):
        width = len(header_row[1])
    for line, cells in rows:
        if len(cells) != width or width < 2:
            raise LineError(
                line,
                f"expected {max(width, 2)} columns, but found {len(cells)}: "
                f"{excerpt(', '.join(cells))}",
            )
        if header_row and cells == header_row[1]:
            raise LineError(line, "the header is repeated")
    columns = [[cells[j] for _, cells in rows] for j in range(width)]
    filled = [j for j in range(width) if any(columns[j])]
    if len(filled) < 2:
        raise LineError(rows[0][0], "expected two columns of ids, but only one is filled")
    if header_row is None:
        return None, [columns[j] for j in filled]
    line, names = header_row[0], list(header_row[1])
    # R gives its row names no heading.
    if len(names) == width - 1 > 1 and len(set(columns[0])) == len(rows):
        names = ["", *names] if _overlap(columns[1], columns[2]) else names
    if len(names) <= filled[-1]:
        raise LineError(line, f"the header has {counted(len(names), 'name')} for {width} columns")
    return [names[j] for j in filled], [columns[j] for j in filled]


def _overlap(a: list[str], b: list[str]) -> float:
    """Return the Jaccard similarity of two columns' values."""
    return len(set(a) & set(b)) / len({*a, *b})


def _is_matrix(names: list[str] | None, columns: list[list[str]]) -> bool:
    """Say whether the table is an adjacency matrix instead of a list of links."""
    count = len(columns[0])
    if count < 3 or len(columns) not in (count, count + 1):
        return False
    square = columns[-count:]
    is_binary = {integer_digits(cell) for column in square for cell in column} <= {"0", "1"}
    return is_binary or (names is not None and names[1:] == columns[0])


def _has_row_numbers(names: list[str] | None, columns: list[list[str]], line: int) -> bool:
    """Say whether the first of three or more columns numbers the rows, and holds no ids."""
    first, second, third = columns[:3]
    if len(set(first)) < len(first) or (names and words_in(names[2]) & WEIGHT_WORDS):
        return False
    if names and _ROW_NUMBER_HEADING.fullmatch(names[0]):
        return True
    if len(set(third)) == 1 or any(is_number(cell) and not integer_digits(cell) for cell in third):
        return False
    overlap_12, overlap_23 = _overlap(first, second), _overlap(second, third)
    if overlap_12 and not are_positions(first):
        return False
    if len(columns) > 3 or overlap_23 > 2 * overlap_12:
        return overlap_23 > 0
    if overlap_12 > 2 * overlap_23 or not overlap_23:
        return False
    raise LineError(
        line, f"the first column may hold ids or row numbers; {_ADVICE_TO_NAME_COLUMNS}"
    )


def _order_columns(names: list[str] | None, columns: list[list[str]], line: int) -> list[int]:
    """Order the columns as source, target and the rest, with those named as weights first."""
    order = list(range(len(columns)))
    heading_words = [words_in(name) for name in names or [""] * len(columns)]
    weights = [j for j in order if heading_words[j] & WEIGHT_WORDS]
    source = next((j for j in order if heading_words[j] & SOURCE_WORDS), None)
    target = next((j for j in order if heading_words[j] & TARGET_WORDS and j != source), None)
    if source is None or target is None:
        if len(order) == 2 and weights and (source, target) != (None, None):
            raise LineError(line, "expected two columns of ids, but found one, and weights")
        if len(order) > 2 and _has_row_numbers(names, columns, line):
            order = order[1:]
        if len(set(order) - set(weights)) > 3:
            raise LineError(
                line,
                f"cannot tell which of {len(order)} columns hold ids; {_ADVICE_TO_NAME_COLUMNS}",
            )
        source, target = sorted(order, key=lambda j: len(order) > 2 and j in weights)[:2]
    # An unused first column numbers the rows, unless its heading says that it holds weights.
    rest = [j for j in order if j not in (source, target) and (j or j in weights)]
    return [source, target, *sorted(rest, key=lambda j: j not in weights)]


def _no_link_codes(links: Links) -> set[str]:
    """Return the targets that are codes for "no neighbour" rather than ids.

    A code is never a source. It is one of these:

    - the only negative id;
    - the only name that is not an integer, if it occurs in just one link;
    - that name, a 0, or a run of nines such as 999 that does not differ by 1 from another id, if
      every area that lists it has no other link.

    The exception is a 0 that only area 1 lists, since areas 0 and 1 may be each other's only
    neighbours.
    """
    sources = set(links.sources)
    names = (sources | set(links.targets)) - {""}
    numbers = {int(digits) for name in names if (digits := integer_digits(name))}
    negative = {name for name in names if parse_number(name) < 0}
    non_integers = {name for name in names if not (integer_digits(name) or may_be_missing(name))}
    codes = negative - sources if len(negative) == 1 else set()
    for name in names - sources:
        is_only_non_integer = non_integers == {name}
        is_code = _NO_LINK_CODE.fullmatch(name) and not numbers & {int(name) - 1, int(name) + 1}
        if is_only_non_integer or is_code or name == "0":
            pairs = list(zip(links.sources, links.targets, strict=True))
            listed_by = [source for source, target in pairs if target == name]
            others = {end for pair in pairs if pair[1] != name for end in pair}
            if not (is_only_non_integer or is_code) and set(listed_by) == {"1"}:
                continue
            if others and (
                others.isdisjoint(listed_by) or (is_only_non_integer and len(listed_by) == 1)
            ):
                codes.add(name)
    return codes


def _island_rows(links: Links) -> list[int]:
    """Return the rows that have no target, after checking that each stands for an island."""
    names = {*links.sources, *links.targets}
    missing, stray = classify_placeholders(names)
    missing, stray = missing | {""}, stray | (_no_link_codes(links) - missing)
    non_integers = {name for name in names if not integer_digits(name)}
    rounded = set(filter(_ROUNDED_ID.fullmatch, non_integers))
    if not names & missing and not rounded and not stray:
        return []
    pairs = list(zip(links.sources, links.targets, strict=True))
    linked = {name for pair in pairs if pair[1] not in missing for name in pair}
    is_numbered = all(map(integer_digits, linked - missing - stray))
    for (source, target), line in zip(pairs, links.lines, strict=True):
        if rounded_ids := rounded & {source, target}:
            raise LineError(line, f"a spreadsheet has rounded the id {excerpt(min(rounded_ids))}")
        is_not_island = source in linked or (is_numbered and source in non_integers)
        if source in missing or (target in missing and is_not_island):
            raise LineError(line, f"an id is missing from {excerpt(f'{source}, {target}')}")
    refuse_stray_words(links, stray)
    return [row for row, target in enumerate(links.targets) if target in missing]


def _refuse_notes(links: Links) -> None:
    """Refuse a single row of text among numbered ids, such as a row of units."""
    names = {*links.sources, *links.targets}
    texts = {name for name in names if name and not name[0].isdigit() and not is_number(name)}
    if 0 < len(texts) <= 2 and len(names) > len(texts):
        rows = zip(links.lines, links.sources, links.targets, strict=True)
        text_rows = [row for row in rows if row[1] in texts or row[2] in texts]
        line, source, target = text_rows[0]
        if len(text_rows) == 1 and {source, target} <= texts:
            raise LineError(
                line, f"expected numbered ids, but found {excerpt(f'{source}, {target}')}"
            )


def _refuse_total(links: Links) -> None:
    """Refuse a last row that looks like a total: it has no target, and the largest value."""
    if links.values and not links.targets[-1]:
        *others, last = map(parse_number, links.values)
        if others and all(last > value for value in others):
            raise LineError(
                links.lines[-1],
                f"{excerpt(links.sources[-1])} looks like a total; "
                "delete the row, or only its value if it is an island",
            )


def read_edges(content: Text, header: bool | None, use_values: bool, is_for_model: bool) -> Links:
    """Read an edge list."""
    cells = split_cells(content)
    rows = _rows_within_limit(cells) if is_for_model else list(cells)
    header_row, rows = split_header(rows, header) if rows else (None, [])
    if not rows:
        raise LineError(max(content)[0], "the file ends without a link")
    names, columns = _columns(header_row, rows)
    first_line = (header_row or rows[0])[0]
    if _is_matrix(names, columns):
        raise LineError(
            first_line,
            "this is a matrix, not a list of links; load it, and pass it to gs.car.graph",
        )
    source, target, *rest = _order_columns(names, columns, first_line)
    links = Links(columns[source], columns[target], [line for line, _ in rows])
    links.may_be_undirected = True
    if rest:
        values = columns[rest[0]]
        is_named = bool(names and words_in(names[rest[0]]) & WEIGHT_WORDS)
        if use_values and len(rest) > 1 and not is_named:
            raise LineError(first_line, "several columns could hold the weights; head one 'weight'")
        if use_values or is_named or any(map(is_number, values)):
            links.values = values
            is_indicator = {integer_digits(value) for value in set(values)} == {"0", "1"}
            links.are_weights = is_named or is_indicator
    elif use_values:
        raise LineError(first_line, "weights=True needs a third column, but there are only ids")
    if header is not False:
        _refuse_notes(links)
    _refuse_total(links)
    for row in _island_rows(links):
        links.targets[row] = links.sources[row]
    # The list implies an order of the areas only if each source's links are consecutive.
    links.has_order = sum(1 for _ in groupby(links.sources)) == len(set(links.sources))
    return links
