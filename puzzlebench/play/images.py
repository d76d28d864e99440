"""The image of a position that a model is sent."""

from typing import Any

from puzzlebench.api import DrawsImages, Game, UserError


def image_of(game: Game[Any], state: Any) -> bytes:
    """A PNG file: the game's own, or else a drawing of its picture."""
    if isinstance(game, DrawsImages):
        return game.image(state)
    picture = game.picture(state)
    if picture is None or any(tile.outline for tile in picture.tiles.values()):
        raise UserError(
            f"{game.name} cannot be shown as an image: it needs a `picture` whose tiles have no "
            "outlines, or an `image` method"
        )
    from puzzlebench.play.png import png_of  # only these conditions need Pillow

    return png_of(picture)
