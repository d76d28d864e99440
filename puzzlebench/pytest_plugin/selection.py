"""Applies `-k` and `-m` before any item is built, since they often keep one case in a hundred.

pytest still applies them afterwards, so where the answer is in doubt a case is kept.
"""

import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pytest

from puzzlebench.pytest_plugin.internals import Expression
from puzzlebench.study.cases import Case, Contestant, Player
from puzzlebench.study.suites import Tier

MARK = "case"

_MARKING_HOOKS = ("pytest_collection_modifyitems", "pytest_itemcollected")


def mark_arguments(case: Case) -> dict[str, str | int]:
    model, condition = case.model_and_condition
    return {
        "game": case.tier.game.name,
        "tier": case.tier.name,
        "level": sys.intern(case.level_name),
        "model": model,
        "condition": condition,
        "repeat": case.repeat,
    }


def extra_keywords(case: Case) -> list[str]:
    if isinstance(case.player, Contestant):
        return [case.tier.game.name, case.player.model.provider.name]
    return [case.tier.game.name]


class Selection:
    """What `-k` and `-m` keep of one suite. It is a `study.cases.Selector`."""

    def __init__(self, config: pytest.Config, suite: Path, *, is_installed: bool) -> None:
        keyword, marks = config.option.keyword, config.option.markexpr
        if any("::" in argument for argument in config.args):
            keyword = marks = ""  # pytest must find a case that is named by its id
        if _a_conftest_may_add_marks(config):
            keyword = ""
        if set(_words(re.sub(rf"\b{MARK}\s*\([^()]*\)", "", marks))) - {"and", "or", "not", MARK}:
            marks = ""  # it names a marker that some plugin may add
        self._keyword, self._marks = _compiled(keyword), _compiled(marks)
        self._words, self._marks_text = _words(keyword.lower()), marks
        self._file = suite.name
        # `-k` sees the nearest folders, up to one that depends on the root and the arguments.
        folders = () if is_installed else suite.parent.parts
        named = [name for name in folders if any(word in name.lower() for word in self._words)]
        self._folders = [named[start:] for start in range(len(named) + 1)]
        self._repeat_digits = self._digits_between("/repeat-", "]")
        self._known: dict[tuple[Tier, tuple[str, str], int], Sequence[int]] = {}

    def __call__(
        self, tier: Tier, player: Player, repeat: int, positions: Sequence[int]
    ) -> Sequence[int]:
        if not (self._keyword or self._marks):
            return positions
        # One level or repeat stands for all whose numbers the expressions cannot tell apart.
        first = Case(tier, 0, player, repeat)
        is_named = "repeat" in self._marks_text or any(
            d in str(repeat) for d in self._repeat_digits
        )
        key = (tier, first.model_and_condition, repeat if is_named else -min(repeat, 2))
        if key not in self._known:
            level = f"{tier.name}-"
            if level in self._marks_text or self._digits_between(level, "["):
                kept = [at for at in positions if self._keeps(Case(tier, at, player, repeat))]
                self._known[key] = kept
            else:
                self._known[key] = positions if self._keeps(first) else ()
        return self._known[key]

    def _digits_between(self, before: str, after: str) -> list[str]:
        """Return the digits in `-k` that could match a number which stands between these texts."""
        before = before.lower()
        return [
            number[0]
            for word in self._words
            for number in re.finditer(rf"\d+(?=$|{re.escape(after)})", word)
            if before.endswith(word[: number.start()]) or word.endswith(before, 0, number.start())
        ]

    def _keeps(self, case: Case) -> bool:
        if self._marks and not self._marks.evaluate(partial(_has_mark, mark_arguments(case))):
            return False
        names = [case.name, *extra_keywords(case), self._file, MARK]
        texts = ("\n".join([*names, *folders]).lower() for folders in self._folders)
        keyword = self._keyword
        return not keyword or any(keyword.evaluate(partial(_has_word, text)) for text in texts)


def _has_mark(own: dict[str, str | int], name: str, /, **wanted: object) -> bool:
    return all(key in own and own[key] == value for key, value in wanted.items())


def _has_word(text: str, word: str, /, **_: object) -> bool:
    return word.lower() in text


def _words(expression: str) -> list[str]:
    return re.findall(r"[^\s()]+", expression)


def _compiled(expression: str) -> Expression | None:
    try:
        return Expression.compile(expression) if expression.strip() else None
    except SyntaxError:  # pytest will say what is wrong
        return None


def _a_conftest_may_add_marks(config: pytest.Config) -> bool:
    hooks = (one for name in _MARKING_HOOKS for one in getattr(config.hook, name).get_hookimpls())
    return any(hook.plugin_name.endswith("conftest.py") for hook in hooks)
