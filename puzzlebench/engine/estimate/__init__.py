"""Estimates what a run would take, with no model call and no change to the database."""

from puzzlebench.engine.estimate.amounts import Amounts, Span
from puzzlebench.engine.estimate.gather import Estimate, Line, estimate

__all__ = ["Amounts", "Estimate", "Line", "Span", "estimate"]
