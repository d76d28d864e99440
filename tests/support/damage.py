"""A Hypothesis strategy for text that is nearly sound."""

from hypothesis import strategies as st


@st.composite
def damaged(draw, sound, pieces, most_edits=3):
    """Text from the strategy `sound`, with a few of `pieces` inserted or typed over it."""
    text, rng = draw(sound), draw(st.randoms(use_true_random=True))
    for _ in range(rng.randint(1, most_edits)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(pieces) + text[at + rng.randint(0, 1) :]
    return text
