"""Read labels from a table, however it was saved. Every cell stays text."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gapsight.core.errors import InputError, suggest
from gapsight.core.text import read_text, tidied
from gapsight.data.listing import folded, name_of
from gapsight.data.names import ImageNames, has_image_suffix

MOST_TABLE_BYTES = 500 * 10**6

_SEPARATORS = "\t;,|"
_IMAGE_TITLES = re.compile(
    r"(image|img|file|photo|picture|sample)?(file)?(s|name|path|id)?|index|row|fname"
)
_LABEL_TITLES = re.compile(
    r"(true|gt)?(labels?|class(es)?|category|target)(name|id)?|y|gt|(ground)?truth"
)
_SAMPLED = 20_000


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    """The line, image and label of each row. In a plain list, no row has an image."""

    lines: list[int]
    labels: list[str]
    images: list[str] | None = None


def read_table(file: Path, names: ImageNames, label_column: str | None) -> Table:
    if file.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers", ".parquet"):
        raise InputError(f"{file} is no text table. Save it as CSV.")
    text = read_text(file, MOST_TABLE_BYTES)
    text = re.sub(r'(?i)\A"?sep=."?(?=\n)', "", text)  # Excel's hint, which finding it replaces.
    separator = _separator(text, names)
    if separator is None:
        return _plain_list(file, text, names)
    rows = list(_rows(file, text, separator))
    header, rows = _header_and_body(rows, names)
    images = _image_column(file, header, rows, names, label_column)
    labels = _label_column(file, header, rows, images, label_column)
    if has_image_suffix(rows[0][labels]):  # A label only happened to be an image's name.
        raise _names_no_image(file, rows[0].line, separator.join(rows[0].cells), names)
    for row in rows:
        if "\n" in row[images] + row[labels]:
            raise InputError(
                f"{file}, line {row.line}: A quote is not closed on that line. Close it, and keep "
                "each name and label on one line."
            )
        if header and any(row.cells[max(len(header.cells), labels + 1, images + 1) :]):
            raise InputError(
                f"{file}, line {row.line}: It has more cells than the header. "
                f"Put quotes around a name or label that holds '{separator}'."
            )
    return Table([r.line for r in rows], [r[labels] for r in rows], [r[images] for r in rows])


def _rows(file: object, text: str, separator: str) -> Iterator[Row]:
    if separator == " ":  # The last word is the label, unless the image's suffix says otherwise.
        for line, content in enumerate(text.split("\n"), 1):
            if words := tidied(content).split():
                cut = next((k + 1 for k, word in enumerate(words) if has_image_suffix(word)), -1)
                yield Row(line, [" ".join(words[:cut]), " ".join(words[cut:])])
        return
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cells := list(map(tidied, cells))):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(f"{file}, line {line}: A quote is never closed. Close it.") from None


def _separator(text: str, names: ImageNames) -> str | None:
    """The one that sets the most image names apart. Spaces count only if nothing else does."""

    def named(separator: str) -> int:
        found = 0
        with suppress(InputError):
            for row in _rows("", text, separator):
                found += sum(map(bool, row.cells)) > 1 and any(map(names.knows, row.cells))
                if found == _SAMPLED:
                    break
        return found

    for candidates in (_SEPARATORS, " "):
        counts = {separator: named(separator) for separator in candidates if separator in text}
        if any(counts.values()):
            return max(counts, key=lambda separator: counts[separator])
    return None


def _plain_list(file: Path, text: str, names: ImageNames) -> Table:
    lines = [(n, line.strip().strip(",;").strip()) for n, line in enumerate(text.split("\n"), 1)]
    lines = [(n, tidied(line.strip('"'))) for n, line in lines if line]
    for number, line in lines:
        if has_image_suffix(line) and names.knows(line):
            raise InputError(
                f"{file}, line {number}: It names the image '{line:.80}', and no label. "
                "Write 'image,label' on each line."
            )
        if any(map(has_image_suffix, re.split(r'[\s,;|"]+', line))):
            raise _names_no_image(file, number, line, names)
    titles = [k for k, (_, line) in enumerate(lines[:3]) if _is_title(line, _LABEL_TITLES)]
    if titles and len(lines) - titles[0] - 1 == len(names.images):
        lines = lines[titles[0] + 1 :]
    elif titles[:1] == [0] and all(line != lines[0][1] for _, line in lines[1:]):
        lines = lines[1:]
    return Table([number for number, _ in lines], [line for _, line in lines])


def _names_no_image(file: Path, line: int, content: str, names: ImageNames) -> InputError:
    return InputError(
        f"{file} labels none of the images. Line {line} is '{content:.80}', and the images have "
        f"names like {name_of(names.images[0])}. Write 'image,label' on each line."
    )


def _is_title(cell: str, titles: re.Pattern[str]) -> bool:
    word = re.sub(r"[\s_#.-]", "", folded(cell))
    return bool(word and titles.fullmatch(word))


def _header_and_body(rows: list[Row], names: ImageNames) -> tuple[Row | None, list[Row]]:
    """Titles and the header stand above the first row that names an image, there or not."""

    def names_image(row: Row) -> bool:
        return any(names.knows(cell) or has_image_suffix(cell) for cell in row.cells)

    def known_titles(row: Row) -> int:
        return sum(_is_title(c, _IMAGE_TITLES) or _is_title(c, _LABEL_TITLES) for c in row.cells)

    first = next((k for k, row in enumerate(rows) if names_image(row)), 0)
    above = [k for k in range(first) if sum(map(bool, rows[k].cells)) > 1]
    if not above:
        return None, rows[first:]
    # Where names have no suffix, a row whose image is missing may look like a header.
    suffixed = any(map(has_image_suffix, rows[first].cells))
    at = max(above, key=lambda k: (known_titles(rows[k]), k if suffixed else -k))
    if not suffixed and not known_titles(rows[at]):
        return None, rows[at:]
    return rows[at], [row for row in rows[at + 1 :] if row.cells != rows[at].cells]


def _image_column(
    file: Path, header: Row | None, rows: list[Row], names: ImageNames, label_column: str | None
) -> int:
    """Labels and row numbers may look like the names of numbered images too."""
    known: dict[int, set[str]] = {}
    for row in rows:
        for column, cell in enumerate(row.cells):
            if names.knows(cell):
                known.setdefault(column, set()).add(cell)

    def merit(column: int) -> tuple[bool, bool, bool, int]:
        title = header[column] if header else ""
        return (
            any(map(has_image_suffix, known[column])),
            not _is_title(title, _LABEL_TITLES) and folded(title) != folded(label_column or "\0"),
            _is_title(title, _IMAGE_TITLES),
            len(known[column]),
        )

    ranked = sorted(known, key=merit, reverse=True)
    if not ranked or not any(merit(ranked[0])[:2]):
        raise InputError(f"{file} has no column that names the images. Add one called 'image'.")
    if len(ranked) > 1 and merit(ranked[0]) == merit(ranked[1]) and not merit(ranked[0])[0]:
        raise InputError(
            f"{file}, line {rows[0].line}: Column {ranked[0] + 1} or {ranked[1] + 1} could name "
            "the images. Add a header, such as 'image,label'."
        )
    return ranked[0]


def _label_column(
    file: Path, header: Row | None, rows: list[Row], images: int, stated: str | None
) -> int:
    titles = {k: cell for k, cell in enumerate(header.cells if header else ()) if cell}
    if stated is not None:
        chosen = [k for k, title in titles.items() if folded(title) == folded(stated.strip())]
        if len(chosen) != 1:
            hint = suggest(stated, titles.values()) if header else "Add a header that names it."
            fault = "several columns" if chosen else "no column"
            raise InputError(f"{file} has {fault} '{stated}'. {'Rename one.' if chosen else hint}")
        return chosen[0]
    filled = {k: row for row in reversed(rows) for k, cell in enumerate(row.cells) if cell}
    others = sorted(k for k in (titles or filled) if k != images)
    named = [k for k in others if _is_title(titles.get(k, ""), _LABEL_TITLES)]
    unknown = [k for k in others if not _is_title(titles.get(k, ""), _IMAGE_TITLES)]
    if len(choices := named or unknown or others) == 1:
        return choices[0]
    if not choices:
        raise InputError(f"{file} has no column of labels. Write 'image,label' on each line.")
    if header:
        listed = " or ".join(f"'{titles[k]}'" for k in choices[:10])
        raise InputError(
            f"{file}, line {header.line}: The labels could be in {listed}. "
            "Say which with 'label_column'."
        )
    raise InputError(
        f"{file}, line {filled[choices[-1]].line}: Several cells could be the label. Add a header "
        "such as 'image,label', and put quotes around a label that holds the separator."
    )
