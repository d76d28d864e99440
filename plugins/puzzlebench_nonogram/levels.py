"""A tier's levels: generated, or from a user's files."""

from functools import partial
from pathlib import Path

from pydantic import Field

from puzzlebench.api import Level, Levels, Options, UserError
from puzzlebench_nonogram.files import puzzles_by_file
from puzzlebench_nonogram.generator import DEFAULT_SET, TIER_SIZE, generate
from puzzlebench_nonogram.listing import Listing
from puzzlebench_nonogram.rules import level_of

DEFAULT_LEVELS = 6


class NonogramOptions(Options):
    file: Path | None = None  # or a folder of files
    set: str = Field(default=DEFAULT_SET, min_length=1)


def tier_levels(tier: str, options: NonogramOptions) -> Levels:
    if options.file is None:
        return Levels(partial(_generated_level, options.set, tier), TIER_SIZE, DEFAULT_LEVELS)
    if options.set != DEFAULT_SET:
        raise UserError(f"{options.file}: tier {tier} has both `file` and `set`; remove one")
    files, listings = zip(*puzzles_by_file(options.file), strict=True)
    stems = [file.stem for file in files]
    return Levels(lambda index: _user_level(listings[index]), len(stems), len(stems), stems)


def _generated_level(set_name: str, tier: str, index: int) -> Level:
    # Titles are published, and a private set's name would give away all of its puzzles.
    source = f"set {set_name}" if set_name == DEFAULT_SET else "a private set"
    return level_of(generate(set_name, tier, index), f"{tier} puzzle {index} of {source}")


def _user_level(listing: Listing | UserError) -> Level:
    if isinstance(listing, UserError):
        raise listing
    analysis = listing.solve()
    if problem := listing.not_unique(analysis):
        raise problem
    return level_of(analysis.solutions[0], listing.title)
