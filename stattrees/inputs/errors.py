"""What users are told about their input."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Input that cannot be used. The message names the column, the cause and the remedy."""


class DataWarning(UserWarning):
    """Rows, columns or levels that were set aside."""


def listed(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for a message."""
    shown = [repr(v.item() if hasattr(v, "item") else v) for v in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def unreadable(file: object, kind: str, cause: object) -> InputError:
    """The error for a file that its reader gave up on."""
    return InputError(
        f"'{file}' cannot be read as {kind} file ({str(cause).strip().rstrip('.')}). It may be "
        "damaged, protected by a password, or another kind of file under the wrong ending. Save "
        "it again from the program that made it."
    )


def no_rows(file: object) -> InputError:
    return InputError(f"'{file}' has column names but no rows of data. Export it again.")


def unknown_column(name: object, columns: Iterable[object], role: str) -> InputError:
    """The error for a column that is not there, with the nearest name that is."""
    names = {str(column).casefold(): column for column in columns}
    nearest = get_close_matches(str(name).casefold(), names, n=1)
    if "," in str(name) and all(p.strip().casefold() in names for p in str(name).split(",")):
        hint = "Give each name on its own, without commas."
    elif nearest:
        hint = f"Did you mean {names[nearest[0]]!r}?"
    else:
        hint = f"The columns are {listed(names.values(), 20)}."
    return InputError(f"There is no column {name!r} (named in {role}). {hint}")
