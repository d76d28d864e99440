"""Estimates what a run would take, with no model call and no change to the database."""
