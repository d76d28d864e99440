"""Installing puzzlebench changes no other project's tests, and their settings change no run."""

from pathlib import Path

import pytest

from tests.support import countdown

GAME = Path(countdown.__file__).read_text()


def test_options_and_files_of_other_tools_are_left_to_them(bench):
    option = "def pytest_addoption(parser):\n    parser.addoption('{}', default='own')\n"
    bench.write("sizes.py", option.format("--bench-size"))
    bench.write("conftest.py", option.format("--bench-report"))
    bench.write("deep/down/conftest.py", option.format("--bench-db"))
    bench.write("smoke.suite.toml", '[suite]\nname = "smoke"\n')
    bench.write("empty.suite.toml", "")
    bench.write("template.suite.toml", "name = {{ name }}\n")
    bench.write(
        "deep/down/test_it.py",
        """
        import sys
        def test_it(pytestconfig):
            got = [pytestconfig.getoption(f"bench_{name}") for name in ("size", "report", "db")]
            assert got == ["3", "theirs", "own"]
            assert not {"pydantic", "sqlalchemy", "jinja2"} & set(sys.modules)
        """,
    )
    run = bench.start(".", "-psizes", "--bench-size=3", "--bench-report", "theirs").wait()
    assert "1 passed in" in run.ok().stdout


@pytest.mark.slow
def test_a_run_ignores_the_pytest_settings_of_the_project_that_it_is_in(bench):
    bench.write(
        "pytest.ini",
        "[pytest]\naddopts = tests -m unit --cov\nrequired_plugins = absent\ntestpaths = tests\n",
    )
    bench.env |= {"PYTEST_ADDOPTS": "-k nothing", "PYTEST_PLUGINS": "absent"}
    bench.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    bench.write("conftest.py", GAME)
    bench.write("tests/conftest.py", "import a_package_that_is_not_installed\n")
    bench.write("test_theirs.py", "def test_theirs(): assert False\n")
    bench.write("count.suite.toml", 'game = "countdown"\n[tiers.easy]\n')
    for chosen in (["--game", "countdown"], ["."]):
        run = bench.cli(
            "run", *chosen, "--model", "mock/a", "--levels=1", "-kmock and easy", "--co"
        )
        assert "collected 1 item\n" in run.ok().stdout
        assert "easy-000[a/standard]" in run.stdout
        assert "configfile" not in run.stdout


@pytest.mark.slow
def test_an_option_that_a_conftest_also_has_is_not_passed_to_it_in_silence(bench):
    bench.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--bench-levels')")
    run = bench.cli("run", "--model", "mock/a", "--levels", "1")
    assert (run.code, "--bench-levels is also an option of" in run.stderr) == (4, True)


@pytest.mark.slow
def test_tests_beside_a_suite_share_their_fixtures(bench):
    bench.write("conftest.py", GAME)
    bench.write("count.suite.toml", 'game = "countdown"\n[tiers.easy]\nlevels = 1\n')
    bench.write(
        "test_shared.py",
        """
        import pytest
        @pytest.fixture(scope="session")
        def seen(): return []
        def test_first(seen): seen.append(1)
        def test_second(seen): assert seen == [1]
        """,
    )
    assert "5 passed" in bench.pytest(".", "--bench-model=mock/a").ok().stdout
