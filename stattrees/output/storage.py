"""Saving and loading models. docs/saving.md describes the format."""

import hashlib
import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

import stattrees
from stattrees.estimators.base import Model
from stattrees.inputs.errors import InputError
from stattrees.output.encoding import Decoder, Encoder
from stattrees.output.writing import replacing

FORMAT, VERSION = "stattrees model", 1
# Entry k turns the "model" of a file of version k into that of version k + 1.
MIGRATIONS: dict[int, Callable[[Any], Any]] = {}


def _checksum(model: Any) -> str:
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()


def save(model: Model, path: str | PathLike[str]) -> None:
    check_is_fitted(model)
    encoded = Encoder().encode(model)
    header = {"format": FORMAT, "version": VERSION, "written_by": stattrees.__version__}
    with replacing(path) as scratch:
        document = header | {"sha256": _checksum(encoded), "model": encoded}
        scratch.write_text(json.dumps(document), "ascii")


def load(path: str | PathLike[str]) -> Any:
    """Open a model that `save` wrote, in this or any earlier release. It runs no code."""
    file = Path(path).expanduser()
    damaged = f"'{file}' is damaged, or is not a saved model. Save the model again."
    try:
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(f"'{file}' cannot be opened: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(damaged) from error
    version = document.get("version") if isinstance(document, dict) else None
    if not isinstance(version, int) or version < 1 or document.get("format") != FORMAT:
        raise InputError(damaged)
    if version > VERSION:
        raise InputError(
            f"'{file}' has format version {version}, and this release reads up to {VERSION}. "
            "Upgrade stattrees to open it."
        )
    encoded = document.get("model")
    if document.get("sha256") != _checksum(encoded):
        raise InputError(damaged)
    for old in range(version, VERSION):
        encoded = MIGRATIONS[old](encoded)
    try:
        model = Decoder().decode(encoded)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{damaged} If it is from a later release, upgrade stattrees.") from error
    if not isinstance(model, Model):
        raise InputError(damaged)
    return model
