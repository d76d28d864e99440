"""Charts: `spec` says what one shows, and `draw` turns that into SVG."""

from dataclasses import dataclass

from markupsafe import Markup

from puzzlebench.report.charts.palette import themed
from puzzlebench.report.charts.spec import Chart
from puzzlebench.report.folder import Folder, digest, source_digest


@dataclass(frozen=True)
class Drawn:
    file: str
    element: Markup


def drawn(folder: Folder, chart: Chart) -> Drawn:
    """The chart's file, drawn only if no earlier build left it."""
    name = f"chart-{digest(chart.spec, source_digest(Chart))}.svg"
    if not folder.reuse(name):
        from puzzlebench.report.charts.draw import draw

        folder.write(name, draw(chart.spec, salt=name))
    return Drawn(name, Markup(themed(folder.read(name))))
