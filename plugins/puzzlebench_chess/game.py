"""The chess game: connects its rules, prompts, pictures and files to the plugin API."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from types import MappingProxyType
from typing import Any

import puzzlebench_suites

from puzzlebench.api import (
    Anchor,
    DistanceGame,
    EpisodeText,
    Frame,
    Level,
    Levels,
    Move,
    Picture,
    Pieces,
    UserError,
)
from puzzlebench_chess import controls, files, pictures, prompts, rules
from puzzlebench_chess.board import COLOURS
from puzzlebench_chess.fen import write_fen
from puzzlebench_chess.levels import DEPTHS, TIERS, generated, pick, training_level
from puzzlebench_chess.notation import pgn, san
from puzzlebench_chess.replies import read_move, write_move
from puzzlebench_chess.rules import DEFAULT_SET, ChessOptions, State
from puzzlebench_chess.solver import best_move

_LONGEST_MATE = 35  # in the six endings


class Chess(DistanceGame[State]):
    name = "chess"
    tiers = tuple(TIERS)
    description = (
        "The model has a won ending of three or four men, and must mate. Each turn it is shown the "
        "position afresh and makes one move, and the defender replies with the longest resistance. "
        "Tables give the exact distance to mate after every move. A level ends in mate, on the "
        "move that throws the win away, or at a budget: for a mate in n, 2n + 2 moves (50 at most) "
        "or n + 4 illegal ones. Three unreadable replies in a row also end it."
    )
    tier_descriptions = MappingProxyType({name: tier.description for name, tier in TIERS.items()})
    suite = Path(puzzlebench_suites.__file__).parent / "chess.suite.toml"
    options = ChessOptions
    reader_version = 2
    retries = 2
    frame_value = "Distance to mate"
    horizon_tiers = (DEPTHS,)
    starts_on_any_thread = True
    hand_protocol = controls.PROTOCOL
    hand_options: Mapping[str, Any] = MappingProxyType({})
    suffixes: Sequence[str] = (".fen", ".epd")

    def levels(self, tier: str, options: ChessOptions) -> Levels:
        if options.file is None:
            return generated(tier, options.set)
        if options.set != DEFAULT_SET:
            raise UserError(f"tier {tier}: `set` has no effect on a file's levels; take it out")
        return files.levels(options.file)

    def start(self, level: Level, options: ChessOptions) -> State:
        return rules.start(level, options)

    def view(self, state: State) -> Mapping[str, Any]:
        return prompts.view(state)

    def read(self, state: State, reply: str) -> str | None:
        return read_move(state, reply)

    def play(self, state: State, answer: str) -> State:
        return rules.play(state, answer)

    def outcome(self, state: State) -> str | None:
        return rules.outcome(state)

    def budget_left(self, state: State) -> Mapping[str, int]:
        return {"Moves": state.moves_left, "Illegal tries": state.illegal_left}

    def most_turns_left(self, state: State) -> int:
        return state.moves_left + state.illegal_left - 1  # it ends when either is spent

    def distance_to_win(self, state: State) -> float:
        return math.inf if state.mate_in is None else state.mate_in

    def moves_played(self, before: State, after: State) -> Sequence[Move[State]]:
        if after.rejected:
            return [Move(after.rejected[-1], after, illegal="it is not among the legal moves")]
        return [Move(after.history[len(before.history)].move.uci, after)]

    def explain(self, state: State) -> Iterable[str]:
        if not state.mate_in or not (move := best_move(state.position)):
            return
        after = rules.play(state, move.uci)
        own, *defence = [san(*ply) for ply in after.history[len(state.history) :]]
        yield f"After {' and the best defence '.join([own, *defence])}: {write_fen(after.position)}"
        yield (
            f"From there it is mate in {after.mate_in}." if after.mate_in else "That is checkmate."
        )

    def fatal_kind(self, state: State) -> str:
        return rules.fatal_kind(state.position)

    def training_level(self, tier: str, index: int) -> Level:
        return training_level(tier, index)

    def reference(self, state: State) -> str | None:
        move = best_move(state.position) if state.mate_in else None
        return write_move(san(state.position, move), "The fastest mate.") if move else None

    def random(self, state: State, rng: Random) -> str:
        legal = state.position.legal_moves
        return write_move(san(state.position, legal[pick(rng, len(legal))]), "A random legal move.")

    def mock_difficulty(self, state: State) -> float:
        return math.log(state.mate_in or 1, _LONGEST_MATE)

    def anchors(self) -> Sequence[Anchor[State]]:
        return (
            Anchor(
                "solver",
                "Plays the fastest mate: the ceiling.",
                lambda state, _: self.reference(state),
            ),
            Anchor("random", "Plays a random legal move each turn: the floor.", self.random),
        )

    def progress(self, state: State) -> str:
        return pictures.describe(state.mate_in)

    def picture(self, state: State) -> Picture:
        return pictures.picture(state)

    def frames(self, before: State, after: State) -> Sequence[Frame]:
        return list(pictures.frames(before, after))

    def episode_text(self, state: State) -> EpisodeText:
        white = state.start.white_to_move
        tags = {"Event": "puzzlebench", COLOURS[white]: "Player", COLOURS[not white]: "Defender"}
        text = pgn(state.start, [ply.move for ply in state.history], tags)
        return EpisodeText("PGN", ".pgn", text, player="Player")

    def hand_controls(self, state: State) -> Pieces:
        return controls.controls(state)

    def solve(self, path: Path) -> Iterator[Mapping[str, Any] | UserError]:
        return files.solve(path)

    def write(self, tier: str, levels: Mapping[str, Level]) -> Iterator[tuple[str, str]]:
        yield f"{tier}.fen", files.write_positions(levels)
        yield f"{tier}.pgn", files.write_solutions(levels)
