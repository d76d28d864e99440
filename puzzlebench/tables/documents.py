"""Chooses the tables of a document, which Markdown or LaTeX then writes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf

from puzzlebench.results.export import SummaryLine, is_named, sheet_of, summary_lines
from puzzlebench.results.figures import NOT_AVAILABLE, format_value
from puzzlebench.results.load import Results
from puzzlebench.results.records import grouped
from puzzlebench.results.standings import GameResults
from puzzlebench.results.tiers import GROUPS, RANKED
from puzzlebench.results.warnings import Flag
from puzzlebench.tables.layout import game_figure_text, leaderboard_text, tier_text
from puzzlebench.tables.model import Heading, Line, Table, cell_text

_NAMING_FIELDS = ("game", "tier", "model", "condition", "kind", "notes", "flags", "row")
_TIER_FIELDS = ("tier", "flags", "levels", "episodes", "aborted")


def standard_tables(results: Results, *, brief: bool) -> Iterator[Table]:
    """Yield each game's leaderboard and its tiers' tables.

    `brief` keeps what fits across a printed page: the main figure, its interval and its caveats.
    """
    for game in results.games:
        for table in _game_tables(game, brief):
            kept = [i for i, heading in enumerate(table.headings) if not (brief and heading.extra)]
            lines = [
                each for each in table.lines if each.row and is_named(each.row, results.filters)
            ]
            if lines:
                yield replace(table, lines=lines).only(kept).with_names()


def _game_tables(game: GameResults, brief: bool) -> Iterator[Table]:
    is_empty = not any(standing.overall for standing in game.standings)
    if not (brief and is_empty) and (overall := leaderboard_text(game, brief=brief)):
        yield overall
    yield from (game_figure_text(game, c) for c in game.game_columns if c != game.overall)
    yield from (tier_text(game, table, brief=brief) for table in game.tiers)


def chosen_tables(results: Results, columns: Sequence[str]) -> list[Table]:
    """Make tables of the summary's named fields: one for each tier, unless `tier` is a column."""
    columns = list(sheet_of(results).only(columns).fields)
    by_game = grouped(summary_lines(results), lambda line: line.entry.row.game)
    tables = []
    for game in results.games:
        lines = by_game.get(game.name)
        if not lines:
            continue
        if _are_of_the_whole_game(lines, columns):
            tables.append(_table(game.name, _one_for_each_row(game, lines, columns), columns))
        elif "tier" in columns:
            tables.append(_table(game.name, lines, columns))
        else:
            tiers = grouped(lines, lambda line: line.entry.tier)
            tables += [_table(f"{game.name}: {tier}", own, columns) for tier, own in tiers.items()]
    return tables


def _are_of_the_whole_game(lines: Sequence[SummaryLine], columns: Sequence[str]) -> bool:
    """Return whether every chosen figure is one, such as a score, that each tier repeats."""
    of_tiers = (name for line in lines for name in line.figures if name in line.entry.figures)
    by_tier = {*_TIER_FIELDS, *of_tiers}
    return not any(name in by_tier or name.rpartition("_")[0] in by_tier for name in columns)


def _one_for_each_row(
    game: GameResults, lines: Sequence[SummaryLine], columns: Sequence[str]
) -> list[SummaryLine]:
    joined = []
    for own in grouped(lines, lambda line: line.entry.row).values():
        flags = [flag for flag in Flag if any(flag in line.entry.flags for line in own)]
        figures = {name: figure for line in own for name, figure in line.figures.items()}
        joined.append(replace(own[0], entry=replace(own[0].entry, flags=flags), figures=figures))

    def best_first(line: SummaryLine) -> tuple[bool, int, list[float]]:
        ranks = [line.figures[name].sort_key for name in columns if name in line.figures]
        row = line.entry.row
        return row.is_anchor, GROUPS.index(game.groups.get(row, RANKED)), ranks or [inf]

    return sorted(joined, key=best_first)


def _table(title: str, lines: Sequence[SummaryLine], columns: Sequence[str]) -> Table:
    labels = {name: figure.column.label for line in lines for name, figure in line.figures.items()}
    figures = (line.figures[name] for line in lines for name in columns if name in line.figures)
    return Table(
        title,
        [Heading(_label(name, labels), is_text=name in _NAMING_FIELDS) for name in columns],
        [_line(line, columns) for line in lines],
        "Brackets give 95% intervals." if any(figure.interval for figure in figures) else "",
    )


def _label(name: str, labels: Mapping[str, str]) -> str:
    figure, _, part = name.rpartition("_")
    if name not in labels and figure in labels:
        return f"{labels[figure]} ({part})"
    return labels.get(name, name.replace("_", " ").capitalize())


def _line(line: SummaryLine, columns: Sequence[str]) -> Line:
    """Make warnings that have no column of their own into notes, so that none is lost."""
    entry = line.entry
    flags = () if "flags" in columns else (flag.label for flag in entry.flags)
    details = () if "notes" in columns else entry.row.details
    return Line([_cell(line, name) for name in columns], entry.row, notes=(*flags, *details))


def _cell(line: SummaryLine, name: str) -> str:
    if name in line.figures:
        return cell_text(line.figures[name], line.entry.n, brief=False)
    value = line.record.get(name)
    figure, _, part = name.rpartition("_")
    if figure in line.figures and part in ("low", "high"):
        return format_value(line.figures[figure].column, None if value == inf else value)
    if value is None:
        return "" if name in _NAMING_FIELDS else NOT_AVAILABLE
    return str(value)
