"""A second opinion that shares no code with the product, and random levels to ask it about."""

from hypothesis import strategies as st

STEPS = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}


def cells(rows, kinds):
    return frozenset(
        (r, c) for r, row in enumerate(rows) for c, held in enumerate(row) if held in kinds
    )


def step(walls, boxes, player, letter):
    dr, dc = STEPS[letter]
    player, beyond = (player[0] + dr, player[1] + dc), (player[0] + 2 * dr, player[1] + 2 * dc)
    if player in walls or (player in boxes and (beyond in walls or beyond in boxes)):
        return None
    return (boxes - {player} | {beyond} if player in boxes else boxes), player


def shortest(rows):
    """Breadth-first over moves, with no pruning. None if there is no solution."""
    walls, targets = cells(rows, "#"), cells(rows, ".*+")
    queue = [((cells(rows, "$*"), *cells(rows, "@+")), 0)]
    seen = {queue[0][0]}
    for position, depth in queue:
        if position[0] == targets:
            return depth
        for letter in STEPS:
            if (after := step(walls, *position, letter)) and after not in seen:
                seen.add(after)
                queue.append((after, depth + 1))
    return None


def solves(rows, moves):
    walls, position = cells(rows, "#"), (cells(rows, "$*"), *cells(rows, "@+"))
    for letter in moves:
        position = position and step(walls, *position, letter)
    return bool(position) and position[0] == cells(rows, ".*+")


def random_level(rng, height, width, count):
    """The boxes are pulled off their targets, so it is solvable; or one time in four, scattered."""
    squares = [(r, c) for r in range(1, height + 1) for c in range(1, width + 1)]
    density = rng.choice([0.75, 0.9, 1])
    floor = rng.sample(squares, max(count + 1, int(len(squares) * density)))
    targets, player = set(floor[:count]), floor[count]
    boxes = set(targets)
    for _ in range(15 * len(floor)):
        dr, dc = STEPS[rng.choice("UDLR")]
        ahead, behind = (player[0] + dr, player[1] + dc), (player[0] - dr, player[1] - dc)
        if ahead in floor and ahead not in boxes:
            if behind in boxes and rng.random() < 0.7:
                boxes = boxes - {behind} | {player}
            player = ahead
    if rng.random() < 0.25:
        player, *boxes = rng.sample(floor, count + 1)

    def draw(cell):
        piece = 1 if cell in boxes else 2 if cell == player else 0
        return (".*+" if cell in targets else " $@")[piece] if cell in floor else "#"

    return ["".join(draw((r, c)) for c in range(width + 2)) for r in range(height + 2)]


def levels(shapes, most_boxes):
    return st.builds(
        lambda rng, shape, count: random_level(rng, *shape, count),
        st.randoms(use_true_random=True),
        st.sampled_from(shapes),
        st.integers(1, most_boxes),
    )
