"""What the report's page of diagnoses shows for each row."""

from typing import Any

from puzzlebench.report.charts.spec import Axis, Bar, Bars, Chart
from puzzlebench.report.plotting import INTERVALS, chart_label
from puzzlebench.results.diagnosis import SOUND_ABOVE, WEAK_BELOW, ModelDiagnosis
from puzzlebench.results.figures import Figure
from puzzlebench.tables.diagnosis import commands, diagnosis_tables, own_suite_note, verdict

FINDINGS_NOTE = (
    f"A skill is sound if its whole interval lies more than {SOUND_ABOVE:.0%} of the way from its "
    f"floor to 100%. It is weak if the whole interval lies less than {WEAK_BELOW:.0%} of that way, "
    "or if it clearly has a horizon within the lengths played. A weak skill is near chance if its "
    "interval reaches the floor."
)


def section_values(diagnosis: ModelDiagnosis) -> dict[str, Any]:
    """The variables of the template for one row's section."""
    suggested = commands(diagnosis)
    return {
        "diagnosis": diagnosis,
        "verdict": verdict(diagnosis),
        "tables": diagnosis_tables(diagnosis),
        "commands": suggested,
        "own_suite_note": own_suite_note(suggested),
        "chart": _chart(diagnosis),
    }


def section_inputs(diagnosis: ModelDiagnosis) -> tuple[object, ...]:
    """All that a section is made from, so that it is made again only when this changes."""
    planning = diagnosis.planning
    episodes = [episode for check in diagnosis.checks for episode in check.episodes]
    episodes += planning.episodes if planning else ()
    return (
        (diagnosis.row.label, diagnosis.row.kind, diagnosis.flags, diagnosis.declared.skills),
        planning and (planning.row.label, planning.floor and planning.floor.value),
        [(episode.key, episode.updated) for episode in episodes],
        [(e.a.game, e.a.label, e.values_a, e.values_b) for e in diagnosis.effects],
    )


def _chart(diagnosis: ModelDiagnosis) -> Chart:
    rates: list[tuple[str, float | None, Figure]]
    rates = [(check.skill.tier, check.skill.chance, check.figure) for check in diagnosis.checks]
    if planning := diagnosis.planning:
        rates.append(
            ("planning", planning.floor.value if planning.floor else None, planning.figure)
        )
    row = diagnosis.row
    bars = [
        Bar(f"{name}, n = {f.n}", row.kind, f.value, f.interval, f.text, floor=floor)
        for name, floor, f in rates
        if f.value is not None
    ]
    note = f"n is the number of levels. {INTERVALS} A diamond marks what guessing scores."
    subject = chart_label(row.label, diagnosis.flags)
    return Chart("Skills and planning", note, Bars(bars, Axis("Right", "percent")), subject)
