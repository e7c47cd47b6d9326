"""The formats that begin with the number of areas: GAL, INLA and GWT."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, islice

from gpustat._graph.links import (
    LineError,
    Links,
    are_positions,
    count_of,
    is_number,
    labels_of,
    shown,
    whole,
)
from gpustat._graph.neighbours import counted
from gpustat._graph.placeholders import refuse_words, sift

# A line's number and its words. A list for each line would keep the garbage collector busy.
Row = tuple[int, tuple[str, ...]]
Record = tuple[int, str, Sequence[str], list[int]]  # line, id, neighbours, and the line of each

# Beyond this many islands after the highest id, a wrong count is the likelier cause.
_MAX_UNSEEN = 10


def has_geoda_header(words: Sequence[str]) -> bool:
    """Say whether a line has the form ``0 n layer field``."""
    if len(words) < 2 or whole(words[1]) is None:
        return False
    return words[0] == "0" or (words[0] == "1" and not all(map(is_number, words[2:])))


def split_header(rows: list[Row]) -> tuple[int, list[Row]]:
    """Give the number of areas, and what follows it."""
    line, words = rows[0]
    text, rest = (words[1], ()) if has_geoda_header(words) else (words[0], words[1:])
    count = count_of(text, line, "the number of areas")
    if not count:
        raise LineError(line, "the file has no areas")
    return count, [(line, rest), *rows[1:]] if rest else rows[1:]


def _records_by_line(rows: list[Row]) -> Iterator[Record]:
    """Read records whose neighbours are on the id's line, or all on the next."""
    remaining = iter(rows)
    for line, words in remaining:
        if len(words) < 2:
            raise LineError(
                line, f"expected an id and its number of neighbours, but found {shown(words[0])}"
            )
        count = count_of(words[1], line, f"the number of neighbours of {shown(words[0])}")
        at, listed = line, words[2:]
        if count and not listed:
            at, listed = next(remaining, (line, ()))
        if len(listed) != count:
            raise LineError(
                at,
                f"area {shown(words[0])} has a count of {count:,}"
                f"{'' if at == line else f' on line {line}'}, but lists "
                f"{counted(len(listed), 'neighbour')}",
            )
        yield line, words[0], listed, [at] * count


def _records_by_word(rows: list[Row]) -> Iterator[Record]:
    """Read records that are wrapped anywhere."""
    words = [word for _, row in rows for word in row]
    lines = [line for line, row in rows for _ in row]
    at = 0
    while at < len(words):
        end = at + 2
        if end <= len(words):
            end += count_of(words[at + 1], lines[at], "a number of neighbours")
        if end > len(words):
            raise LineError(lines[-1], "the file ends within a record")
        yield lines[at], words[at], words[at + 2 : end], lines[at + 2 : end]
        at = end


def _gather(records: Iterator[Record], count: int, header_line: int) -> Links:
    links = Links()
    seen: dict[str, int] = {}
    for line, area, listed, lines in records:
        if area in seen:
            raise LineError(line, f"area {shown(area)} already has a record, on line {seen[area]}")
        if len(seen) == count:
            raise LineError(line, f"the header gives {counted(count, 'area')}, but more follow")
        seen[area] = line
        links.sources += [area] * len(listed)
        links.targets += listed
        links.lines += lines
    if len(seen) < count:
        raise LineError(
            header_line,
            f"the header gives {counted(count, 'area')}, but the file holds {len(seen):,}",
        )
    if not seen.keys() >= set(links.targets):
        at = next(at for at, target in enumerate(links.targets) if target not in seen)
        raise LineError(
            links.lines[at],
            f"area {shown(links.sources[at])} lists {shown(links.targets[at])}, an unknown id",
        )
    links.areas = list(seen)
    return links


