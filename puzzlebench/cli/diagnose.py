"""`puzzlebench diagnose`: finds a model's diagnoses in the database, and prints them."""

from rich.console import Console

from puzzlebench.api import UserError
from puzzlebench.results import load_results
from puzzlebench.results.diagnosis import diagnoses
from puzzlebench.results.filters import Filters
from puzzlebench.store.database import Database
from puzzlebench.study.plugins import Registry
from puzzlebench.study.validation import suggestion
from puzzlebench.tables.terminal import print_diagnosis


def show_diagnoses(
    database: Database, registry: Registry, name: str, *, location: str | None, hidden: bool
) -> None:
    """`name` is a model, or MODEL/CONDITION. `location` is the database as the user gave it."""
    with database.read() as connection:
        results = load_results(connection, filters=Filters(hidden=hidden))
    everyone = diagnoses(results.games, registry.games, unasked=True)
    found = [each for each in everyone if name in (each.row.model, each.row.name)]
    if not everyone:
        raise UserError(
            "no model has played a game that can be diagnosed; `puzzlebench run` plays them all"
        )
    if not found:
        names = [each.row.name for each in everyone]
        models = dict.fromkeys([*(each.row.model for each in everyone), *names])
        raise UserError(f"there is nothing to diagnose {name!r} from; {suggestion(name, models)}")
    # Without the database, a suggested command would pay for every level again. A URL may hold a
    # password, so it is not repeated.
    options = ["--db", "URL" if "://" in location else location] if location else []
    for diagnosis in found:
        print_diagnosis(diagnosis, Console(), options)
