"""Collections in XML, however they were saved."""

import re
from pathlib import Path

import pytest

from puzzlebench.api import UserError
from tests.plugins.sokoban.playing import GAME, load

TEXT = Path(__file__).with_name("two-rooms.slc").read_text()
ACCENTED = TEXT.replace("Two rooms", "Deux pièces")
ENTITIES = '<!DOCTYPE x [<!ENTITY a "##"><!ENTITY b "&a;&a;">]><SokobanLevels>&b;</SokobanLevels>'
EXTERNAL = '<!DOCTYPE x [<!ENTITY a SYSTEM "other.txt">]><SokobanLevels>&a;</SokobanLevels>'


def solved(folder, content, name="rooms.slc"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(GAME.solve(folder / name))


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\n\n" + TEXT,
        "\ufeff\n" + TEXT,
        re.sub(r">\s+<", "><", TEXT),
        ACCENTED.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        ACCENTED.replace("UTF-8", "UTF-16").encode("utf-16"),
        TEXT.replace("<SokobanLevels ", '<!DOCTYPE a SYSTEM "a.dtd"><SokobanLevels xmlns="urn:a" '),
        TEXT.replace("<L>", "<l><![CDATA[").replace("</L>", "]]></l>").replace("Id=", "id="),
    ],
    ids=range(10),
)
def test_the_same_levels_however_saved(tmp_path, content):
    found = [(one["title"], one["optimal"]) for one in solved(tmp_path, content, "ROOMS.SLC")]
    assert found == [("Hall", 3), ("Nook & step", 10)]
    assert load("mine", 1, file=tmp_path / "ROOMS.SLC").data["rows"][1] == "###  .##"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ENTITIES, "defines XML entities"),
        (EXTERNAL, "defines XML entities"),
        (TEXT[:400], "not well-formed XML at line"),
        (ACCENTED.encode("cp1252"), r"line \d+: .* save the file as UTF-8"),
        (TEXT.replace("Two rooms", "Tom & Jerry"), r"line \d+: .* write & as &amp;"),
        (TEXT.replace("UTF-8", "runes"), "encoding cannot be read"),
        ("<SokobanLevels/>", "no Sokoban level found"),
        (TEXT + " " * 20_000_000, "limit of 20 MB"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused(tmp_path, content, cause):
    with pytest.raises(UserError, match=rf"rooms\.slc: .*{cause}"):
        solved(tmp_path, content)


def test_a_bad_level_is_named_with_its_line_and_the_others_are_kept(tmp_path):
    spoilt = TEXT.replace("#@ $ .#", "#@ $x.#").replace("</LevelC", '<Level Id="Bare"/></LevelC')
    bad, good, bare = solved(tmp_path, spoilt)
    assert "level 1 ('Hall'), line 10: 'x' is none of" in str(bad)
    assert good["optimal"] == 10
    assert "level 3 ('Bare'), line 22: it has no walls" in str(bare)


@pytest.mark.parametrize("name", ["a\0b.xsb", "a\0b.slc", "a" * 5000, "a" * 5000 + ".slc"], ids=len)
def test_an_impossible_file_name_is_a_users_mistake(name):
    with pytest.raises(UserError):
        load("mine", 0, file=name)
