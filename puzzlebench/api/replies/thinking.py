"""Removes the thinking that a server left in a reply's text."""

import re

from puzzlebench.api.replies.first_reader import first_reader_is_reading

# How each family of models opens and closes its thinking.
_MARKERS = (
    (
        r"(?i:<(?:\w++:)?(?:think|thinking|thought)>)",
        r"(?i:</(?:\w++:)?(?:think|thinking|thought)>)",
    ),
    (r"\[THINK\]", r"\[/THINK\]"),
    (r"◁think▷", r"◁/think▷"),
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),
    (r"<\|channel>thought", r"<channel\|>"),
    (r"<\|channel\|>analysis", r"<\|channel\|>final(?:.{0,40}?<\|message\|>)?"),
    (r"\A\s*+analysis(?=[A-Z])", r"assistantfinal"),  # the line above, with its tokens stripped
)
_OPENING, _CLOSING = map("|".join, zip(*_MARKERS, strict=True))
_MARKER = re.compile(f"{_OPENING}|(?P<closing>{_CLOSING})")
_FIRST_MARKER = re.compile("<(?P<closing>/)?(?:think|thinking)>", re.IGNORECASE)


def without_thinking(text: str) -> str:
    """Drop all up to the last end of thinking, and all from a start of thinking with no end."""
    start, end = 0, len(text)
    for marker in (_FIRST_MARKER if first_reader_is_reading() else _MARKER).finditer(text):
        if marker["closing"]:
            start, end = marker.end(), len(text)
        else:
            end = min(end, marker.start())
    return text[start:end]
