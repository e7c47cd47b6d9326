"""Edge lists: a table with a row for each link."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import filterfalse, groupby, islice

from gpustat._graph.delimited import split_cells
from gpustat._graph.headers import (
    MAX_TITLES,
    SOURCE,
    TARGET,
    WEIGHT,
    split_header,
    words,
)
from gpustat._graph.links import (
    LineError,
    Links,
    are_positions,
    is_number,
    number,
    shown,
    whole,
)
from gpustat._graph.neighbours import counted
from gpustat._graph.placeholders import may_be_missing, refuse_words, sift
from gpustat._graph.records import Row
from gpustat._graph.text import Text
from gpustat._input import limits

_ROW_NUMBERS = re.compile(r"|#|unnamed: 0|\.\.\.1|index|rownames|fid|objectid|edge_?id", re.I)
_ROUNDED = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+")
_FILLER = re.compile(r"0|9{3,30}")
_NAME_THEM = "head the columns of ids 'from' and 'to'"
_BATCH = 32768  # rows between counts of the areas


def _rows_within_limit(rows: Iterator[Row]) -> list[Row]:
    """Take the rows, but stop as soon as they must name too many areas for a model.

    Which columns hold ids is not known yet. Two of them do, so there are no fewer areas than the
    second least varied column has values.
    """
    taken = list(islice(rows, MAX_TITLES + 1))
    seen: defaultdict[int, set[str]] = defaultdict(set)
    while batch := list(islice(rows, _BATCH)):
        taken += batch
        for j, column in enumerate(zip(*(cells for _, cells in batch), strict=False)):
            seen[j].update(whole(c) or c for c in filterfalse(may_be_missing, set(column)))
        if len(counts := sorted(len(values) for values in seen.values() if values)) > 1:
            limits.check_axis(counts[1], is_least=True)
    return taken


def _columns(heading: Row | None, rows: list[Row]) -> tuple[list[str] | None, list[list[str]]]:
    """Give the columns that are not empty, and their names."""
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    if heading and any(len(cells) == len(heading[1]) for _, cells in rows):
        width = len(heading[1])
    for line, cells in rows:
        if len(cells) != width or width < 2:
            raise LineError(
                line,
                f"expected {max(width, 2)} columns, but found {len(cells)}: "
                f"{shown(', '.join(cells))}",
            )
        if heading and cells == heading[1]:
            raise LineError(line, "the header is repeated")
    columns = [[cells[j] for _, cells in rows] for j in range(width)]
    filled = [j for j in range(width) if any(columns[j])]
    if len(filled) < 2:
        raise LineError(rows[0][0], "expected two columns of ids, but only one is filled")
    if heading is None:
        return None, [columns[j] for j in filled]
    line, names = heading[0], list(heading[1])
    # R gives its row names no heading.
    if len(names) == width - 1 > 1 and len(set(columns[0])) == len(rows):
        names = ["", *names] if _overlap(columns[1], columns[2]) else names
    if len(names) <= filled[-1]:
        raise LineError(line, f"the header has {counted(len(names), 'name')} for {width} columns")
    return [names[j] for j in filled], [columns[j] for j in filled]


def _overlap(a: list[str], b: list[str]) -> float:
    return len(set(a) & set(b)) / len({*a, *b})


def _is_matrix(names: list[str] | None, columns: list[list[str]]) -> bool:
    count = len(columns[0])
    if count < 3 or len(columns) not in (count, count + 1):
        return False
    square = columns[-count:]
    is_binary = {whole(cell) for column in square for cell in column} <= {"0", "1"}
    return is_binary or (names is not None and names[1:] == columns[0])


def _numbers_the_rows(names: list[str] | None, columns: list[list[str]], line: int) -> bool:
    """Say whether the first of three or more columns is no column of ids."""
    first, second, third = columns[:3]
    if len(set(first)) < len(first) or (names and words(names[2]) & WEIGHT):
        return False
    if names and _ROW_NUMBERS.fullmatch(names[0]):
        return True
    if len(set(third)) == 1 or any(is_number(cell) and not whole(cell) for cell in third):
        return False
    before, after = _overlap(first, second), _overlap(second, third)
    if before and not are_positions(first):
        return False
    if len(columns) > 3 or after > 2 * before:
        return after > 0
    if before > 2 * after or not after:
        return False
    raise LineError(line, f"the first column may hold ids or row numbers; {_NAME_THEM}")


def _roles(names: list[str] | None, columns: list[list[str]], line: int) -> list[int]:
    """Order the columns as source, target and the rest, the likeliest values first."""
    order = list(range(len(columns)))
    named = [words(name) for name in names or [""] * len(columns)]
    weights = [j for j in order if named[j] & WEIGHT]
    source = next((j for j in order if named[j] & SOURCE), None)
    target = next((j for j in order if named[j] & TARGET and j != source), None)
    if source is None or target is None:
        if len(order) == 2 and weights and (source, target) != (None, None):
            raise LineError(line, "expected two columns of ids, but found one, and weights")
        if len(order) > 2 and _numbers_the_rows(names, columns, line):
            order = order[1:]
        if len(set(order) - set(weights)) > 3:
            raise LineError(
                line, f"cannot tell which of {len(order)} columns hold ids; {_NAME_THEM}"
            )
        source, target = sorted(order, key=lambda j: len(order) > 2 and j in weights)[:2]
    # A column ahead of the ids numbers the rows, unless it is headed as weights.
    rest = [j for j in order if j not in (source, target) and (j or j in weights)]
    return [source, target, *sorted(rest, key=lambda j: j not in weights)]


def _codes_for_none(links: Links) -> set[str]:
    """Give the targets that are never a source, are unlike the other ids, and so mark no link.

    Those are the one negative id, and the one code among numbers if it is named once. That code,
    a 0, or a 999 that continues no count, is also one if it only joins areas with no other link.
    Areas 0 and 1 may be each other's only neighbours.
    """
    sources = set(links.sources)
    names = (sources | set(links.targets)) - {""}
    numbers = {int(digits) for name in names if (digits := whole(name))}
    negative = {name for name in names if number(name) < 0}
    odd = {name for name in names if not (whole(name) or may_be_missing(name))}
    found = negative - sources if len(negative) == 1 else set()
    for name in names - sources:
        is_lone = odd == {name}
        is_code = _FILLER.fullmatch(name) and not numbers & {int(name) - 1, int(name) + 1}
        if is_lone or is_code or name == "0":
            pairs = list(zip(links.sources, links.targets, strict=True))
            joined = [source for source, target in pairs if target == name]
            others = {end for pair in pairs if pair[1] != name for end in pair}
            if not (is_lone or is_code) and set(joined) == {"1"}:
                continue
            if others and (others.isdisjoint(joined) or (is_lone and len(joined) == 1)):
                found.add(name)
    return found


def _islands(links: Links) -> list[int]:
    """Give the rows that have no target, once sure that each stands for an island."""
    names = {*links.sources, *links.targets}
    missing, stray = sift(names)
    missing, stray = missing | {""}, stray | (_codes_for_none(links) - missing)
    odd = {name for name in names if not whole(name)}
    rounded = set(filter(_ROUNDED.fullmatch, odd))
    if not names & missing and not rounded and not stray:
        return []
    pairs = list(zip(links.sources, links.targets, strict=True))
    linked = {name for pair in pairs if pair[1] not in missing for name in pair}
    is_numbered = all(map(whole, linked - missing - stray))
    for (source, target), line in zip(pairs, links.lines, strict=True):
        if lost := rounded & {source, target}:
            raise LineError(line, f"a spreadsheet has rounded the id {shown(min(lost))}")
        is_no_island = source in linked or (is_numbered and source in odd)
        if source in missing or (target in missing and is_no_island):
            raise LineError(line, f"an id is missing from {shown(f'{source}, {target}')}")
    refuse_words(links, stray)
    return [at for at, target in enumerate(links.targets) if target in missing]


def _refuse_notes(links: Links) -> None:
    """Refuse a lone row of text among numbered ids, such as a row of units."""
    names = {*links.sources, *links.targets}
    texts = {name for name in names if name and not name[0].isdigit() and not is_number(name)}
    if 0 < len(texts) <= 2 and len(names) > len(texts):
        rows = zip(links.lines, links.sources, links.targets, strict=True)
        found = [row for row in rows if row[1] in texts or row[2] in texts]
        line, source, target = found[0]
        if len(found) == 1 and {source, target} <= texts:
            raise LineError(
                line, f"expected numbered ids, but found {shown(f'{source}, {target}')}"
            )


def _refuse_total(links: Links) -> None:
    """Refuse a last row that would be an island but for a value above every link's."""
    if links.values and not links.targets[-1]:
        *others, last = map(number, links.values)
        if others and all(last > value for value in others):
            raise LineError(
                links.lines[-1],
                f"{shown(links.sources[-1])} looks like a total; "
                "delete the row, or only its value if it is an island",
            )


