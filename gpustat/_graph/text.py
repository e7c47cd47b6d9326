"""Decoding a neighbour file into lines of text."""

import codecs
import re
from collections.abc import Iterator
from itertools import filterfalse, islice

from gpustat._graph.links import LineError

# Tried in this order, after any encoding that a byte-order mark declares. Latin-1 accepts all
# bytes, which keeps UnicodeDammit from going on to guess. A file that needs Latin-1 is refused.
_ENCODINGS = ["utf-8", "cp1252", "latin-1"]

_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0e-\x1f]")
_NOT_PLAIN_ASCII = re.compile("[^\t-\r -\x7f]")
_DOS_END_OF_FILE = "\x1a"
_BLANK_OR_COMMENT = re.compile(r"\s*(?:#+(?:\s|$)|$)")


class Text:
    """The lines of a file in UTF-8 or Windows-1252, or in Unicode with a byte-order mark.

    Iterating yields the number and the text of each line that is neither blank nor a comment.
    """

    def __init__(self, data: bytes) -> None:
        from bs4.dammit import UnicodeDammit

        if data in (b"", codecs.BOM_UTF8):  # for which UnicodeDammit would log a warning
            raise LineError(1, "the file is empty")
        decoded = UnicodeDammit(data, user_encodings=_ENCODINGS)
        text = (decoded.unicode_markup or "").removesuffix(_DOS_END_OF_FILE)
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        # A file with a byte-order mark is damaged unless all of it is valid in that encoding.
        encoding, declared = decoded.original_encoding, decoded.detector.sniffed_encoding
        is_damaged = declared is not None and (encoding != declared or "\ufffd" in text)
        has_bad_accents = is_damaged or encoding == "latin-1"
        if bad := (_NOT_PLAIN_ASCII if has_bad_accents else _CONTROL_CHARACTER).search(text):
            line = text.count("\n", 0, bad.start()) + 1
            raise LineError(line, "this is not plain text; save the file as UTF-8")
        self.lines = text.split("\n")
        if not self.last_lines(1):
            raise LineError(1, "the file is empty")

    def __iter__(self) -> Iterator[tuple[int, str]]:
        numbered = enumerate(self.lines, 1)
        return ((line, text) for line, text in numbered if not _BLANK_OR_COMMENT.match(text))

    def last_lines(self, count: int) -> list[str]:
        """Return the last `count` lines that are neither blank nor comments."""
        backwards = filterfalse(_BLANK_OR_COMMENT.match, reversed(self.lines))
        return list(islice(backwards, count))[::-1]
