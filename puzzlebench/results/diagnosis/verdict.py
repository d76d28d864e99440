"""Puts what a diagnosis supports into a sentence or two."""

from collections.abc import Iterable, Iterator

from puzzlebench.results.diagnosis.checks import Finding, SkillCheck, is_limited
from puzzlebench.results.diagnosis.model import ModelDiagnosis
from puzzlebench.results.game_figures import HorizonFigure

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
