from random import Random

from hypothesis import strategies as st


def random_grid(height, width, density, seed):
    rng = Random(seed)
    return ["".join(rng.choices("#.", [density, 1 - density], k=width)) for _ in range(height)]


def grids(heights=st.integers(1, 12), widths=st.integers(1, 12)):  # noqa: B008
    densities = st.sampled_from([0.1, 0.3, 0.4, 0.5, 0.6, 0.9])
    return st.builds(random_grid, heights, widths, densities, st.integers(0, 10**6))
