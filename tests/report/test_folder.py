"""Rebuilding: what is kept, what is redone and what is removed."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from itertools import product
from random import Random

import pytest
from sqlalchemy import delete, update

from puzzlebench.api import UserError
from puzzlebench.report import build_report, links
from puzzlebench.report.folder import FILES, open_folder
from puzzlebench.report.rendering import Renderer
from puzzlebench.results import Filters
from puzzlebench.store.schema import EPISODES, GAMES, LEVELS, ROWS
from puzzlebench.study.plugins import Registry
from tests.report.browsing import text_of
from tests.results.store import COLUMNS, HORIZON, SCORE, SOLVED, Store
from tests.support.parts import Database


@pytest.fixture
def row(store):
    store.game()
    key = store.row("first")
    store.play(key, "easy", [1, 0, 1])
    return key


def files(report):
    """A file that is written again gets another inode or time."""
    stats = {path.name: path.stat() for path in (report / FILES).glob("[!.]*")}
    return {name: (stat.st_ino, stat.st_mtime_ns) for name, stat in stats.items()}


def texts(report):
    return {path.name: text_of(path) for path in report.rglob("[!.]*.*")}


def test_a_rerun_with_nothing_new_writes_nothing(row, build):
    before = files(build())
    assert files(build()) == before


def test_a_new_episode_leaves_other_episodes_and_tiers_alone(store, row, build):
    store.play(row, "hard", [1])
    before = files(build())
    store.episode(row, "hard", 1, 0)
    after = files(build())
    changed = [name for name in after if after[name] != before.get(name)]
    assert len([name for name in changed if name.startswith("episode")]) == 1
    assert [name for name in changed if name.startswith("tier")] == [
        links.tier_page("maze", "hard")
    ]


CHANGES = {
    "rescored": lambda store, row: rescore(store),
    "a namesake": lambda store, row: store.row("first", weights="other"),
    "a running case": lambda store, row: store.episode(row, "easy", 0, status="running", repeat=2),
    "an episode gone": lambda store, row: execute(
        store, delete(EPISODES).where(EPISODES.c.outcome == "lost")
    ),
}


def execute(store, statement):
    with store.database.write() as connection:
        connection.execute(statement)


def rescore(store):
    execute(store, update(EPISODES).values(metrics={"solved": False}, updated=1))


@pytest.mark.parametrize("change", CHANGES)
def test_a_rebuilt_report_equals_a_fresh_one(store, row, build, change):
    before = texts(build())
    CHANGES[change](store, row)
    report = build()
    rebuilt = texts(report)
    shutil.rmtree(report)
    assert rebuilt == texts(build()) != before


def pages(report):
    return {name: text for name, text in texts(report).items() if name.endswith((".html", ".svg"))}


def vote_for(store, *answers):
    for repeat, answer in enumerate(answers, 1):
        turns = [{"answer": answer, "fallback": False, "metrics": {}}]
        execute(store, update(EPISODES).where(EPISODES.c.repeat == repeat).values(turns=turns))


def add_game(store):
    store.game(name="other")
    store.play(store.row("first", game="other"), "easy", [1], game="other")


# None of these changes the time at which an episode of the game was stored.
QUIET_CHANGES = {
    "a metric": lambda store: execute(store, update(EPISODES).values(metrics={"solved": True})),
    "an answer": lambda store: vote_for(store, "b", "a", "a"),
    "a column": lambda store: execute(
        store, update(GAMES).values(columns=[asdict(replace(SOLVED, label="Won"))])
    ),
    "the order of tiers": lambda store: execute(
        store, update(GAMES).values(tiers=["hard", "easy"])
    ),
    "a row's notes": lambda store: execute(store, update(ROWS).values(notes=["nearest"])),
    "a level's title": lambda store: execute(store, update(LEVELS).values(title="The wall")),
    "a served model": lambda store: store.call("episode-2", served_model="large-2"),
    "a hidden row": lambda store: store.row("second", hidden=True),
    "another game": add_game,
}


@pytest.mark.parametrize("change", QUIET_CHANGES)
def test_a_games_pages_follow_all_that_they_show(store, row, build, change):
    store.play(row, "hard", [1])
    for repeat in (2, 3):
        store.play(row, "easy", [0, 1, 0], repeat=repeat)
    vote_for(store, "a", "a", "b")
    before = pages(build())
    QUIET_CHANGES[change](store)
    report = build()
    rebuilt = pages(report)
    shutil.rmtree(report)
    assert rebuilt == pages(build())
    own = links.game_page("maze"), links.tier_page("maze", "easy")
    assert any(unsealed(rebuilt[name]) != unsealed(before[name]) for name in own)


def unsealed(page):
    return page.partition("</html>")[0]


@pytest.mark.parametrize(
    "options", [{"public": True}, {"filters": Filters(models=["first"])}], ids=["public", "filter"]
)
def test_a_games_pages_follow_the_options(store, row, build, options):
    store.play(store.row("second"), "easy", [0, 0, 1])
    report = build()
    rebuilt = texts(build(**options))
    shutil.rmtree(report)
    assert rebuilt == texts(build(**options))


def test_only_the_pages_that_show_a_new_episode_are_made_again(store, row, build, monkeypatch):
    add_game(store)
    store.play(row, "hard", [1])
    report, made, render = build(), [], Renderer.__call__

    def note(self, template, **values):
        if template in ("game.html", "tier.html"):
            made.append((values["game"].name, values["tier"] and values["tier"].name))
        return render(self, template, **values)

    monkeypatch.setattr(Renderer, "__call__", note)
    store.call(store.episode(row, "easy", 3), served_model="large", stop_reason="done")
    rebuilt = texts(build())
    assert made == [("maze", None), ("maze", "easy")]
    shutil.rmtree(report)
    assert rebuilt == texts(build())


@pytest.mark.parametrize("seed", range(3))
def test_a_report_that_grows_case_by_case_equals_a_fresh_one(store, build, tmp_path, seed):
    rng = Random(seed)
    store.game([*COLUMNS, SCORE, HORIZON])
    rows = [store.row(f"step-{step}", step=step, series="trained") for step in (1, 2)]
    rows += [store.row("stand-in", kind="mock"), store.anchor()]
    cases = list(product(rows, ["easy", "hard", "ladder"], range(3), [1, 2]))
    rng.shuffle(cases)
    for step in range(12):
        for _ in range(rng.choice([1, 1, 6])):
            *place, repeat = cases.pop()
            metrics = {"solved": rng.random() < 0.5, "optimal": 2 ** place[-1]}
            status = rng.choice(["done"] * 4 + ["aborted"])
            episode = store.episode(*place, metrics, status=status, repeat=repeat)
            store.call(episode, served_model=rng.choice("aaaaaab"), stop_reason="done")
        fresh = build_report(store.database, Registry(), tmp_path / str(step)).parent
        assert texts(build()) == texts(fresh)


def test_another_process_finds_the_pages_up_to_date(played, bench):
    shutil.copytree(played.folder, bench.folder, dirs_exist_ok=True)
    before = files(bench.folder / "reports")
    bench.cli("report").ok()
    assert files(bench.folder / "reports") == before


@pytest.mark.parametrize("page", [links.game_page("maze"), links.tier_page("maze", "easy")])
def test_a_page_that_an_interrupted_build_left_is_made_again(store, row, build, page):
    report = build()
    before, path = texts(report), report / FILES / page
    other = (build(public=True) / FILES / page).read_bytes()
    build()
    for content in (other, path.read_bytes().replace(b"67%", b"99%"), b"\xff"):
        path.write_bytes(content)
        assert texts(build()) == before


def test_a_report_needs_no_cache_folder(played, bench):
    shutil.copytree(played.folder, bench.folder, dirs_exist_ok=True)
    shutil.rmtree(bench.folder / "reports")
    bench.env["XDG_CACHE_HOME"] = str(bench.folder / bench.write("a-file", ""))
    bench.cli("report").ok()
    assert texts(bench.folder / "reports") == texts(played.report)


def test_a_deleted_file_comes_back(row, build):
    report = build()
    before = texts(report)
    for path in [*report.glob(f"{FILES}/chart-*"), *report.glob(f"{FILES}/episode-*")]:
        path.unlink()
    assert texts(build()) == before


def test_another_database_leaves_no_trace_and_the_users_files_stay(store, row, build, tmp_path):
    store.call(store.episode(row, "easy", 3), text="secret " * 50_000)
    report = build()
    own = [report / "README.md", report / FILES / "notes.js", report / FILES / "chart-mine.svg"]
    for path in own:
        path.write_text("mine")
    other = Store(Database(tmp_path / "other.db", create=True))
    other.game()
    other.play(other.row("second"), "hard", [1])
    build_report(other.database, Registry(), report)
    other.database.close()
    everything = "".join(texts(report).values())
    assert "second/standard" in everything
    assert not re.search("secret|first/standard|easy-000", everything)
    assert [path.read_text() for path in own] == ["mine"] * 3


def test_postgresql_gives_the_same_report(store, build, postgres, tmp_path):
    shared = Store(Database(postgres, create=True))
    for each in (store, shared):
        each.game()
        each.call(each.play(each.row("first"), "easy", [1, 0])[0], text="reply", cost=0.5)
    page = build_report(shared.database, Registry(), tmp_path / "shared")
    shared.database.close()
    assert texts(page.parent) == texts(build())


def test_somebody_elses_front_page_is_not_replaced(build, tmp_path):
    (tmp_path / "report").mkdir()
    (tmp_path / "report" / "index.html").write_text("my site")
    with pytest.raises(UserError, match=r"index\.html is not a puzzlebench report"):
        build()
    assert texts(tmp_path / "report") == {"index.html": "my site"}


def test_a_file_in_place_of_the_folder_is_named(build, tmp_path):
    (tmp_path / "report").write_text("")
    with pytest.raises(UserError, match="cannot write the report to"):
        build()


def test_a_second_build_waits_and_then_sees_the_latest_results(store, row, build, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        with open_folder(tmp_path / "report"):
            waiting = pool.submit(build)
            with pytest.raises(TimeoutError):
                waiting.result(timeout=1)
            store.play(store.row("newcomer"), "easy", [1])
        assert "newcomer" in (waiting.result() / "index.html").read_text()


def test_every_link_leads_to_a_file_in_the_folder(played):
    pages = [played.report / "index.html", *played.report.glob(f"{FILES}/[gtr]*.html")]
    assert len(pages) == 11
    index = "".join(text_of(path) for path in played.report.glob(f"{FILES}/levels-*"))
    for page in pages:
        text = page.read_text()
        for target in re.findall(
            r'<(?:a|link|script)\b[^>]* (?:href|src)="(?!data:)([^"#?]+)', text
        ):
            assert (page.parent / target).resolve().is_relative_to(played.report.resolve())
            assert (page.parent / target).is_file(), target
        for level in re.findall(r"#level=(\w+)", text):
            assert f'"{level}":' in index


@pytest.mark.slow
def test_an_edit_to_a_games_drawing_shows_in_the_next_report(played, bench):
    shutil.copytree(played.folder, bench.folder, dirs_exist_ok=True)
    plugin = bench.folder / "conftest.py"
    plugin.write_text(plugin.read_text().replace('"free"', '"vacant"'))
    bench.cli("report").ok()
    episodes = "".join(text_of(path) for path in bench.folder.glob(f"reports/{FILES}/episode*"))
    assert '"vacant"' in episodes
    assert '"free"' not in episodes
