"""The store as frozen, typed tables: all that the leaderboard, the export and the report show.

    with database.read() as connection:
        results = load_results(connection)

    Results              games, unfinished episodes, spending, probes
      GameResults        a game: `tiers`, and its leaderboard, `standings`
        TierTable        a tier: `columns`, `levels`, `entries` (best first) and `anchors`
          Entry          one Row on one tier: `figures` by column name, `flags`, `episodes`
            Figure       `value`, `interval`, `text`, `interval_text`, `n`
        Standing         one Row over the game: `rank`, `overall`, score and horizon `figures`

Everything follows from the stored columns, so no game has code here. Figures are worked out when
first read. Names, titles and problems are raw text from users and models: escape them to show them.
"""

from puzzlebench.results.claims import Comparison
from puzzlebench.results.figures import Figure, HorizonFigure, ScoreFigure
from puzzlebench.results.filters import Filters
from puzzlebench.results.load import Results, load_results
from puzzlebench.results.records import Probe, Row, StoredEpisode, StoredLevel
from puzzlebench.results.spending import Spending, Spent
from puzzlebench.results.standings import GameResults, Standing
from puzzlebench.results.tiers import Entry, TierTable
from puzzlebench.results.warnings import Backlog, Flag

__all__ = [
    "Backlog",
    "Comparison",
    "Entry",
    "Figure",
    "Filters",
    "Flag",
    "GameResults",
    "HorizonFigure",
    "Probe",
    "Results",
    "Row",
    "ScoreFigure",
    "Spending",
    "Spent",
    "Standing",
    "StoredEpisode",
    "StoredLevel",
    "TierTable",
    "load_results",
]
