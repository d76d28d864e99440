"""Reads the puzzles in a user's file or folder, and solves them for `puzzlebench solve`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from puzzlebench.api import UserError, read_text
from puzzlebench_nonogram.listing import BadPuzzle, Entry, Listing
from puzzlebench_nonogram.nin_format import nin_entries
from puzzlebench_nonogram.non_format import non_entries

SUFFIXES = (".non", ".nonpack", ".nin", ".xml", ".pbn", ".xpbn")


def read_puzzles(path: Path) -> Iterator[Listing | UserError]:
    """Read a file's puzzles, or a folder's by name. A bad one's error takes its place."""
    return (listing for _, listing in puzzles_by_file(path))


def puzzles_by_file(path: Path) -> Iterator[tuple[Path, Listing | UserError]]:
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        yield from ((path, listing) for listing in _read_file(path))
        return
    files = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() in SUFFIXES)
    if not files:
        raise UserError(f"{path}: this folder has no file that ends in {', '.join(SUFFIXES)}")
    for file in files:
        try:
            yield from ((file, listing) for listing in _read_file(file))
        except UserError as error:
            yield file, error


def solve_puzzles(path: Path) -> Iterator[Mapping[str, Any] | UserError]:
    for listing in read_puzzles(path):
        try:
            yield listing if isinstance(listing, UserError) else _solved(listing)
        except UserError as error:
            yield error


def _solved(listing: Listing) -> Mapping[str, Any]:
    analysis = listing.solve()
    problem = listing.not_unique(analysis)
    return {
        "title": listing.title,
        "width": listing.puzzle.width,
        "height": listing.puzzle.height,
        "solution": analysis.solutions[0] if analysis.solutions else None,
        "unique": analysis.unique,
        "rounds": analysis.rounds,
        "open_cells": analysis.open_cells,
        **({"problem": str(problem)} if problem else {}),
    }


def _read_file(path: Path) -> Iterator[Listing | UserError]:
    position = 0
    for position, entry in enumerate(_entries(path), 1):
        yield _listing(f"{path}, puzzle {position}", entry)
    if not position:
        raise UserError(f"{path}: holds no puzzle")


def _entries(path: Path) -> Iterable[Entry]:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES and os.path.exists(path):  # noqa: PTH110
        raise UserError(f"{path}: neither a folder nor a name that ends in {', '.join(SUFFIXES)}")
    text = read_text(path, limit_mb=5)
    if suffix in (".non", ".nonpack"):
        return non_entries(text)
    if suffix == ".nin":
        return nin_entries(text)
    from puzzlebench_nonogram.xml_format import xml_entries  # slow to import, and seldom needed

    try:
        return xml_entries(text)
    except BadPuzzle as cause:
        raise UserError(f"{path}: {cause}") from None


def _listing(where: str, entry: Entry) -> Listing | UserError:
    if entry.title:
        where += f" ({entry.title[:60]!r})"
    try:
        return Listing(where, entry.title, entry.puzzle(), entry.goal())
    except BadPuzzle as cause:
        return UserError(f"{where}: {cause}")