def read_edges(content: Text, header: bool | None, use_values: bool, is_for_model: bool) -> Links:
    """Read an edge list."""
    cells = split_cells(content)
    rows = _rows_within_limit(cells) if is_for_model else list(cells)
    heading, rows = split_header(rows, header) if rows else (None, [])
    if not rows:
        raise LineError(max(content)[0], "the file ends without a link")
    names, columns = _columns(heading, rows)
    top = (heading or rows[0])[0]
    if _is_matrix(names, columns):
        raise LineError(
            top, "this is a matrix, not a list of links; load it, and pass it to gs.car.graph"
        )
    source, target, *rest = _roles(names, columns, top)
    links = Links(columns[source], columns[target], [line for line, _ in rows])
    links.may_be_undirected = True
    if rest:
        values = columns[rest[0]]
        is_named = bool(names and words(names[rest[0]]) & WEIGHT)
        if use_values and len(rest) > 1 and not is_named:
            raise LineError(top, "several columns could hold the weights; head one 'weight'")
        if use_values or is_named or any(map(is_number, values)):
            links.values = values
            is_indicator = {whole(value) for value in set(values)} == {"0", "1"}
            links.are_weights = is_named or is_indicator
    elif use_values:
        raise LineError(top, "weights=True needs a third column, but there are only ids")
    if header is not False:
        _refuse_notes(links)
    _refuse_total(links)
    for at in _islands(links):
        links.targets[at] = links.sources[at]
    # Unless each area's links stand together, the list gives the areas no order of its own.
    links.has_order = sum(1 for _ in groupby(links.sources)) == len(set(links.sources))
    return links
