"""A neighbour file's bytes as lines of text."""

import codecs
import re
from collections.abc import Iterator
from itertools import filterfalse, islice

from gpustat._graph.links import LineError

_NO_CONTENT = re.compile(r"\s*(?:#+(?:\s|$)|$)")


def _decoded(data: bytes) -> str:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if is_wide else "utf-8-sig"
    text = data.decode(encoding, errors="replace")
    if "\ufffd" in text and not is_wide and not data.startswith(codecs.BOM_UTF8):
        text = data.decode("cp1252", errors="replace")
    text = text.removesuffix("\x1a")  # the end-of-file mark of DOS
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Text:
    """Iterating gives the number and text of each line that is neither blank nor a comment."""

    def __init__(self, data: bytes) -> None:
        text = _decoded(data)
        if bad := re.search("[\x00-\x08\x0e-\x1f\ufffd]", text):
            line = text.count("\n", 0, bad.start()) + 1
            raise LineError(line, "this is not plain text; save the file as UTF-8")
        self.lines = text.split("\n")
        if not self.ending(1):
            raise LineError(1, "the file is empty")

    def __iter__(self) -> Iterator[tuple[int, str]]:
        return (each for each in enumerate(self.lines, 1) if not _NO_CONTENT.match(each[1]))

    def ending(self, count: int) -> list[str]:
        """Give the last lines that have content."""
        return list(islice(filterfalse(_NO_CONTENT.match, reversed(self.lines)), count))[::-1]
