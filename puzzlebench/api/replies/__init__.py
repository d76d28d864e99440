"""The rules for reading a model's reply, which all games share. See docs/reading-replies.md."""

from puzzlebench.api.replies.answers import last_answer, last_object
from puzzlebench.api.replies.first_reader import first_reader_is_reading
from puzzlebench.api.replies.thinking import without_thinking
from puzzlebench.api.replies.values import CUT

__all__ = ["CUT", "first_reader_is_reading", "last_answer", "last_object", "without_thinking"]
