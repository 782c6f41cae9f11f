"""Reference files that are kept beside the project instead of in it."""

import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared(relative: str) -> Path:
    """The path of a file under ../shared. Without that folder the test is skipped, except in CI."""
    if not SHARED.is_dir() and not os.environ.get("CI"):
        pytest.skip("../shared is absent", allow_module_level=True)
    return SHARED / relative
