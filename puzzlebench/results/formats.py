"""Figures as text. Rounding never turns "some" into "none", or "most" into "all"."""

from math import floor, log10

from puzzlebench.api import Column

NOT_AVAILABLE = "n/a"


def in_words(name: str) -> str:
    """An outcome or a metric, for a reader."""
    return name.replace("_", " ")


def format_value(column: Column, value: float | None) -> str:
    if value is None:
        return NOT_AVAILABLE
    if column.kind == "rate":
        return format_percent(value, column.digits)
    if column.unit == "usd":
        return format_usd(value)
    if column.unit == "seconds":
        return format_seconds(value)
    return f"{value:z,.{0 if column.kind == 'total' and value % 1 == 0 else column.digits}f}"


def format_percent(rate: float, digits: int = 0) -> str:
    step, percent = 10**-digits, 100 * rate
    if percent > 1e-9 and round(percent, digits) == 0:
        return f"<{step:.{digits}f}%"
    if percent < 100 - 1e-9 and round(percent, digits) == 100:
        return f">{100 - step:.{digits}f}%"
    return f"{percent:z.{digits}f}%"


def format_usd(amount: float) -> str:
    """Cents, or two significant digits of a smaller amount."""
    digits = max(2, 1 - floor(log10(abs(amount)))) if amount else 2
    return f"{'-' if amount < 0 else ''}${abs(amount):,.{min(digits, 8)}f}"


def format_seconds(seconds: float) -> str:
    if abs(seconds) >= 7200:
        return f"{seconds / 3600:,.1f} h"
    if abs(seconds) >= 120:
        return f"{seconds / 60:.1f} min"
    return "<0.1 s" if 0 < seconds < 0.05 else f"{seconds:z.1f} s"
