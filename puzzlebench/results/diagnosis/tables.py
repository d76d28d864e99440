"""A diagnosis as tables of text, which the terminal and the report both lay out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from puzzlebench.results.diagnosis.checks import is_undecided
from puzzlebench.results.diagnosis.gather import STANDARD
from puzzlebench.results.diagnosis.model import ModelDiagnosis
from puzzlebench.results.figures import Figure
from puzzlebench.results.formats import NOT_AVAILABLE, format_percent
from puzzlebench.results.pairs import Comparison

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
