"""Charts: `spec` says what one shows, and `draw` turns that into SVG."""

from dataclasses import dataclass

from markupsafe import Markup

from puzzlebench.report.charts.palette import themed
from puzzlebench.report.charts.spec import Chart
from puzzlebench.report.folder import Folder, stamp


@dataclass(frozen=True)
class Drawn:
    file: str
    element: Markup


def drawn(folder: Folder, chart: Chart) -> Drawn:
    """The chart's file, drawn only if no earlier build left it."""
    name = f"chart-{stamp(chart)}.svg"

    def make() -> str:
        from puzzlebench.report.charts.draw import draw

        return draw(chart, salt=name)

    return Drawn(name, Markup(themed(folder.cached(name, make))))
