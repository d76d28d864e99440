"""Splitting a collection (.xsb, .sok, .txt) into its levels, and finding their titles."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from puzzlebench_sokoban.drawing import is_row, is_stray_row

MAX_TITLE = 200
_TITLE_KEY = re.compile(r"(?i)(?:title|name)\s*:(.*)")
_NO_TITLE = re.compile(
    r"(?i)(?:author|comments?|solution|date|e-?mail|copyright|collection|set|homepage|url)\b"
    r"[^:]*(?::|$)|(?=.*[udlr])[udlr\d]++$"
)


@dataclass(frozen=True)
class Entry:
    """One level of a collection, as it was drawn."""

    index: int  # from 0
    numbers: Sequence[int]  # the place in the file of each of `lines`, from 1
    lines: Sequence[str]
    title: str


def split(text: str) -> list[Entry]:
    lines = text.replace("\N{NO-BREAK SPACE}", " ").split("\n")
    drawings = [line.partition(";")[0].rstrip() for line in lines]
    spans = list(_spans(drawings))
    edges = [(0, 0), *spans, (len(lines), 0)]
    gaps = [_words(lines[end:start]) for (_, end), (start, _) in pairwise(edges)]
    if _titles_follow(gaps[0], gaps[-1]):
        titles = [_keyed(gap) or next(filter(None, gap), "") for gap in gaps[1:]]
    else:
        titles = [_keyed(gap[::-1]) or _last_paragraph(gap) for gap in gaps[:-1]]
    return [
        Entry(index, range(start + 1, end + 1), drawings[start:end], title[:MAX_TITLE])
        for index, ((start, end), title) in enumerate(zip(spans, titles, strict=True))
    ]


def _spans(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Find the start and end of each level's lines. Lines of # alone are only decoration."""
    rows = [is_row(line) for line in lines]
    # A mistyped row must spoil its level with a message, and not cut it in two.
    for stray, run in groupby(range(len(lines)), lambda i: not rows[i] and is_stray_row(lines[i])):
        numbers = list(run)
        start, end = numbers[0], numbers[-1] + 1
        if stray and start > 0 and end < len(lines) and rows[start - 1] and rows[end]:
            rows[start:end] = [True] * len(numbers)
    for drawn, run in groupby(range(len(lines)), rows.__getitem__):
        numbers = list(run)
        if drawn and any(_has_pieces(lines[i]) for i in numbers):
            yield numbers[0], numbers[-1] + 1


def _has_pieces(line: str) -> bool:
    return re.search("[$@*+.bBpP]" if is_row(line) else "[$@]", line) is not None


def _words(lines: Sequence[str]) -> list[str]:
    """List the lines that could be a title, less comment marks, and "" for each blank line."""
    texts = [line.strip().lstrip(";:#/ \t").rstrip("# \t") for line in lines]
    return [
        text
        for line, text in zip(lines, texts, strict=True)
        if not line.strip() or (any(map(str.isalnum, text)) and not _NO_TITLE.match(text))
    ]


def _titles_follow(head: Sequence[str], tail: Sequence[str]) -> bool:
    """Tell from the text at the file's two ends whether titles come after their boards."""
    if not any(tail):
        return False
    if _keyed(tail) or not any(head):
        return True
    return (
        bool(tail[0]) and not head[-1] and not _keyed(head) and not _last_paragraph(head).isdigit()
    )


def _keyed(lines: Sequence[str]) -> str:
    return next((match[1].strip() for line in lines if (match := _TITLE_KEY.match(line))), "")


def _last_paragraph(lines: Sequence[str]) -> str:
    """Take a title of one or two lines. Anything longer is prose above the title."""
    paragraphs = [list(group) for filled, group in groupby(lines, bool) if filled]
    last = paragraphs[-1] if paragraphs else [""]
    return " ".join(last[-2:]) if len(last) > 1 and last[-2].isdigit() else last[-1]
