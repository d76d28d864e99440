"""Fills the templates, and writes the charts that they show to files of their own."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup
from platformdirs import user_cache_path

from puzzlebench.report import links
from puzzlebench.report.charts import Chart
from puzzlebench.report.folder import Folder, digest
from puzzlebench.report.svg import draw
from puzzlebench.results import Figure, Flag
from puzzlebench.results.figures import format_percent, format_seconds, format_usd, in_words
from puzzlebench.results.warnings import readers
from puzzlebench.study.text import counted, escape_controls

CHART_FILE = re.compile(r"chart-[0-9a-f]{16}\.svg")
_PLAIN_INTERVAL = re.compile(r"([$\d.,]+)(%| s| min| h|) to ([$\d.,]+)\2")


@dataclass(frozen=True)
class Renderer:
    folder: Folder
    common: Mapping[str, object]  # what every template is given

    def __call__(self, template: str, **values: Any) -> str:
        given = {"base": "", "drawn": self._drawn, **self.common, **values}
        return escape_controls(_environment().get_template(template).render(given))

    def _drawn(self, chart: Chart) -> tuple[Markup, str]:
        """Return a chart as an element of a page, and the name of a file that holds it."""
        element = draw(chart)
        name = f"chart-{digest(element)}.svg"
        self.folder.write(name, element)
        return Markup(element), name


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Saves compiling, a tenth of a small report's time, if the user's cache folder can be used."""

    def __init__(self) -> None:
        # Jinja checks a template's text, but not the settings below under which it was compiled.
        settings = digest(Path(__file__).read_bytes())
        super().__init__(str(user_cache_path("puzzlebench") / "templates"), f"{settings}-%s")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


@cache
def _environment() -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        bytecode_cache=_CompiledTemplates(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {
        "counted": counted,
        "date": _date,
        "in_words": in_words,
        "paragraphs": _paragraphs,
        "percent": format_percent,
        "seconds": format_seconds,
        "short_interval": _short_interval,
        "sort_value": _sort_value,
        "usd": format_usd,
    }
    jinja.globals |= {
        "Flag": Flag,
        "links": links,
        "readers": readers,
        "version": version("puzzlebench"),
    }
    return jinja


def _short_interval(figure: Figure) -> str:
    """Save width in tables: "39% to 90%" loses its first percent sign and takes a dash."""
    text = figure.interval_text
    low, _, high = text.partition(" to ")
    if low == high:  # too narrow to show at this precision
        return ""
    plain = _PLAIN_INTERVAL.fullmatch(text)
    return f"{plain[1]}\N{EN DASH}{plain[3]}{plain[2]}" if plain else text


def _sort_value(figure: Figure) -> float | None:
    """Return the number by which a figure's cell sorts.

    A horizon that is only a bound has no value, but it has a place in the order.
    """
    if figure.value is not None:
        return round(figure.value, 9)
    return -figure.sort_key if math.isfinite(figure.sort_key) else None


def _date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def _paragraphs(text: str) -> list[str]:
    return [paragraph for paragraph in re.split(r"\n\s*\n", text) if paragraph.strip()]
