"""Says why a model fails: its skills beside its planning, and what the figures support.

A game declares what to compare with `api.Diagnosis`. docs/diagnosis.md explains the rules.
"""

from puzzlebench.results.diagnosis.advice import commands, own_suite_note
from puzzlebench.results.diagnosis.checks import Finding, SkillCheck
from puzzlebench.results.diagnosis.gather import declared_by, diagnoses
from puzzlebench.results.diagnosis.model import ModelDiagnosis
from puzzlebench.results.diagnosis.tables import diagnosis_tables
from puzzlebench.results.diagnosis.verdict import verdict

__all__ = [
    "Finding",
    "ModelDiagnosis",
    "SkillCheck",
    "commands",
    "declared_by",
    "diagnoses",
    "diagnosis_tables",
    "own_suite_note",
    "verdict",
]
