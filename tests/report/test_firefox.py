"""One walk through the report in Firefox. Playwright cannot drive Debian's, but Marionette can."""

import shutil
import subprocess

import pytest

from tests.report.games import HOSTILE

pytestmark = pytest.mark.slow

PREFERENCES = 'user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n'


@pytest.fixture
def firefox(tmp_path):
    driver = pytest.importorskip("marionette_driver", reason="needs marionette_driver")
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("needs Firefox on PATH")
    (tmp_path / "user.js").write_text(PREFERENCES)
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = tmp_path / "MarionetteActivePort"
            driver.Wait(None, timeout=120).until(lambda _: port.exists() and port.read_text())
            browser = driver.marionette.Marionette(port=int(port.read_text()))
            browser.start_session()
            browser.timeout.implicit = 30
            browser.set_window_rect(width=1366, height=740)
            yield browser
            browser.delete_session()
        finally:
            process.terminate()


def test_tables_charts_and_replays_work_in_firefox(played, firefox):
    from marionette_driver import By, Wait
    from marionette_driver.keys import Keys

    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def shows(selector, words):
        Wait(firefox, timeout=30).until(lambda _: words in find(selector).text, message=words)

    firefox.navigate((played.report / "index.html").as_uri())
    shows("#answers", "perfect/standard")
    assert find("figure svg").rect["height"] > 200
    firefox.find_element(By.LINK_TEXT, "own").click()
    find("#compare .choice:last-of-type option:last-child").click()
    find("input[type=search]").send_keys("garbled")
    shows(".finding", "for row 1a and 0% for row 3b")

    find(".grid thead a").click()
    shows("#panels", HOSTILE)
    boards = firefox.find_elements(By.CSS_SELECTOR, ".board svg")
    assert (len(boards), len({board.rect["y"] for board in boards})) == (4, 1)
    firefox.actions.sequence("key", "keyboard").send_keys(Keys.ARROW_RIGHT).perform()
    shows("#position", "Step 1 of")
    assert firefox.get_url().endswith("&step=1")

    firefox.go_back()
    shows("#table output", "1 of 4 rows")
    shows(".finding", "for row 1a and 0% for row 3b")
