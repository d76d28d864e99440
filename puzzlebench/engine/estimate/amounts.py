"""The quantities of an estimate."""

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Span:
    """A range. `high` is infinite if nothing is known to bound it."""

    low: float = 0
    high: float = 0

    def __add__(self, other: "Span") -> "Span":
        return Span(self.low + other.low, self.high + other.high)

    def __mul__(self, other: "Span") -> "Span":
        return Span(self.low * other.low, other.high and self.high and self.high * other.high)

    def at_most(self, limit: float) -> "Span":
        return Span(min(self.low, limit), min(self.high, limit))


UNKNOWN = Span(0, math.inf)


def exactly(value: float) -> Span:
    return Span(value, value)


@dataclass(frozen=True)
class Amounts:
    calls: Span = field(default_factory=Span)
    tokens: Span = field(default_factory=Span)  # input and output
    dollars: Span = field(default_factory=Span)
    seconds: Span = field(default_factory=Span)  # of all the calls, one after another

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(
            self.calls + other.calls,
            self.tokens + other.tokens,
            self.dollars + other.dollars,
            self.seconds + other.seconds,
        )