def read_records(rows: list[Row]) -> Links:
    """Read GAL, or INLA with nothing after it. They differ only in where their lines break."""
    count, body = split_header(rows)
    try:
        return _gather(_records_by_line(body), count, rows[0][0])
    except LineError:
        with suppress(LineError):
            return _gather(_records_by_word(body), count, rows[0][0])
        # Read by words, a wrong count shows only further on, so the first error is the better.
        raise


def _has_more_records(rest: list[Row], ids: Sequence[str]) -> bool:
    """Say whether the lines after the last record look like records that the header left out."""
    pairs = [words for _, words in rest if len(words) == 2]
    if len({words[1] for words in pairs}) == len(rest) == len(ids) > 1:
        return False  # a renumbering, in which "7 0" is no island
    next_ids = {"0", str(max(map(int, ids)) + 1)} - set(ids)
    for at, (_, words) in enumerate(rest):
        is_record = len(words) > 1 and words[1] == str(len(words) - 2)
        if words[0] in next_ids and (is_record or (at == 0 and all(map(whole, words)))):
            return True
    with suppress(LineError):
        return bool(list(_records_by_line(rest)))
    return False


def _before_the_rest(rows: list[Row]) -> Links | None:
    """Read the records that the header counts, if they are surely the whole graph."""
    count, body = split_header(rows)
    links = _gather(islice(_records_by_word(body), min(count, sys.maxsize)), count, rows[0][0])
    ends = list(accumulate(len(words) for _, words in body))
    if (used := 2 * count + len(links.targets)) not in ends:
        return None
    pairs = set(zip(links.sources, links.targets, strict=True))
    is_whole = are_positions(links.areas) and all(pair[::-1] in pairs for pair in pairs)
    rest = body[ends.index(used) + 1 :]
    return links if is_whole and not _has_more_records(rest, links.areas) else None


def read_inla(rows: list[Row]) -> Links:
    """Read INLA, whose own reader stops after the last record and ignores the rest.

    A wrong count would lose areas or links in that way. So the rest is passed over only if it
    starts on a new line and holds no more records, the ids count from 0 or 1, and every link is
    listed from both ends.
    """
    try:
        return read_records(rows)
    except LineError:
        with suppress(LineError):
            if (links := _before_the_rest(rows)) is not None:
                return links
        raise


def _add_islands(links: Links, count: int, header_line: int) -> None:
    """Name the areas that a GWT's header counts, but that have no line."""
    ids = list(dict.fromkeys(labels_of(links.sources + links.targets).values()))
    if len(ids) == count:
        return
    claim = f"the header gives {counted(count, 'area')}, but the links name {len(ids):,}"
    if len(ids) > count:
        raise LineError(header_line, claim)
    numbers = [label for label in ids if isinstance(label, int)]
    first = 0 if 0 in numbers else 1
    last = first + count - 1
    if not (
        numbers
        and numbers[0] >= 0
        and 0 <= last - numbers[-1] <= _MAX_UNSEEN
        and count <= 2 * len(numbers) + _MAX_UNSEEN
    ):
        raise LineError(
            header_line,
            f"{claim}, and the ids of the others cannot be told; correct the count, or give each "
            "island a line that links it to itself",
        )
    links.areas = list(map(str, range(first, last + 1)))
    if first == 1 and numbers[-1] < last:
        links.doubt = (
            f"{claim}, and neither 0 nor {last} is among them. The ids were taken to run from 1 to "
            f"{last}; to settle it, give each island a line that links it to itself"
        )


def read_gwt(rows: list[Row]) -> Links:
    """Read GWT or KWT."""
    count, body = split_header(rows)
    for line, words in body:
        if len(words) != 3 or not is_number(words[2]):
            raise LineError(
                line, f"expected two ids and a number, but found {shown(' '.join(words))}"
            )
    sources, targets, values = ([words[at] for _, words in body] for at in range(3))
    links = Links(sources, targets, [line for line, _ in body], values)
    refuse_words(links, set.union(*sift({*sources, *targets})))
    _add_islands(links, count, rows[0][0])
    return links
