"""webpbn's XML: a `puzzleset` of puzzles, which have clues but no sizes."""

import re
from html.entities import html5
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from puzzlebench_nonogram.listing import COLOUR, BadPuzzle, number
from puzzlebench_nonogram.puzzle import EMPTY, FILLED, Clue, Puzzle

_PREDEFINED_CHARS = {"white": ".", "black": "X"}
_IMAGE_LAYOUT = re.compile(r"[\s|]")


class XmlEntry:
    """One `puzzle` element."""

    def __init__(self, element: Element) -> None:
        self._element = element
        default = element.get("defaultcolor", "black")
        counts = element.findall("clues/line/count")
        self._inks = {count.get("color", default) for count in counts} or {default}

    @property
    def title(self) -> str:
        return " ".join(self._element.findtext("title", "").split())

    def puzzle(self) -> Puzzle:
        if (kind := self._element.get("type", "grid")) != "grid":
            raise BadPuzzle(f"of the type {kind[:20]!r}; only the type 'grid' is supported")
        if len(self._inks) > 1:
            raise BadPuzzle(COLOUR)
        return Puzzle(self._clues("rows"), self._clues("columns"))

    def goal(self) -> str | None:
        for solution in self._element.findall("solution"):
            if solution.get("type", "goal") == "goal":
                cells = _IMAGE_LAYOUT.sub("", solution.findtext("image", ""))
                return cells.translate(self._cell_table()) or None
        return None

    def _cell_table(self) -> dict[int, str]:
        chars = _PREDEFINED_CHARS | {
            colour.get("name", ""): colour.attrib["char"]
            for colour in self._element.findall("color[@char]")
        }
        cells = dict.fromkeys(self._inks, FILLED)
        cells[self._element.get("backgroundcolor", "white")] = EMPTY
        return {ord(char): cell for name, cell in cells.items() for char in chars.get(name, "")}

    def _clues(self, kind: str) -> list[Clue]:
        found = self._element.findall(f"clues[@type='{kind}']")
        if len(found) != 1:
            raise BadPuzzle(f'needs one <clues type="{kind}">, and has {len(found)}')
        return [_clue(kind, position, line) for position, line in enumerate(found[0], 1)]


def xml_entries(text: str) -> list[XmlEntry]:
    parser = XMLParser()  # never fetches the DTD, and refuses entities that the file defines
    # webpbn's DTD would define HTML's entities, such as &copy;
    parser.entity.update({name.rstrip(";"): value for name, value in html5.items()})
    try:
        parser.feed(text.lstrip())
        root = parser.close()
    except ParseError as error:
        raise BadPuzzle(f"not well-formed XML: {error}") from None
    except DefusedXmlException:
        raise BadPuzzle("defines XML entities, which are not read; write them out") from None
    return list(map(XmlEntry, [root] if root.tag == "puzzle" else root.findall("puzzle")))


def _clue(kind: str, position: int, line: Element) -> Clue:
    try:
        if line.tag != "line" or (line.text or "").strip() or any(c.tag != "count" for c in line):
            raise BadPuzzle("expected a <line> with a <count> for each block")
        return [size for count in line if (size := number((count.text or "").strip()))]
    except BadPuzzle as cause:
        raise BadPuzzle(f"{kind.removesuffix('s')} {position}: {cause}") from None
