import ast
from pathlib import Path

import pytest

import stattrees

PACKAGE = Path(stattrees.__file__).parent
FLOW = ["compiled", "inputs", "stats", "growth", "tree", "estimators", "analysis", "output", "cli"]


@pytest.mark.parametrize("layer", FLOW[1:-1])
def test_imports_point_backwards(layer):
    """Calls from user-facing objects into later folders import inside the method."""
    later = tuple(f"stattrees.{name}" for name in FLOW[FLOW.index(layer) + 1 :])
    forward = [
        (path.name, statement.module)
        for path in (PACKAGE / layer).rglob("*.py")
        for statement in ast.parse(path.read_text("utf-8")).body
        if isinstance(statement, ast.ImportFrom) and statement.module.startswith(later)
    ]
    assert forward == []
