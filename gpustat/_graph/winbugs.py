"""Reading WinBUGS's format: an R list of `num`, `adj`, and perhaps `weights` and `sumNumNeigh`."""

import re
from dataclasses import dataclass

from gpustat._graph.links import LineError, Links, excerpt, is_number, parse_count
from gpustat._graph.neighbours import counted
from gpustat._input import limits

ASSIGNMENT = re.compile(r"""\b(num|adj|weights|sumNumNeigh)["'`]?\s*(?:=|<-)\s*(c\s*\()?""")
_SCALAR = re.compile(r"[^\s,;)]*")
_RANGE = re.compile(r"([0-9]{1,9}):([0-9]{1,9})")


@dataclass
class _Vector:
    """An R vector as text: the line where it starts, its entries, and the line of each entry."""

    line: int
    words: list[str]
    lines: list[int]

    def counts(self, what: str) -> list[int]:
        """Read the entries as counts."""
        parsed: dict[str, int] = {}
        for word, line in zip(self.words, self.lines, strict=True):
            if word not in parsed:
                parsed[word] = parse_count(word, line, what)
        return [parsed[word] for word in self.words]


def _parse_vector(text: str, match: re.Match[str]) -> _Vector:
    start = match.end()
    vector = _Vector(text.count("\n", 0, match.start()) + 1, [], [])
    if match[2]:
        if (end := text.find(")", start)) < 0:
            raise LineError(vector.line, f"the bracket after {match[1]} is never closed")
        content = text[start:end]
    else:
        content = next(_SCALAR.finditer(text, start))[0]
    if run := _RANGE.fullmatch(content):  # R's dput writes consecutive numbers as first:last
        first, last = int(run[1]), int(run[2])
        step = 1 if first <= last else -1
        if abs(last - first) < len(text):
            content = " ".join(map(str, range(first, last + step, step)))
    for line, part in enumerate(content.split("\n"), text.count("\n", 0, start) + 1):
        words = [word.removesuffix("L") for word in part.replace(",", " ").split()]
        vector.words += words
        vector.lines += [line] * len(words)
    return vector


def _parse_vectors(lines: list[str], is_for_model: bool) -> dict[str, _Vector]:
    text = "\n".join(line.partition("#")[0] for line in lines)
    sizes = (match for match in ASSIGNMENT.finditer(text) if match[1] == "num")
    if is_for_model and (num := next(sizes, None)):
        limits.check_axis(len(_parse_vector(text, num).words))
    vectors: dict[str, _Vector] = {}
    for match in ASSIGNMENT.finditer(text):
        vector = _parse_vector(text, match)
        if vectors.setdefault(match[1], vector) is not vector:
            raise LineError(vector.line, f"{match[1]} is given a second time")
    for name in ("num", "adj"):
        if name not in vectors:
            raise LineError(text.rstrip().count("\n") + 1, f"the file ends without {name} = c(...)")
    return vectors


def read_bugs(lines: list[str], is_for_model: bool) -> Links:
    """Read WinBUGS. Its areas are numbered from 1."""
    vectors = _parse_vectors(lines, is_for_model)
    num, adj = vectors["num"], vectors["adj"]
    counts = num.counts("a number of neighbours in num")
    targets = adj.counts("an area's number in adj")
    if not counts:
        raise LineError(num.line, "the file has no areas")
    length = f"adj lists {counted(len(targets), 'neighbour')}"
    if sum(counts) != len(targets):
        raise LineError(adj.line, f"{length}, but num adds up to {sum(counts):,}")
    if (total := vectors.get("sumNumNeigh")) and total.counts("a count") != [len(targets)]:
        raise LineError(
            total.line, f"sumNumNeigh is {excerpt(' '.join(total.words))}, but {length}"
        )
    for target, line in zip(targets, adj.lines, strict=True):
        if not 1 <= target <= len(counts):
            raise LineError(line, f"adj has {target}, but the areas run from 1 to {len(counts)}")

    areas = [str(i + 1) for i in range(len(counts))]
    sources = [area for area, count in zip(areas, counts, strict=True) for _ in range(count)]
    links = Links(sources, [areas[target - 1] for target in targets], adj.lines, areas=areas)
    if weights := vectors.get("weights"):
        for word, line in zip(weights.words, weights.lines, strict=True):
            if not is_number(word):
                raise LineError(line, f"expected a number in weights, but found {excerpt(word)}")
        if len(weights.words) != len(targets):
            raise LineError(weights.line, f"weights has {len(weights.words):,}, but {length}")
        links.values, links.lines, links.are_weights = weights.words, weights.lines, True
    return links
