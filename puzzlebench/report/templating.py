"""Jinja, set up so that whatever a template prints is escaped."""

import math
import re
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2

from puzzlebench.report import links
from puzzlebench.results import Figure, Flag
from puzzlebench.results.figures import format_percent, format_seconds, format_usd, in_words
from puzzlebench.results.warnings import readers
from puzzlebench.study.text import counted

_PLAIN_INTERVAL = re.compile(r"(<?[$\d.,]+)(%| s| min| h|) to (>?[$\d.,]+)\2")


@cache
def environment() -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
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
    """To save width in tables: "39% to 90%" loses its first percent sign and takes a dash."""
    text = figure.interval_text
    low, _, high = text.partition(" to ")
    if low == high:  # too narrow to show at this precision
        return ""
    plain = _PLAIN_INTERVAL.fullmatch(text)
    return f"{plain[1]}\N{EN DASH}{plain[3]}{plain[2]}" if plain else text


def _sort_value(figure: Figure) -> float | None:
    """A horizon that is only a bound has no value, but it has a place in the order."""
    if figure.value is not None:
        return round(figure.value, 9)
    return -figure.sort_key if math.isfinite(figure.sort_key) else None


def _date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def _paragraphs(text: str) -> list[str]:
    return [paragraph for paragraph in re.split(r"\n\s*\n", text) if paragraph.strip()]
