"""Keep the end of a stream of any length, and the likeliest errors of the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from pytest_error_triage.classify.output import reported_bug
from pytest_error_triage.classify.ranking import points_for_repeats, wording_points
from pytest_error_triage.classify.text import undecorated
from pytest_error_triage.text.clipping import bounded

#: How much of the end is kept whole.
KEPT_BYTES = 256 * 1024
#: Before the end, a line is read only if it holds one of these, once its punctuation is spaces.
#: A search for plain words is many times as fast as one for a pattern.
_MARKS = (
    *("error ", " fail", " fatal", " panic", "exception ", " assert", " expect", " want"),
    *(" undefined", " cannot ", " not found", " not ok ", " did not ", "错误", "失", "エラー"),
)
_PUNCTUATION = b"\n\t\x1b:;,!()[]{}<>'\"*"
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_LINES_READ_PER_MARK = 3_000
_EXCERPTS_KEPT = 20
_EXCERPT_LINES = 6
_LINE_BYTES = 600


class LongOutput:
    """Takes a stream in chunks, in bounded memory."""

    def __init__(self) -> None:
        self._end = bytearray()
        self._lines_left = {mark.encode(): _LINES_READ_PER_MARK for mark in _MARKS}
        #: How often each line that was read has come, by the hash of its shape.
        self._repeats: Counter[int] = Counter()
        self._excerpts: dict[int, tuple[float, str]] = {}
        self._first_bug = ""

    def add(self, chunk: bytes) -> None:
        self._end += chunk
        if (excess := len(self._end) - KEPT_BYTES) > KEPT_BYTES:
            cut = self._end.find(b"\n", excess, excess + _LINE_BYTES) + 1 or excess
            self._read(bytes(self._end[:cut]), bytes(self._end[cut : cut + _LINE_BYTES]))
            del self._end[:cut]

    @property
    def end(self) -> str:
        return self._end.decode("utf-8", "replace").rstrip()

    @property
    def earlier(self) -> str:
        """The likeliest errors before the end, and the first failed assertion or compile error."""
        best = set(sorted(self._excerpts, key=self._points, reverse=True)[:_EXCERPTS_KEPT])
        texts = [text for key, (_, text) in self._excerpts.items() if key in best]
        return "".join(f"{text}\n\n" for text in (*texts, self._first_bug) if text)

    @property
    def has_unread_errors(self) -> bool:
        """There were too many different error lines to read, and a bug may be among the rest."""
        return not all(self._lines_left.values())

    def _points(self, key: int) -> float:
        return self._excerpts[key][0] + points_for_repeats(self._repeats[key])

    def _read(self, dropped: bytes, following: bytes) -> None:
        """Read each marked line, unless one of its shape (the same but for numbers) came before."""
        dropped = dropped.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        shapes = dropped.translate(None, b"0123456789").split(b"\n")
        counts = Counter(shapes)
        new = set()
        for mark, shape in self._marked(b"\n".join([b"", *counts, b""])):
            if hash(shape) not in self._repeats:
                self._lines_left[mark] -= 1
                new.add(shape)
            self._repeats[hash(shape)] += counts.pop(shape, 0)
        lines = (dropped + following).split(b"\n") if new else []
        texts = []
        for index in sorted(map(shapes.index, new)):
            part = [bounded(line, _LINE_BYTES) for line in lines[index : index + _EXCERPT_LINES]]
            texts.append(undecorated("\n".join(part)))
            if points := wording_points(texts[-1].partition("\n")[0]):
                self._excerpts[hash(shapes[index])] = (points, texts[-1])
        # Excerpts of neighbouring lines overlap.
        read = dict.fromkeys(line for text in texts for line in text.split("\n"))
        if not self._first_bug and (bug := reported_bug("\n".join(read))):
            self._first_bug = bug[1]

    def _marked(self, text: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield each mark with each line that holds it. `text` has a line break at both ends."""
        # A colour code, which has lost its digits, and a compiler's option are no words.
        words = text.lower().replace(b"[m", b"  ").replace(b";m", b"  ").translate(_TO_SPACES)
        words = words.replace(b"-werror", b"-------")
        for mark in self._lines_left:
            end = 0
            while self._lines_left[mark] and (found := words.find(mark, end)) >= 0:
                start, end = text.rfind(b"\n", 0, found + 1) + 1, text.find(b"\n", found + 1)
                yield mark, text[start:end]
