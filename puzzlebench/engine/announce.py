"""What a run says before its first call."""

from collections import Counter
from collections.abc import Iterator, Sequence

from puzzlebench.engine.concurrency import concurrency_advice
from puzzlebench.engine.lanes import Job
from puzzlebench.engine.plan import Plan
from puzzlebench.study.text import counted


def announcement(plan: Plan, jobs: Sequence[Job], workers: int) -> Iterator[str]:
    """Yields the counts of cases, and any warnings. `jobs` must not include ordinary tests."""
    verdicts = [job.assignment.verdict for job in jobs if job.assignment.verdict]
    recorded = sum(verdict.status == "recorded" for verdict in verdicts)
    counts = f"{len(jobs) - len(verdicts)} to play, {recorded} recorded"
    if len(verdicts) > recorded:
        counts += f", {len(verdicts) - recorded} that cannot be played now"
    yield f"{counted(len(jobs), 'case')}: {counts}"

    reasons = Counter(verdict.message for verdict in verdicts if verdict.status != "recorded")
    for reason, count in reasons.items():
        yield f"not playing {counted(count, 'case')}: {reason}"
    if not plan.config.models:
        yield "no model is configured: run `puzzlebench init`, or give --bench-model PROVIDER/ID"
    for model, access in plan.access.items():
        for endpoint, why in access.passed_over.items():
            yield f"{model} will not use {endpoint}: {why}"
    yield from dict.fromkeys(
        f"{row['model']}/{row['condition']} runs at the nearest settings: {', '.join(row['notes'])}"
        for row in plan.rows.values()
        if row["notes"]
    )
    if changed := plan.changed_levels:
        yield (
            f"{counted(len(changed), 'level')}, such as {min(changed)}, changed since last played. "
            "The tables will count the old and the new; to keep them apart, rename the tier or "
            "raise the game's version"
        )
    yield from concurrency_advice(plan.config, plan.lanes.values(), plan.access, workers)
