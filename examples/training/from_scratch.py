"""Trains a tiny transformer on Sokoban demonstrations, and draws its learning curve.

pip install torch
python from_scratch.py [--seed N] [--steps N]
"""

import argparse
import copy
import json
import re

import numpy as np
import torch
from torch import nn

import puzzlebench
from puzzlebench import rl

ORDER = {"length": [4, 8]}
SQUARES = "# .$*@+"
STEPS = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}
REACH = 3  # the model sees the 7x7 squares around the player
BATCH = 64


def board_in(messages):
    rows = re.findall(r"(?m)^#.*#$", messages[-1]["content"])
    grid = np.array([[SQUARES.index(square) for square in row] for row in rows])
    return np.pad(grid, REACH)


def window(board):
    [[row, column]] = np.argwhere(board >= SQUARES.index("@"))
    return board[row - REACH : row + REACH + 1, column - REACH : column + REACH + 1].copy()


def move(board, letter):
    """Play a legal move in place."""
    [here], step = np.argwhere(board >= SQUARES.index("@")), STEPS[letter]
    changes = [(here, "@+", " ."), (here + step, " .$*", "@+@+")]
    if SQUARES[board[*here + step]] in "$*":
        changes.append((here + step + step, " .", "$*"))
    for at, old, new in changes:
        board[*at] = SQUARES.index(new[old.index(SQUARES[board[*at]])])


def examples(count):
    """Return each position of some demonstrations, and the move made in it."""
    windows, moves = [], []
    for shown in rl.demonstrations("sokoban", "fresh-short", count, config={}, **ORDER):
        board = board_in(shown["prompt"])
        answer = shown["completion"][0]["content"].splitlines()[-1]
        for letter in json.loads(answer)["moves"]:
            windows.append(window(board))
            moves.append("UDLR".index(letter))
            move(board, letter)
    return torch.tensor(np.array(windows)), torch.tensor(moves)


def turned(windows, moves):
    """Mirror and turn a batch at random, with its moves."""
    for change, letters in (
        (lambda x: x.flip(1), [1, 0, 2, 3]),
        (lambda x: x.flip(2), [0, 1, 3, 2]),
        (lambda x: x.transpose(1, 2), [2, 3, 0, 1]),
    ):
        chosen = torch.rand(len(moves)) < 0.5
        windows = torch.where(chosen[:, None, None], change(windows), windows)
        moves = torch.where(chosen, torch.tensor(letters)[moves], moves)
    return windows, moves


class Policy(nn.Module):
    """A token for each square. The move is read from the player's own."""

    def __init__(self, width=64, layers=3):
        super().__init__()
        self.square = nn.Embedding(len(SQUARES), width)
        self.place = nn.Parameter(torch.randn((2 * REACH + 1) ** 2, width))
        layer = nn.TransformerEncoderLayer(
            width, 4, 2 * width, 0, batch_first=True, norm_first=True
        )
        self.layers = nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, len(STEPS)))

    def forward(self, windows):
        tokens = self.layers(self.square(windows.flatten(1)) + self.place)
        return self.head(tokens[:, len(self.place) // 2])


def as_model(policy):
    @torch.no_grad()
    def play(messages):
        scores = policy(torch.tensor(window(board_in(messages)))[None])
        return json.dumps({"moves": "UDLR"[scores.argmax()]})

    return play


def train(steps, levels):
    """Yield the step and a copy of the model, five times."""
    windows, moves = examples(levels)
    policy = Policy()
    optimizer = torch.optim.AdamW(policy.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
    for step in range(1, steps + 1):
        picked = torch.randint(len(moves), (BATCH,))
        seen, wanted = turned(windows[picked], moves[picked])
        optimizer.zero_grad()
        nn.functional.cross_entropy(policy(seen), wanted).backward()
        optimizer.step()
        schedule.step()
        if step in (steps // 16, steps // 8, steps // 4, steps // 2, steps):
            yield step, copy.deepcopy(policy).eval()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--levels", type=int, default=200, help="on which to measure it")
    given = parser.parse_args()
    torch.manual_seed(given.seed)
    series = f"tiny-seed{given.seed}-of-{given.steps}"
    tiers = {"fresh-short": {**ORDER, "levels": given.levels}, "ladder": {}}
    for step, policy in train(given.steps, levels=8 * given.steps):
        name = f"{series}/{step}"
        model = {"function": as_model(policy), "step": step, "series": series}
        suite = {"game": "sokoban", "tiers": tiers}
        results = puzzlebench.run({name: model}, suite=suite, config={}, progress=False)
        [line] = results.summary(model=name, tier="fresh-short")
        print(f"step {step}: solved {line['solved']:.0%}")
    print("Now run `puzzlebench report`.")


if __name__ == "__main__":
    main()
