"""Puts what a diagnosis supports into a sentence or two."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from puzzlebench.results.claims import Comparison
from puzzlebench.results.diagnosis import (
    STANDARD,
    Finding,
    ModelDiagnosis,
    SkillCheck,
    is_limited,
    is_undecided,
)
from puzzlebench.results.figures import NOT_AVAILABLE, Figure, HorizonFigure, format_percent
from puzzlebench.results.records import Row, grouped

_LARGER_CAP = "If they were cut off, try a condition with a larger token cap."


def verdict(diagnosis: ModelDiagnosis) -> str:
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
    can = _listed(check.skill.ability for check in earlier if check.finding is Finding.SOUND)
    answered = cause.answered
    evidence = f"{answered.figure.text}{' of its readable answers' * bool(cause.unanswered)} right"
    if answered.horizon and is_limited(answered.horizon):
        evidence += f", with a horizon of {answered.horizon.text}"
    if cause.unanswered:
        evidence += f"; {cause.unanswered} of {len(cause.episodes)} could not be read"
    yield f"{f'It can {can}, but it' if can else 'It'} {cause.skill.defect} ({evidence})."

    if unsure := [c.skill.ability for c in earlier if c.finding is not Finding.SOUND]:
        yield f"There is not enough data to say that it can {_listed(unsure)}, which that rests on."
    elif also := [check.skill.ability for check in later if check.finding.is_failure]:
        # A model that mostly answers at random fails them all too, with no defect of its own.
        guessing = ", or from guessing throughout" if len(also) == len(diagnosis.checks) - 1 else ""
        yield f"It also fails to {_listed(also)}, which may follow from that{guessing}."
    elif diagnosis.planning and _is_shorter(diagnosis.planning.horizon, cause.horizon):
        yield "Its planning horizon is shorter still, so that is not the whole cause."
    elif diagnosis.planning and _is_shorter(cause.horizon, diagnosis.planning.horizon):
        yield "Its planning horizon is longer, so it partly makes up for that in play."


def _all_sound(diagnosis: ModelDiagnosis) -> Iterator[str]:
    yield f"It can {_listed(check.skill.ability for check in diagnosis.checks)}."
    planning = diagnosis.planning
    if planning is None or planning.figure.n < diagnosis.declared.planning_levels:
        yield "There is not enough data on its planning."
    elif planning.horizon and is_limited(planning.horizon):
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
            f"There is not enough data to name a cause: on {_listed(unanswered)}, too many of its "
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
            yield f"It can {_listed(can)}."
        asked, lost = sum(len(c.episodes) for c in played), sum(c.unanswered for c in played)
        if lost > asked / 2:
            yield f"Its replies to {lost} of {asked} questions could not be read. {_LARGER_CAP}"


def _is_shorter(a: HorizonFigure | None, b: HorizonFigure | None) -> bool:
    return bool(a and b and a.interval and b.interval and a.interval.high < b.interval.low)


def _listed(phrases: Iterable[str]) -> str:
    *others, last = list(phrases) or [""]
    return f"{', '.join(others)} and {last}" if others else last


_UNANSWERED = (
    " A question with no answer counts as wrong, but a skill is called weak or near chance only on"
    " the answers that could be read."
)


class DiagnosisTable(NamedTuple):
    title: str
    headings: Sequence[str]  # the first is that of the lines' names
    lines: Sequence[Sequence[str]]
    note: str = ""


def diagnosis_tables(diagnosis: ModelDiagnosis) -> list[DiagnosisTable]:
    """The diagnosis's tables. One that has no lines is left out."""
    declared, lost = diagnosis.declared, sum(count for _, count in diagnosis.losses)
    details = diagnosis.planning.row.details if diagnosis.planning else ()
    planner = f" ({', '.join(details)})" if details else ""
    unanswered = _UNANSWERED if any(check.unanswered for check in diagnosis.checks) else ""
    tables = [
        DiagnosisTable(
            "Skills and planning",
            ("", "n", "Right", "95% interval", "Floor", "No answer", "Finding"),
            list(_skill_lines(diagnosis)),
            f"A skill's floor is what guessing scores. Planning is the tier "
            f"{declared.planning_tier} of {declared.planning_game}{planner}, and its floor is the "
            f"weakest anchor's rate.{unanswered}",
        ),
        DiagnosisTable(
            "Horizons",
            ("", "n", "Length", "95% interval"),
            [(label, *_cells(horizon)) for label, horizon in diagnosis.horizons],
            " ".join(f"{label}: {h.column.description}" for label, h in diagnosis.horizons),
        ),
        DiagnosisTable(
            "Conditions against standard, on the same levels",
            ("", "n", "Solved", "Standard", "Points", "95% interval", "Finding"),
            [_effect_line(effect) for effect in diagnosis.effects],
        ),
        DiagnosisTable(
            f"What ended its lost {declared.planning_tier} levels",
            ("", "Episodes", "Share"),
            [(cause, str(n), format_percent(n / lost)) for cause, n in diagnosis.losses],
        ),
    ]
    return [table for table in tables if table.lines]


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
    finding = "not enough data" if is_undecided(effect) else "none seen"
    if effect.winner:
        finding = "helps" if effect.winner is effect.a else "hurts"
    return (
        f"{effect.a.game}: {effect.a.condition}{details}{against}",
        str(effect.n),
        effect.a_text,
        effect.b_text,
        effect.difference_text.removesuffix(" points"),
        effect.interval_text,
        finding,
    )


OWN_SUITE = "YOUR.suite.toml"


def commands(diagnosis: ModelDiagnosis, options: Sequence[str] = ()) -> list[str]:
    """Shell commands, each ending in `options`. None plays a recorded level again."""
    return [shlex.join([*words, *options]) for words in _commands(diagnosis)]


def own_suite_note(suggested: Sequence[str]) -> str:
    """Explains the placeholder, if one of the commands has it."""
    if not any(OWN_SUITE in command for command in suggested):
        return ""
    return (
        f"These rows played under changed rules. In place of {OWN_SUITE}, name the suite that "
        "changed them, or leave it out if the config did."
    )


def _commands(diagnosis: ModelDiagnosis) -> Iterator[list[str]]:
    row, planning, declared = diagnosis.row, diagnosis.planning, diagnosis.declared
    # A row of the planning game may use a prompt that the questions do not have.
    askable = diagnosis.played or row.prompt.get("name") == STANDARD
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
        words += ["--bench-model", row.model]
        words += [word for name in conditions for word in ("--bench-condition", name)]
        if tiers:
            words += ["-m", " or ".join(f'case(tier="{tier}")' for tier in tiers)]
        return [*words, "--bench-levels", str(levels)] if levels else words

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
        levels = max(declared.planning_levels, *(2 * effect.n for effect in effects))
        # Changed rules may hold for only the tiers that were played under them.
        tiers = list(effects[0].tiers) if effects[0].a.rules else [declared.planning_tier]
        yield run(declared.planning_game, effects[0].a, tiers, levels, names)


def _needs_more(check: SkillCheck) -> bool:
    if check.finding is Finding.UNANSWERED:
        return False
    return check.finding is Finding.UNCLEAR or check.figure.n < check.skill.levels


def _levels_to_ask_for(check: SkillCheck) -> int:
    """0 for the suite's own number. Once those are played, twice as many as it has."""
    return 0 if check.figure.n < check.skill.levels else 2 * check.figure.n
