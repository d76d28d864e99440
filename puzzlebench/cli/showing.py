"""Finds what `show` prints: a recorded case's transcript, or the messages that it would send."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Condition, ImageMessage, Message, UserError
from puzzlebench.curate.recorded import Recorded, why_not_replayable
from puzzlebench.play.loop import Opening, Play
from puzzlebench.results.load import load_rows
from puzzlebench.store.database import Database, database_location, may_exist
from puzzlebench.store.schema import EPISODES, LEVELS, ROWS
from puzzlebench.study.conditions import check_prompt
from puzzlebench.study.config import Config
from puzzlebench.study.config_tables import MAX_LEVELS
from puzzlebench.study.identity import message_data, prompt_data
from puzzlebench.study.suites import Tier, installed_tiers, load_suite
from puzzlebench.study.text import plain
from puzzlebench.study.validation import Place
from puzzlebench.tables.transcript import message_lines, transcript_lines

_CASE = re.compile(
    r"(?:(?P<suite>[^\[]+)::)?(?P<tier>[^\[]+)-(?P<position>[0-9]{1,9})"
    r"(?:\[(?:(?P<model>.+?)/)??(?P<condition>[^/]+)(?:/repeat-(?P<repeat>[0-9]{1,9}))?\])?"
)
_EPISODE_KEY = re.compile(r"[0-9a-f]{8,24}")


@dataclass(frozen=True)
class _CaseName:
    suite: str | None
    tier: str
    position: int
    model: str | None
    condition: str
    repeat: int

    @classmethod
    def parse(cls, text: str) -> "_CaseName":
        found = _CASE.fullmatch(text)
        if found is None:
            raise UserError(
                f'"{text}" is not a case; write LEVEL[MODEL/CONDITION] or LEVEL[CONDITION], '
                "as `puzzlebench run --collect-only -q` lists them"
            )
        suite, tier, position, model, condition, repeat = found.groups()
        return cls(suite, tier, int(position), model, condition or "standard", int(repeat or 1))

    @property
    def level(self) -> str:
        return f"{self.tier}-{self.position:03}"


def show_case(
    text: str, config: Config, db: str | None, *, prompt_only: bool, image: Path | None = None
) -> Iterator[str]:
    """Yield the lines to print. `text` is a case's name or the start of an episode's key."""
    text = text.strip()
    if _EPISODE_KEY.fullmatch(text.lower()) and not image:
        with closing(Database(db)) as database, database.read() as connection:
            this = sa.select(EPISODES.c.key).where(EPISODES.c.key.startswith(text.lower()))
            if (key := connection.scalar(this)) is None:
                raise UserError(f"{database.name} has no episode whose key starts with {text}")
            yield from _transcript(connection, key, config)
        return
    case = _CaseName.parse(text)
    has_database = db or may_exist(database_location(db))
    if prompt_only or image or case.model is None or not has_database:
        yield from _first_messages(case, config, image)
        return
    with closing(Database(db)) as database, database.read() as connection:
        episodes = _episodes_of(connection, case, config)
        current = next((one for one in episodes if not _has_an_old_prompt(one, config)), None)
        if current:
            yield from _transcript(connection, current.key, config)
        else:
            yield from _first_messages(case, config)
        for other in (one for one in episodes if one is not current):
            yield f"Another row of this name played it too: puzzlebench show {other.key}"


def _episodes_of(connection: sa.Connection, case: _CaseName, config: Config) -> list[Any]:
    """Return the episodes that have the case's name: the newest first, and hidden ones last."""
    query = (
        sa.select(EPISODES.c.key, *ROWS.c["game", "condition", "prompt"])
        .select_from(EPISODES.join(ROWS).join(LEVELS))
        .where(LEVELS.c.name == case.level, EPISODES.c.repeat == case.repeat)
        .where(ROWS.c.model == case.model, ROWS.c.condition == case.condition)
        .order_by(ROWS.c.hidden, ROWS.c.created.desc(), EPISODES.c.updated.desc())
    )
    if case.suite and (path := _suite_path(case.suite, config)).exists():
        games = [tier.game.name for tier in load_suite(path, config.registry)]
        query = query.where(ROWS.c.game.in_(games))
    return list(connection.execute(query))


