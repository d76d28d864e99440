"""The commands that would fetch the data which a diagnosis lacks."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from puzzlebench.results.diagnosis.checks import Finding, SkillCheck, is_undecided
from puzzlebench.results.diagnosis.gather import STANDARD
from puzzlebench.results.diagnosis.model import ModelDiagnosis
from puzzlebench.results.grouping import grouped
from puzzlebench.results.records import Row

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
