"""What the report's page of diagnoses shows for each row."""

from typing import Any

from puzzlebench.report.charts.spec import Axis, Bar, Bars, Chart
from puzzlebench.report.plotting import INTERVALS, chart_label
from puzzlebench.results.diagnosis import ModelDiagnosis, commands, diagnosis_tables, verdict
from puzzlebench.results.formats import NOT_AVAILABLE, format_percent


def section_values(diagnosis: ModelDiagnosis) -> dict[str, Any]:
    """The variables of the template for one row's section."""
    return {
        "diagnosis": diagnosis,
        "verdict": verdict(diagnosis),
        "tables": diagnosis_tables(diagnosis),
        "commands": commands(diagnosis),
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
    rates = [(c.skill.tier, format_percent(c.skill.chance), c.figure) for c in diagnosis.checks]
    if planning := diagnosis.planning:
        floor = planning.floor.text if planning.floor else NOT_AVAILABLE
        rates.append(("planning", floor, planning.figure))
    row = diagnosis.row
    bars = [
        Bar(f"{name} (floor {floor}, n = {f.n})", row.kind, f.value, f.interval, f.text)
        for name, floor, f in rates
        if f.value is not None
    ]
    subject = chart_label(row.label, diagnosis.flags)
    return Chart("Skills and planning", INTERVALS, Bars(bars, Axis("Right", "percent")), subject)
