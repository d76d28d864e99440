"""Reads an `.slc` collection: XML with a `Level` for each level and an `L` for each row."""

import io
from codecs import BOM_UTF8
from xml.parsers.expat.errors import XML_ERROR_INVALID_TOKEN
from xml.sax import ContentHandler, SAXParseException
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from puzzlebench_sokoban.collection import MAX_TITLE, Entry

_STRAY_CHARACTER = "a character is out of place; write & as &amp;, and save the file as UTF-8"


class BadXml(Exception):
    """Says why a file cannot be read as XML."""


def split(content: bytes) -> list[Entry]:
    """Split a collection into levels. It takes bytes, as XML declares its own encoding."""
    parser = create_parser(forbid_external=False)  # a DTD may be named, but is never fetched
    levels = _LevelCollector()
    parser.setContentHandler(levels)
    try:
        parser.parse(io.BytesIO(content.removeprefix(BOM_UTF8).lstrip()))
    except DefusedXmlException:
        raise BadXml("it defines XML entities, which are not read; write them out") from None
    except SAXParseException as error:
        cause = error.getMessage().replace(XML_ERROR_INVALID_TOKEN, _STRAY_CHARACTER)
        raise BadXml(f"not well-formed XML at line {error.getLineNumber()}: {cause}") from None
    except (LookupError, ValueError):
        raise BadXml("its declared encoding cannot be read; save it as UTF-8") from None
    return levels.entries


class _LevelCollector(ContentHandler):
    """Collects entries as the parser goes, which keeps each row's line number for messages."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self._rows: list[str] = []
        self._numbers: list[int] = []
        self._text: list[str] = []

    def startElement(self, name: str, attrs: AttributesImpl) -> None:  # noqa: N802
        line = self._locator.getLineNumber()  # type: ignore[attr-defined]
        if _plain(name) == "level":
            title = next((text for key, text in attrs.items() if _plain(key) == "id"), "")
            self._rows, self._numbers = [], [line]
            title = " ".join(title.split())[:MAX_TITLE]
            self.entries.append(Entry(len(self.entries), self._numbers, self._rows, title))
        elif _plain(name) == "l":
            self._numbers[len(self._rows) :] = [line]
            self._text = []

    def characters(self, content: str) -> None:
        self._text.append(content)

    def endElement(self, name: str) -> None:  # noqa: N802
        if _plain(name) == "l":
            row, self._text = "".join(self._text), []
            self._rows.append(row.replace("\N{NO-BREAK SPACE}", " ").lstrip("\n").rstrip())
        elif _plain(name) == "level":
            self._rows, self._numbers = [], []


def _plain(name: str) -> str:
    return name.rpartition(":")[2].lower()
