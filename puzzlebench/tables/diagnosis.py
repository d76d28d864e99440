"""Words a diagnosis: its conclusion, its tables, and the commands that would fetch more data."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from puzzlebench.api import DistanceGame, Game
from puzzlebench.results.claims import HOW_TO_FINISH, Comparison
from puzzlebench.results.diagnosis import (
    STANDARD,
    Finding,
    ModelDiagnosis,
    SkillCheck,
    causes_of_loss,
    declared_by,
    is_limited,
    is_undecided,
)
from puzzlebench.results.figures import NOT_AVAILABLE, Figure, HorizonFigure, format_percent
from puzzlebench.results.load import Results
from puzzlebench.results.records import Row, grouped
from puzzlebench.study.text import listed
from puzzlebench.tables.model import Heading, Line, Table

OWN_SUITE = "YOUR.suite.toml"
_UNANSWERED = (
    " A question with no answer counts as wrong, but a skill is called weak or near chance only on"
    " the answers that could be read."
)
_LARGER_CAP = "If they were cut off, try a condition with a larger token cap."


def conclusion(diagnosis: ModelDiagnosis) -> str:
    """Put what a diagnosis supports into a sentence or two."""
    if cause := diagnosis.cause:
        sentences = _with_cause(diagnosis, cause)
    elif all(check.finding is Finding.SOUND for check in diagnosis.checks):
        sentences = _all_sound(diagnosis)
    else:
        sentences = _with_no_cause(diagnosis)
    return " ".join(sentences)


def _with_cause(diagnosis: ModelDiagnosis, cause: SkillCheck) -> Iterator[str]:
    place = diagnosis.checks.index(cause)
    earlier, later = diagnosis.checks[:place], diagnosis.checks[place + 1 :]
    can = listed(check.skill.ability for check in earlier if check.finding is Finding.SOUND)
    evidence = (
        f"{cause.answered.figure.text}{' of its readable answers' * bool(cause.unanswered)} right"
    )
    if cause.horizon and is_limited(cause.horizon):
        evidence += f", with a horizon of {cause.horizon.text}"
    if cause.unanswered:
        evidence += f"; {cause.unanswered} of {len(cause.episodes)} could not be read"
    yield f"{f'It can {can}, but it' if can else 'It'} {cause.skill.defect} ({evidence})."

    if unsure := [c.skill.ability for c in earlier if c.finding is not Finding.SOUND]:
        yield f"There is not enough data to say that it can {listed(unsure)}, which that rests on."
    elif also := [check.skill.ability for check in later if check.finding.is_failure]:
        # A model that mostly answers at random fails them all too, with no defect of its own.
        guessing = ", or from guessing throughout" if len(also) == len(diagnosis.checks) - 1 else ""
        yield f"It also fails to {listed(also)}, which may follow from that{guessing}."
    elif diagnosis.planning and _is_shorter(diagnosis.planning.horizon, cause.horizon):
        yield "Its planning horizon is shorter still, so that is not the whole cause."
    elif diagnosis.planning and _is_shorter(cause.horizon, diagnosis.planning.horizon):
        yield "Its planning horizon is longer, so it partly makes up for that in play."


def _all_sound(diagnosis: ModelDiagnosis) -> Iterator[str]:
    yield f"It can {listed(check.skill.ability for check in diagnosis.checks)}."
    planning = diagnosis.planning
    if planning is None or planning.figure.n < diagnosis.declared.planning_levels:
        yield "There is not enough data on its planning."
    elif planning.horizon and is_limited(planning.horizon) and diagnosis.losses:
        (commonest, count), lost = diagnosis.losses[0], sum(n for _, n in diagnosis.losses)
        yield (
            f"So no one skill explains its planning horizon of {planning.horizon.text}; what most "
            f'often ended its lost levels was "{commonest}" ({count} of {lost}).'
        )
    else:
        yield f"It solves {planning.figure.text} of the planning levels, and no defect shows."


def _with_no_cause(diagnosis: ModelDiagnosis) -> Iterator[str]:
    played = diagnosis.played
    if unanswered := [c.skill.tier for c in played if c.finding is Finding.UNANSWERED]:
        yield (
            f"There is not enough data to name a cause: on {listed(unanswered)}, too many of its "
            "replies were cut off or unreadable."
        )
        yield _LARGER_CAP
    elif diagnosis.near_chance and any(check.finding.is_failure for check in played):
        yield "It is near chance on every skill that it played, so no one cause stands out."
    else:
        yield "There is not enough data to name a cause."
        if not played:
            yield "It has answered none of the questions yet."
        elif diagnosis.near_chance:
            yield "So far, none of its scores can be told from chance."
        elif can := [check.skill.ability for check in played if check.finding is Finding.SOUND]:
            yield f"It can {listed(can)}."
        asked, lost = sum(len(c.episodes) for c in played), sum(c.unanswered for c in played)
        if lost > asked / 2:
            yield f"Its replies to {lost} of {asked} questions could not be read. {_LARGER_CAP}"


def _is_shorter(a: HorizonFigure | None, b: HorizonFigure | None) -> bool:
    return bool(a and b and a.interval and b.interval and a.interval.high < b.interval.low)


def diagnosis_tables(diagnosis: ModelDiagnosis) -> list[Table]:
    """Make the diagnosis's tables. One that has no lines is left out."""
    declared, effects = diagnosis.declared, diagnosis.effects
    details = diagnosis.planning.row.details if diagnosis.planning else ()
    planner = f" ({', '.join(details)})" if details else ""
    unanswered = _UNANSWERED if any(check.unanswered for check in diagnosis.checks) else ""
    cautions = [f"The findings allow for {len(effects)} comparisons."] * bool(effects[1:])
    if any(any(effect.difference.unfinished) for effect in effects):
        cautions.append(f"A finding must hold however the unfinished cases end. {HOW_TO_FINISH}")
    tables = [
        _table(
            "Skills and planning",
            ("", "n", "Right", "95% interval", "Floor", "No answer", "Finding"),
            _skill_lines(diagnosis),
            f"A skill's floor is what guessing scores. Planning is the tier "
            f"{declared.planning_tier} of {declared.planning_game}{planner}, and its floor is the "
            f"weakest anchor's rate.{unanswered}",
        ),
        _table(
            "Horizons",
            ("", "n", "Length", "95% interval"),
            [(label, *_cells(horizon)) for label, horizon in diagnosis.horizons],
            " ".join(f"{label}: {h.column.description}" for label, h in diagnosis.horizons),
        ),
        _table(
            "Conditions against standard, on the same levels",
            ("", "n", "Solved", "Standard", "Points", "95% interval", "Finding"),
            map(_effect_line, effects),
            " ".join(cautions),
        ),
        _loss_table(f"What ended its lost {declared.planning_tier} levels", diagnosis.losses),
    ]
    return [table for table in tables if table.lines]


