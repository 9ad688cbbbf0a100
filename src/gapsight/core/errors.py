"""The error that users see, and help with wording it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

FieldPath = tuple[str | int, ...]

_MOST_CHOICES_LISTED = 30


class InputError(ValueError):
    """The user's input was refused. The message names the place and the remedy.

    `field` is the path to the suite field at fault, which lets the runner add its line.
    """

    def __init__(self, message: str, field: FieldPath = ()) -> None:
        super().__init__(message)
        self.field = field


@contextmanager
def at_field(*field: str | int) -> Iterator[None]:
    """Place any `InputError` raised inside below `field`."""
    try:
        yield
    except InputError as error:
        error.field = (*field, *error.field)
        raise


def first_few(names: Sequence[str], most: int = 3, between: str = ", ") -> str:
    """`a, b, c and 4 more`."""
    rest = len(names) - most
    return between.join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid spelling, or else lists the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(str(word).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    if not by_folded:
        return "There are none to choose from."
    listed = list(by_folded.values())
    rest = ", ..." if len(listed) > _MOST_CHOICES_LISTED else "."
    return f"Choose from: {', '.join(listed[:_MOST_CHOICES_LISTED])}{rest}"


def one_line(error: BaseException) -> str:
    """Another library's exception, short enough to quote in a message."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__
