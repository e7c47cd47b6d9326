"""Reading the formats that begin with the number of areas: GAL, INLA and GWT.

In GAL and INLA, a record is an area's id, its number of neighbours, and those neighbours.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, islice

from gpustat._graph.links import (
    LineError,
    Links,
    are_positions,
    excerpt,
    ids_by_name,
    integer_digits,
    is_number,
    parse_count,
)
from gpustat._graph.neighbours import counted
from gpustat._graph.placeholders import classify_placeholders, refuse_stray_words

# A line's number and its words. These are tuples, since a list for each line slows down the garbage
# collector.
Row = tuple[int, tuple[str, ...]]
Record = tuple[int, str, Sequence[str], list[int]]  # line, id, neighbours, and the line of each

# If a GWT's count implies more islands than this after the highest id, it is probably wrong.
_MAX_TRAILING_ISLANDS = 10


def has_geoda_header(words: Sequence[str]) -> bool:
    """Say whether a line has the form ``0 n layer field``."""
    if len(words) < 2 or integer_digits(words[1]) is None:
        return False
    return words[0] == "0" or (words[0] == "1" and not all(map(is_number, words[2:])))


def split_header(rows: list[Row]) -> tuple[int, list[Row]]:
    """Return the number of areas, and the rows that follow it."""
    line, words = rows[0]
    text, rest = (words[1], ()) if has_geoda_header(words) else (words[0], words[1:])
    count = parse_count(text, line, "the number of areas")
    if not count:
        raise LineError(line, "the file has no areas")
    return count, [(line, rest), *rows[1:]] if rest else rows[1:]


def _records_by_line(rows: list[Row]) -> Iterator[Record]:
    """Read records whose neighbours are on the id's line, or all on the next."""
    remaining = iter(rows)
    for line, words in remaining:
        if len(words) < 2:
            raise LineError(
                line, f"expected an id and its number of neighbours, but found {excerpt(words[0])}"
            )
        count = parse_count(words[1], line, f"the number of neighbours of {excerpt(words[0])}")
        list_line, neighbours = line, words[2:]
        if count and not neighbours:
            list_line, neighbours = next(remaining, (line, ()))
        if len(neighbours) != count:
            raise LineError(
                list_line,
                f"area {excerpt(words[0])} has a count of {count:,}"
                f"{'' if list_line == line else f' on line {line}'}, but lists "
                f"{counted(len(neighbours), 'neighbour')}",
            )
        yield line, words[0], neighbours, [list_line] * count


def _records_by_word(rows: list[Row]) -> Iterator[Record]:
    """Read records whose lines may break anywhere."""
    words = [word for _, row in rows for word in row]
    lines = [line for line, row in rows for _ in row]
    start = 0
    while start < len(words):
        end = start + 2
        if end <= len(words):
            end += parse_count(words[start + 1], lines[start], "a number of neighbours")
        if end > len(words):
            raise LineError(lines[-1], "the file ends within a record")
        yield lines[start], words[start], words[start + 2 : end], lines[start + 2 : end]
        start = end


def _links_from_records(records: Iterator[Record], count: int, header_line: int) -> Links:
    links = Links()
    seen: dict[str, int] = {}
    for line, area, neighbours, lines in records:
        if area in seen:
            raise LineError(
                line, f"area {excerpt(area)} already has a record, on line {seen[area]}"
            )
        if len(seen) == count:
            raise LineError(line, f"the header gives {counted(count, 'area')}, but more follow")
        seen[area] = line
        links.sources += [area] * len(neighbours)
        links.targets += neighbours
        links.lines += lines
    if len(seen) < count:
        raise LineError(
            header_line,
            f"the header gives {counted(count, 'area')}, but the file holds {len(seen):,}",
        )
    if not seen.keys() >= set(links.targets):
        i = next(i for i, target in enumerate(links.targets) if target not in seen)
        raise LineError(
            links.lines[i],
            f"area {excerpt(links.sources[i])} lists {excerpt(links.targets[i])}, an unknown id",
        )
    links.areas = list(seen)
    return links