def loss_tables(results: Results, games: Mapping[str, Game[Any]]) -> Iterator[tuple[Row, Table]]:
    """Yield what lost each row's levels, in the games that can say and that no diagnosis covers."""
    diagnosed = {declared.planning_game for declared in declared_by(games).values()}
    for played in results.games:
        game = games.get(played.name)
        if isinstance(game, DistanceGame) and played.name not in diagnosed:
            for standing in played.standings:
                row, losses = standing.row, causes_of_loss(standing.episodes, game.cause_of_loss)
                label = row.label + (" [mock]" if row.is_mock else "")
                title = f"What ended the lost {played.name} levels of {label}"
                yield row, _loss_table(title, losses or [("none was lost", 0)])


def _loss_table(title: str, losses: Sequence[tuple[str, int]]) -> Table:
    lost = sum(count for _, count in losses) or 1
    lines = [(cause, str(count), format_percent(count / lost)) for cause, count in losses]
    return _table(title, ("", "Episodes", "Share"), lines)


def _table(
    title: str, labels: Sequence[str], lines: Iterable[Sequence[str]], caption: str = ""
) -> Table:
    headings = [Heading(label, is_text=label in ("", "Finding")) for label in labels]
    return Table(title, headings, [Line(cells) for cells in lines], caption)


def _skill_lines(diagnosis: ModelDiagnosis) -> Iterator[Sequence[str]]:
    for check in diagnosis.checks:
        floor, unanswered = format_percent(check.skill.chance), str(check.unanswered)
        yield check.skill.tier, *_cells(check.figure), floor, unanswered, check.finding.value
    if planning := diagnosis.planning:
        floor = planning.floor.text if planning.floor else NOT_AVAILABLE
        yield "planning", *_cells(planning.figure), floor, "", ""
    else:
        yield "planning", "0", NOT_AVAILABLE, "", NOT_AVAILABLE, "", "not played"


