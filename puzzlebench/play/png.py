"""Draws a Picture as a PNG file.

The image's size is stored with each call and checked when a case resumes. So it follows from
counting cells and characters, and never from measuring a font.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache
from io import BytesIO

from PIL import Image, ImageDraw, ImageFont

from puzzlebench.api import Label, Picture, Tile

_COLOURS = {
    "blank": "#ffffff", "light": "#f2f2f2", "grey": "#a0a0a0", "dark": "#303030",
    "blue": "#1660d0", "green": "#2fa84f", "orange": "#f28c18", "red": "#d62f2f",
    "purple": "#8a4fc7", "white": "#ffffff", "black": "#000000", "sand": "#ecd9b0",
    "brown": "#a9744a", "yellow": "#f5d836",
}  # fmt: skip
# In pixels. Vendors shrink an image whose side is over about 1,500.
_GRID_SIDE, _SMALLEST_CELL, _LARGEST_CELL, _MARGIN = 960, 24, 48, 8

Box = tuple[int, int, int, int]  # left, top, right, bottom


def png_of(picture: Picture) -> bytes:
    height, width = len(picture.rows), max(map(len, picture.rows), default=0)
    cell = max(_SMALLEST_CELL, min(_LARGEST_CELL, _GRID_SIDE // max(height, width, 1)))
    # Each word of a label has a place of its own, so that "1 1" cannot be taken for "11".
    beside, above = _words(picture.row_labels), _words(picture.column_labels)
    longest = max((len(word) for words in beside for word in words), default=0)
    word_width, word_height = cell * (max(longest, 2) + 1) // 3, cell * 3 // 4
    left = _MARGIN + word_width * max(map(len, beside), default=0)
    top = _MARGIN + word_height * max(map(len, above), default=0)
    right, bottom = left + width * cell, top + height * cell

    used = {character for row in (*picture.ground, *picture.rows) for character in row}
    tiles = {each: picture.tiles.get(each) or Tile("", "blank", text=each) for each in used}
    mode = _mode(tiles.values(), has_labels=any((*beside, *above)))
    canvas = _Canvas(mode, (right + _MARGIN, bottom + _MARGIN), cell)
    for grid in (picture.ground, picture.rows):
        for row, characters in enumerate(grid):
            for column, character in enumerate(characters):
                x, y = left + column * cell, top + row * cell
                canvas.tile((x, y, x + cell, y + cell), tiles[character])
    for row, words in enumerate(beside):
        for place, word in enumerate(words, -len(words)):
            x, y = left + place * word_width, top + row * cell
            canvas.text((x, y, x + word_width, y + cell), word)
    for column, words in enumerate(above):
        for place, word in enumerate(words, -len(words)):
            x, y = left + column * cell, top + place * word_height
            canvas.text((x, y, x + cell, y + word_height), word)
    for y in range(top, bottom + 1, cell):
        canvas.line((_MARGIN, y, right, y))
    for x in range(left, right + 1, cell):
        canvas.line((x, _MARGIN, x, bottom))
    return canvas.png()


def _mode(tiles: Collection[Tile], has_labels: bool) -> str:
    """Choose a byte a pixel if that loses nothing, since it is encoded several times as fast."""
    colours = (_COLOURS[name] for tile in tiles for name in (tile.fill, tile.ink))
    if all(colour[1:3] * 3 == colour[1:] for colour in colours):
        return "L"
    # A palette cannot blend the edges of text.
    return "RGB" if has_labels or any(tile.text for tile in tiles) else "P"


def _words(labels: Sequence[Label]) -> list[list[str]]:
    return [label.text.split() for label in labels]


@lru_cache(maxsize=512)  # setting a picture's text takes longer than encoding it
def _lettering(text: str, cell: int, width: int, height: int) -> tuple[Image.Image, int, int]:
    """Centre text on a box of this size. Return its mask, and that mask's place in the box."""
    font, x, y = ImageFont.load_default(cell * 0.55), width / 2, height / 2
    bounds = ImageDraw.Draw(Image.new("L", (0, 0))).textbbox((x, y), text, font, anchor="mm")
    left, top, right, bottom = map(int, bounds)
    left, top = min(0, left - _MARGIN), min(0, top - _MARGIN)
    mask = Image.new("L", (right + _MARGIN - left, bottom + _MARGIN - top))
    ImageDraw.Draw(mask).text((x - left, y - top), text, "white", font, anchor="mm")
    return mask, left, top


class _Canvas:
    def __init__(self, mode: str, size: tuple[int, int], cell: int) -> None:
        self._image = Image.new(mode, size, "white")
        self._draw = ImageDraw.Draw(self._image)
        self._cell = cell

    def tile(self, box: Box, tile: Tile) -> None:
        draw, ink, stroke = self._draw, _COLOURS[tile.ink], self._cell // 10
        if tile.fill != "blank":
            draw.rectangle(box, _COLOURS[tile.fill])
        gap = self._cell * (2 if tile.shape == "dot" else 1) // 6
        left, top, right, bottom = inner = box[0] + gap, box[1] + gap, box[2] - gap, box[3] - gap
        match tile.shape:
            case "square":
                draw.rectangle(inner, ink)
            case "circle" | "dot":
                draw.ellipse(inner, ink)
            case "ring":
                draw.ellipse(inner, outline=ink, width=stroke)
            case "cross":
                draw.line(inner, ink, stroke)
                draw.line((left, bottom, right, top), ink, stroke)
        if tile.text:
            self.text(box, tile.text, ink)

    def text(self, box: Box, text: str, ink: str = "black") -> None:
        mask, left, top = _lettering(text, self._cell, box[2] - box[0], box[3] - box[1])
        self._draw.bitmap((box[0] + left, box[1] + top), mask, ink)

    def line(self, ends: Box) -> None:
        self._draw.line(ends, _COLOURS["grey"])

    def png(self) -> bytes:
        file = BytesIO()
        if self._image.mode == "L":  # under a palette, the encoder tries no filters
            self._image.putpalette([grey for grey in range(256) for _ in "RGB"])
        self._image.save(file, "PNG", compress_level=3)
        return file.getvalue()