def _has_an_old_prompt(episode: Any, config: Config) -> bool:
    """Tell whether the prompt was edited since: its author then wants to see the new wording."""
    installed = episode.game in config.registry.games
    condition = config.condition(episode.game, episode.condition) if installed else None
    return condition is not None and prompt_data(condition.prompt) != episode.prompt


def _transcript(connection: sa.Connection, key: str, config: Config) -> Iterator[str]:
    recorded = Recorded.read(connection, key)
    row = load_rows(connection)[recorded.row.key]
    kind = " (mock)" if row.is_mock else ""
    yield plain(f"{recorded.name}: {row.game}, as {row.label} played it{kind}")
    if why := why_not_replayable(row, config.registry):
        yield plain(f"No board can be drawn: {why}.")
    yield from transcript_lines(recorded, None if why else config.registry.games[row.game])


def _first_messages(case: _CaseName, config: Config, image: Path | None = None) -> Iterator[str]:
    tier = config.adjusted(_tier(case, config))
    condition = _condition(case, tier, config)
    if case.position >= (size := tier.size(MAX_LEVELS)):
        raise UserError(f"{tier.name} has no level {case.position}; its last is {size - 1}")
    check_prompt(tier, condition)
    opening = Opening.of(tier.game, tier.name, tier.level(case.position), tier.options)
    question = Play(opening, condition.prompt).question
    if question is None:
        raise UserError(f"{case.level} is over before its first turn, so nothing is sent")
    if image:
        _save_image(question.messages[-1], image)
    yield plain(f"{case.level}: the first messages of {tier.game.name} under {condition.name}")
    yield from message_lines(map(message_data, question.messages))


def _save_image(message: Message, path: Path) -> None:
    if not (isinstance(message, ImageMessage) and message.images):
        raise UserError("this condition sends no image; try LEVEL[image]")
    if path.suffix.lower() != ".png":  # so that a slip cannot overwrite a database or a config
        raise UserError(f"{path}: the image's name must end in .png")
    try:
        path.write_bytes(message.images[0])
    except OSError as problem:
        raise UserError(f"{path} cannot be written: {problem.strerror}") from None


def _condition(case: _CaseName, tier: Tier, config: Config) -> Condition:
    place, game = Place(case.level), tier.game.name
    if case.model is not None and case.model not in config.models:
        raise place.error(
            f"{case.model}/{case.condition} has not played it, and the config has no such model; "
            f"for the messages alone, give {case.level}[CONDITION]"
        )
    if condition := config.condition(game, case.condition):
        return condition
    known = [name for name in config.condition_names() if config.condition(game, name)]
    raise place.unknown("condition", case.condition, known)


def _tier(case: _CaseName, config: Config) -> Tier:
    registry, place = config.registry, Place(case.level)
    if case.suite:
        tiers = load_suite(_suite_path(case.suite, config), registry)
    else:
        games = registry.games.values()
        tiers = [tier for game in games for tier in installed_tiers(game, registry, game.tiers)]
    found = [tier for tier in tiers if tier.name == case.tier]
    if not found:
        raise place.unknown("tier", case.tier, [tier.name for tier in tiers])
    if len(found) > 1:
        names = " and ".join(tier.game.name for tier in found)
        raise place.error(f"{names} each have this tier; write SUITE_FILE::{case.level}")
    return found[0]


def _suite_path(name: str, config: Config) -> Path:
    """Find a suite. The cases of an installed one are listed under its bare file name."""
    installed = (game.suite for game in config.registry.games.values() if game.suite)
    if Path(name).exists():
        return Path(name).absolute()
    return next((suite for suite in installed if suite.name == name), Path(name))