def _cells(figure: Figure) -> Sequence[str]:
    return str(figure.n), figure.text, figure.interval_text


def _effect_line(effect: Comparison) -> Sequence[str]:
    details = f" ({', '.join(effect.a.details)})" if effect.a.details else ""
    against = f", against {effect.b.condition}" if effect.b.condition != STANDARD else ""
    difference = effect.difference
    finding = "not enough data" if is_undecided(effect) else "none seen"
    if effect.winner:
        finding = "helps" if effect.winner is effect.a else "hurts"
    elif is_undecided(effect) and any(difference.unfinished):
        finding = f"{sum(difference.unfinished)} unfinished"
    return (
        f"{effect.a.game}: {effect.a.condition}{details}{against}",
        str(difference.n),
        difference.a_text,
        difference.b_text,
        difference.text.removesuffix(" points"),
        difference.interval_text,
        finding,
    )


def commands(diagnosis: ModelDiagnosis, options: Sequence[str] = ()) -> list[str]:
    """Return shell commands that end in `options`. None plays a recorded level again."""
    return [shlex.join([*words, *options]) for words in _commands(diagnosis)]


def own_suite_note(suggested: Sequence[str]) -> str:
    """Explain the placeholder, if one of the commands has it."""
    if not any(OWN_SUITE in command for command in suggested):
        return ""
    return (
        f"These rows played under changed rules. In place of {OWN_SUITE}, name the suite that "
        "changed them, or leave it out if the config did."
    )


def _commands(diagnosis: ModelDiagnosis) -> Iterator[list[str]]:
    row, planning, declared = diagnosis.row, diagnosis.planning, diagnosis.declared
    # A row of the planning game may use a prompt that the questions do not have.
    askable = diagnosis.played or row.prompt.get("name") in (STANDARD, "native")
    condition = row.condition if askable else STANDARD

    def run(
        game: str,
        earlier: Row | None,
        tiers: Sequence[str],
        levels: int = 0,
        conditions: Iterable[str] = (condition,),
    ) -> list[str]:
        # Changed rules come from a suite of the user's own, whose name is not stored.
        installed = None if earlier and earlier.rules else diagnosis.suites.get(game)
        words = ["puzzlebench", "run", installed or OWN_SUITE]
        words += ["--model", row.model]
        words += [word for name in conditions for word in ("--condition", name)]
        words += [word for tier in tiers for word in ("--tier", tier)]
        return [*words, "--levels", str(levels)] if levels else words

    wanted = [check for check in diagnosis.checks if _needs_more(check)]
    for levels, checks in grouped(wanted, _levels_to_ask_for).items():
        tiers = [c.skill.tier for c in checks] if len(checks) < len(diagnosis.checks) else []
        yield run(diagnosis.skills_game, row if diagnosis.played else None, tiers, levels)
    if planning is None or planning.figure.n < declared.planning_levels:
        earlier = planning.row if planning else None
        yield run(declared.planning_game, earlier, [declared.planning_tier])
    undecided = [
        e for e in diagnosis.effects if e.a.game == declared.planning_game and is_undecided(e)
    ]
    for effects in grouped(undecided, lambda effect: effect.a.rules_key).values():
        names = dict.fromkeys(one.condition for e in effects for one in (e.b, e.a))
        # With cases unfinished, the same levels come first.
        wanted_levels = (
            e.difference.begun * (1 if any(e.difference.unfinished) else 2) for e in effects
        )
        levels = max(declared.planning_levels, *wanted_levels)
        # Changed rules may hold for only the tiers that were played under them.
        tiers = (
            list(effects[0].difference.tiers) if effects[0].a.rules else [declared.planning_tier]
        )
        yield run(declared.planning_game, effects[0].a, tiers, levels, names)


def _needs_more(check: SkillCheck) -> bool:
    if check.finding is Finding.UNANSWERED:
        return False
    return check.finding is Finding.UNCLEAR or check.figure.n < check.skill.levels


def _levels_to_ask_for(check: SkillCheck) -> int:
    """Return 0 for the suite's own number; and once those are finished, twice as many."""
    begun = len(check.figure.levels)
    if check.unfinished:
        return begun if begun > check.skill.levels else 0
    return 0 if begun < check.skill.levels else 2 * begun