def read_records(rows: list[Row]) -> Links:
    """Read GAL, or INLA with nothing after the records. They differ only in their line breaks."""
    count, body = split_header(rows)
    try:
        return _links_from_records(_records_by_line(body), count, rows[0][0])
    except LineError:
        with suppress(LineError):
            return _links_from_records(_records_by_word(body), count, rows[0][0])
        # Report the first error. When reading by words, a wrong count is noticed only further on.
        raise


def _has_more_records(rest: list[Row], ids: Sequence[str]) -> bool:
    """Say whether the lines after the last record look like records that the header left out."""
    pairs = [words for _, words in rest if len(words) == 2]
    if len({words[1] for words in pairs}) == len(rest) == len(ids) > 1:
        return False  # a table of new numbers for the areas, in which "7 0" is not an island
    next_ids = {"0", str(max(map(int, ids)) + 1)} - set(ids)
    for i, (_, words) in enumerate(rest):
        is_record = len(words) > 1 and words[1] == str(len(words) - 2)
        if words[0] in next_ids and (is_record or (i == 0 and all(map(integer_digits, words)))):
            return True
    with suppress(LineError):
        return bool(list(_records_by_line(rest)))
    return False


def _read_ignoring_trailer(rows: list[Row]) -> Links | None:
    """Read as many records as the header gives. Return None unless they are the whole graph."""
    count, body = split_header(rows)
    links = _links_from_records(
        islice(_records_by_word(body), min(count, sys.maxsize)), count, rows[0][0]
    )
    ends = list(accumulate(len(words) for _, words in body))
    if (used := 2 * count + len(links.targets)) not in ends:
        return None
    pairs = set(zip(links.sources, links.targets, strict=True))
    is_complete = are_positions(links.areas) and all(pair[::-1] in pairs for pair in pairs)
    rest = body[ends.index(used) + 1 :]
    return links if is_complete and not _has_more_records(rest, links.areas) else None


def read_inla(rows: list[Row]) -> Links:
    """Read INLA's format, in which other text may follow the records.

    INLA's own reader ignores that text, so a wrong count silently loses areas or links. Here it is
    ignored only if it starts on a new line and holds no more records, the ids count from 0 or 1,
    and every link is listed from both ends.
    """
    try:
        return read_records(rows)
    except LineError:
        with suppress(LineError):
            if (links := _read_ignoring_trailer(rows)) is not None:
                return links
        raise


def _add_islands(links: Links, count: int, header_line: int) -> None:
    """Add the areas that a GWT's header counts but that appear in no link."""
    ids = list(dict.fromkeys(ids_by_name(links.sources + links.targets).values()))
    if len(ids) == count:
        return
    mismatch = f"the header gives {counted(count, 'area')}, but the links name {len(ids):,}"
    if len(ids) > count:
        raise LineError(header_line, mismatch)
    numbers = [label for label in ids if isinstance(label, int)]
    first = 0 if 0 in numbers else 1
    last = first + count - 1
    if not (
        numbers
        and numbers[0] >= 0
        and 0 <= last - numbers[-1] <= _MAX_TRAILING_ISLANDS
        and count <= 2 * len(numbers) + _MAX_TRAILING_ISLANDS
    ):
        raise LineError(
            header_line,
            f"{mismatch}, and the ids of the others cannot be told; correct the count, or give "
            "each island a line that links it to itself",
        )
    links.areas = list(map(str, range(first, last + 1)))
    if first == 1 and numbers[-1] < last:
        links.warning = (
            f"{mismatch}, and neither 0 nor {last} is among them. The ids were taken to run from "
            f"1 to {last}; to settle it, give each island a line that links it to itself"
        )


def read_gwt(rows: list[Row]) -> Links:
    """Read GWT or KWT."""
    count, body = split_header(rows)
    for line, words in body:
        if len(words) != 3 or not is_number(words[2]):
            raise LineError(
                line, f"expected two ids and a number, but found {excerpt(' '.join(words))}"
            )
    sources, targets, values = ([words[column] for _, words in body] for column in range(3))
    links = Links(sources, targets, [line for line, _ in body], values)
    refuse_stray_words(links, set.union(*classify_placeholders({*sources, *targets})))
    _add_islands(links, count, rows[0][0])
    return links
