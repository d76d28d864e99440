"""A real Chromium on a report's files, with no network."""

import base64
import re
import shutil
import zlib
from contextlib import contextmanager

import pytest

from puzzlebench.report import links
from puzzlebench.report.folder import FILES

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("needs Chromium on PATH")
    api.expect.set_options(timeout=30_000)
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


class Reader:
    def __init__(self, page):
        self.page = page
        self.problems = []
        self.loaded = []
        page.on("console", lambda message: self.problems.append(message.text))
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on("dialog", lambda dialog: self.problems.append(dialog.message))
        page.on("request", self._requested)

    def reset(self):
        self.page.set_viewport_size({"width": 1280, "height": 720})
        self.page.emulate_media(color_scheme="light")
        self.problems.clear()
        self.loaded.clear()

    def _requested(self, request):
        self.loaded.append(request.url.rpartition("/")[2])
        if not request.url.startswith("file://"):
            self.problems.append(request.url)

    def open(self, report, game=None, tier=None):
        name = links.tier_page(game, tier) if tier else links.game_page(game)
        self.page.goto((report / FILES / name if game else report / "index.html").as_uri())
        return self.page

    def replay(self, report, game, tier, model, level=0):
        """Reached as a reader reaches it, from the tier's grid."""
        page = self.open(report, game, tier)
        row = page.locator(".grid tbody tr").filter(has=page.get_by_text(model, exact=True))
        row.first.locator("td a").nth(level).click()
        expect(page.locator(".transcript h3")).to_be_visible()
        return page

    def column(self, table, heading):
        """The first line of each cell under a heading, for the rows on show."""
        button = table.get_by_role("button", name=re.compile(f"^{heading}\\W*$"))
        place = button.evaluate("button => button.parentElement.cellIndex") + 1
        cells = table.locator(f"tbody tr:not([hidden]) > :nth-child({place})")
        return [text.strip().partition("\n")[0] for text in cells.all_inner_texts()]


def text_of(file):
    """A file of a report, with any packed data unpacked."""
    text = file.read_text()
    packed = re.fullmatch(r'receive\("(.*)"\);\n', text)
    return zlib.decompress(base64.b64decode(packed[1])).decode() if packed else text
