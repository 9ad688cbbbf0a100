"""Add what is new to surface.txt: `make pin`. It refuses to drop or alter an entry."""

import sys

from support import surface

HEADER = """\
# The public surface. Programs rely on every line, so none may ever change or go.
# `make pin` adds what is new.
"""

if __name__ == "__main__":
    entries = surface.current()
    if surface.LISTING.exists() and (broken := surface.breaks(surface.pinned(), entries)):
        sys.exit("\n".join(["Nothing was pinned, since this would break programs:", *broken]))
    # What is new goes last, so that no released line even moves.
    entries = (surface.pinned() if surface.LISTING.exists() else {}) | entries
    lines = "".join(f"{key}: {value}\n" for key, value in entries.items())
    surface.LISTING.write_text(HEADER + lines, encoding="utf-8")
    print(f"{surface.LISTING.name} pins {len(entries):,} entries.")
