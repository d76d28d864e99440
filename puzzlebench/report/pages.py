"""Writes the pages about the whole study: the front page, the diagnoses and the replay page."""

from collections.abc import Mapping, Sequence
from functools import partial

from markupsafe import Markup

from puzzlebench.report import links, plots
from puzzlebench.report.folder import FILES, Folder
from puzzlebench.report.game_pages import GamePages
from puzzlebench.report.headline import answers, headline_chart
from puzzlebench.report.rendering import Renderer
from puzzlebench.results import GameResults, Results
from puzzlebench.results.diagnosis import SOUND_ABOVE, WEAK_BELOW, CauseOfLoss, ModelDiagnosis
from puzzlebench.results.privacy import Disclosure
from puzzlebench.results.records import grouped
from puzzlebench.study.config_tables import ReportKeys
from puzzlebench.study.text import with_progress
from puzzlebench.tables.diagnosis import commands, conclusion, diagnosis_tables, own_suite_note

_FINDINGS_NOTE = (
    f"A skill is sound if its whole interval lies more than {SOUND_ABOVE:.0%} of the way from its "
    f"floor to 100%. It is weak if the whole interval lies less than {WEAK_BELOW:.0%} of that way, "
    "or if it clearly has a horizon within the lengths played. A weak skill is near chance if its "
    "interval reaches the floor."
)


def write_pages(
    results: Results,
    diagnoses: Sequence[ModelDiagnosis],
    causes_of_loss: Mapping[str, CauseOfLoss],  # by game
    folder: Folder,
    disclosure: Disclosure,
    heading: ReportKeys,
) -> None:
    """Write every page, and the front page last."""
    render = Renderer(
        folder,
        {
            "games": [game.name for game in results.games],
            "has_diagnoses": bool(diagnoses),
            "has_private_set": any(row.salt for row in results.rows.values()),
            "only": results.filters.description,
            "hidden_rows": results.hidden_rows,
            "disclosure": disclosure,
        },
    )
    if not disclosure.public:
        folder.write(links.REPLAY_PAGE, render("replay.html"))
    if diagnoses:
        section = partial(_diagnosis_section, render)
        page = render("diagnosis.html", diagnoses=diagnoses, section=section, note=_FINDINGS_NOTE)
        folder.write(links.DIAGNOSIS_PAGE, page)
    leaderboards = {
        game: GamePages(game, causes_of_loss.get(game.name), disclosure, render).update()
        for game in with_progress(results.games, len(results.games), "games' pages")
    }
    folder.finish(_front_page(render, results, leaderboards, heading))


def _front_page(
    render: Renderer,
    results: Results,
    leaderboards: Mapping[GameResults, Markup],
    heading: ReportKeys,
) -> str:
    standings = [standing for game in results.games for standing in game.standings]
    scored = [episode for standing in standings for episode in standing.episodes]
    by_model = grouped(standings, lambda standing: (standing.row.model, standing.row.kind))
    aborted = (episode for backlog in results.backlog for episode in backlog.aborted)
    found = answers(results)
    return render(
        "index.html",
        base=f"{FILES}/",
        results=results,
        heading=heading,
        answers=found,
        headline_chart=headline_chart(found),
        leaderboard=leaderboards.get,
        matrix={model: grouped(own, lambda s: s.row.game) for model, own in by_model.items()},
        # By row and cause, since an outage aborts cases by the hundred.
        aborted=list(grouped(aborted, lambda episode: (episode.row, episode.problem)).values()),
        scored=len(scored),
        updated=max((episode.updated for episode in scored), default=None),
    )


def _diagnosis_section(render: Renderer, diagnosis: ModelDiagnosis) -> Markup:
    suggested = commands(diagnosis)
    section = render(
        "diagnosis_row.html",
        diagnosis=diagnosis,
        conclusion=conclusion(diagnosis),
        tables=diagnosis_tables(diagnosis),
        commands=suggested,
        own_suite_note=own_suite_note(suggested),
        chart=plots.diagnosis_chart(diagnosis),
    )
    return Markup(section)
