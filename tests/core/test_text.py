import pytest

from gapsight.core.text import read_text

TEXTS = {
    "numbers": "0 0.5 0.5 0.2 0.1\n",
    "one accent": "café\n",
    "a late accent": "a.png,cat\n" * 40_000 + "b.png,crème brûlée €\n",
    "like a program's start": "MZ1.png,cat\n",
}
ENCODINGS = "utf-8 utf-8-sig cp1252 utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be"


@pytest.mark.parametrize("encoding", ENCODINGS.split())
def test_every_documented_encoding_reads_alike(tmp_path, encoding):
    for text in ("", *TEXTS.values()):
        (tmp_path / "a.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert read_text(tmp_path / "a.txt") == text


def test_the_end_mark_of_dos_is_dropped(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"cat\r\n\x1a")
    assert read_text(tmp_path / "a.txt") == "cat\n"
