import sqlite3
from contextlib import closing

import pytest

from tests.support.runs import episodes, ollama

SCORER = """

from puzzlebench.api import Column, Scorer

class Left(Scorer):
    name = "left"
    game = "countdown"
    columns = [Column(name="left", label="Left over", description="What was left.")]
    def metrics(self, episode):
        return {"left": episode.end.left}

@hookimpl
def puzzlebench_scorers():
    return [Left()]
"""


def test_init_writes_a_config_that_list_reads_and_never_overwrites_it(bench):
    bench.cli("init").ok()
    listed = bench.cli("list").ok().stdout
    assert "mock: mock/mock, mock; standard" in listed
    assert "tiers: 5x5, 10x10" in listed
    again = bench.cli("init")
    assert (again.code, "exists already" in again.stderr) == (1, True)


@pytest.mark.slow
def test_doctor_says_how_to_mend_and_probe_stores_a_speed(project, serve):
    server = serve()
    project.config(ollama(server, models=["tiny", "absent"]))
    doctor = project.cli("doctor")
    assert doctor.code == 1
    assert "ok    model tiny: local, on e0" in doctor.stdout
    assert "ollama pull absent" in doctor.stdout
    assert not server.calls

    assert "in GPU memory 75%" in project.cli("probe", "tiny").ok().stdout
    assert project.query("SELECT model, endpoint, gpu_share FROM probes") == [("tiny", "e0", 0.75)]


@pytest.mark.slow
def test_a_command_leaves_the_whole_database_in_one_file(project, serve):
    project.config(ollama(serve()))
    for command in (["run", "suites", "--bench-no-report"], ["probe"], ["rescore"], ["status"]):
        project.cli(*command).ok()
        assert list(project.folder.glob("puzzlebench.db*")) == [project.db], command


@pytest.mark.slow
def test_rescore_fails_an_episode_whose_answers_no_longer_end_its_level(project):
    project.pytest("suites", "-k", "solver").ok()
    with closing(sqlite3.connect(project.db)) as connection, connection:
        connection.execute("UPDATE levels SET data = '50' WHERE name = 'easy-000'")
    tampered = project.cli("rescore")
    assert tampered.code == 1
    assert "FAILED easy-000[solver/anchor]: stored as solved, but" in tampered.stdout


@pytest.mark.slow
def test_rescore_applies_a_new_scorer_and_results_outlive_their_game(project, serve):
    server = serve()
    project.config(ollama(server))
    project.pytest("suites", "-k", "tiny", "--bench-levels=4").ok()
    server.stop()
    before = episodes(project)
    game = project.folder / "conftest.py"
    game.write_text(game.read_text() + SCORER)

    output = project.cli("rescore").ok().stdout
    assert "12 episodes replayed, 12 changed" in output
    assert "countdown: metric left added in 12 episodes" in output
    assert episodes(project)["easy-003"][2] == before["easy-003"][2] | {"left": 1}

    sound = game.read_text()
    game.write_text(sound.replace('{"left": episode.end.left}', '{"left": 1 / episode.end.left}'))
    failed = project.cli("rescore")
    assert failed.code == 1
    assert "FAILED easy-000[tiny/standard]: division by zero" in failed.stdout

    scored = episodes(project)
    game.write_text(sound.replace("state.left - answer)", "state.left - 2 * answer)"))
    refused = project.cli("rescore")
    assert "FAILED countdown: its rules or view have changed since easy-" in refused.stdout
    assert episodes(project) == scored

    game.unlink()
    assert "12 episodes left as stored: countdown is not installed" in project.cli("rescore").stdout
    assert "Left over" in project.cli("export", "summary", "--format", "markdown").ok().stdout
