"""The few lines in which a preset's run ends, which can be cited.

They count the preset's own levels and nothing else that the rows have played. A game has no figure
until all of its levels are finished, since those that fail to finish are not a fair sample.
"""

from collections.abc import Iterator, Sequence

from puzzlebench.results import GameResults, Results, StoredEpisode
from puzzlebench.results.figures import Figure, format_percent, game_figure, number
from puzzlebench.results.records import grouped
from puzzlebench.results.warnings import play_flags
from puzzlebench.study.presets import Preset
from puzzlebench.study.text import natural


def citation_lines(results: Results, preset: Preset, release: str, repeats: int) -> Iterator[str]:
    games = {game.name: game for game in results.games}
    sizes = {(game, t.name): t.size() for game, tiers in preset.tiers.items() for t in tiers}
    finished = (
        episode
        for game in results.games
        for episode in game.episodes
        if episode.is_done and not episode.row.is_anchor and episode.repeat <= repeats
        if episode.level.position < sizes.get((game.name, episode.level.tier), 0)
    )
    by_player = grouped(finished, lambda episode: episode.row.name)
    for name in sorted(by_player, key=natural):
        episodes = by_player[name]
        flags = dict.fromkeys(
            flag.label
            for row, own in grouped(episodes, lambda episode: episode.row).items()
            for flag in play_flags(row, own)
        )
        details = dict.fromkeys(detail for episode in episodes for detail in episode.row.details)
        notes = ", ".join([*flags, *details, *[f"{repeats} repeats"] * (repeats > 1)])
        title = f"{name} ({notes})" if notes else name
        yield f"{title} on puzzlebench {preset.name} v{preset.version} (release {release})"
        for game, tiers in preset.tiers.items():
            own = [episode for episode in episodes if episode.row.game == game]
            wanted = repeats * sum(tier.size() for tier in tiers)
            if len(own) < wanted:
                yield f"  {game}: no figure, as {len(own)} of {wanted} cases are finished"
            else:
                yield from _figures(games[game], own, with_horizon=game == preset.horizon)


def _figures(
    game: GameResults, episodes: Sequence[StoredEpisode], *, with_horizon: bool
) -> Iterator[str]:
    if with_horizon:
        column = next(column for column in game.columns if column.kind == "horizon")
        horizon = game_figure(column, episodes)
        length = f"{horizon.text} moves (95% interval: {horizon.interval_text})"
        yield f"  planning horizon: {length if horizon.interval else 'none, as no reply was read'}"
    solved = Figure.of(next(column for column in game.columns if column.name == "solved"), episodes)
    levels = f"{solved.text} of {solved.n} levels solved"
    yield f"  {game.name}: {levels} (95% interval: {solved.interval_text})"
    yield from _lost_replies(episodes)


def _lost_replies(episodes: Sequence[StoredEpisode]) -> Iterator[str]:
    def share(metric: str) -> str:
        return format_percent(sum(number(one, metric) or 0 for one in episodes) / calls)

    calls = sum(number(episode, "calls") or 0 for episode in episodes)
    if any(number(one, metric) for one in episodes for metric in ("unreadable_calls", "cap_hits")):
        yield (
            f"    of its {calls:,.0f} replies, {share('unreadable_calls')} were unreadable and "
            f"{share('cap_hits')} were cut off by the token cap"
        )
