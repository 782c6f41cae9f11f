"""Files that compare with scikit-survival skip where it is not installed, except in CI."""

import os

import pytest


class NeedsScikitSurvival(pytest.Module):
    def collect(self):
        pytest.importorskip("sksurv", reason="scikit-survival is not installed")
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    if b"\nfrom sksurv" in module_path.read_bytes() and not os.environ.get("CI"):
        return NeedsScikitSurvival.from_parent(parent, path=module_path)
    return None
