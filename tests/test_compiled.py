"""The disk cache is tested in fresh processes, on a tiny package around a copy of compiled.py."""

import json
import os
import shutil
import subprocess
import sys
import time

import numba
import pytest

from stattrees import compiled

CALLEE = """
from stattrees.compiled import inner

@inner
def scaled(x):
    return 2 * x
"""
CALLER = """
from stattrees.compiled import kernel
from stattrees.stats.callee import scaled

@kernel
def answer(x):
    return scaled(x) + 1
"""
PROGRAM = """
import json
from stattrees.caller import answer

print(json.dumps({"answer": answer(10), "from_disk": bool(answer.stats.cache_hits)}))
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "stattrees"
    (folder / "stats").mkdir(parents=True)
    shutil.copy(compiled.__file__, folder)
    (folder / "__init__.py").touch()
    (folder / "stats/__init__.py").touch()
    (folder / "stats/callee.py").write_text(CALLEE)
    (folder / "caller.py").write_text(CALLER)
    return folder


def run(package, cache, stderr=None):
    # -B, because Python's own bytecode cache can miss an edit made within the same second.
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", PROGRAM],
        cwd=package.parent,
        stderr=stderr,
        env={**os.environ, "NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(package.parent)},
    )
    return json.loads(output)


def test_cache_is_used_until_a_callee_in_another_file_changes(package, tmp_path):
    cache = tmp_path / "cache"
    assert run(package, cache) == {"answer": 21, "from_disk": False}
    assert run(package, cache) == {"answer": 21, "from_disk": True}
    (package / "stats/callee.py").write_text(CALLEE.replace("2 * x", "3 * x"))
    assert run(package, cache) == {"answer": 31, "from_disk": False}


def test_a_change_to_the_compiler_settings_gets_a_new_folder(package, monkeypatch):
    monkeypatch.setattr(compiled, "__file__", package / "compiled.py")
    before = compiled._sources_digest()
    (package / "compiled.py").write_text("# other settings")
    assert compiled._sources_digest() != before


def test_only_our_own_folders_are_removed_after_a_month_without_use(monkeypatch, tmp_path):
    def release(name, days_ago):
        monkeypatch.setattr(compiled, "_sources_digest", lambda: name)
        age(compiled.cache_folder.__wrapped__(), days_ago)

    def age(folder, days):
        for path in [folder, *folder.iterdir()]:
            os.utime(path, (time.time() - days * 24 * 3600,) * 2)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    (tmp_path / "foreign").mkdir()
    age(tmp_path / "foreign", 400)
    release("recent", 29)
    release("old", 31)
    release("current", 31)
    release("current", 0)
    assert {path.name for path in tmp_path.iterdir()} == {"foreign", "recent", "current"}


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_compiling_is_announced_once_and_at_a_terminal_only(package, tmp_path, capfd):
    screen, terminal = os.openpty()
    (tmp_path / "file").touch()
    for cache in ("cache", "cache", "file/cache"):
        run(package, tmp_path / cache, terminal)
    os.set_blocking(screen, False)
    kept, not_kept = os.read(screen, 4096).decode().splitlines()
    os.close(screen)
    os.close(terminal)
    assert "Later runs" in kept and "NUMBA_CACHE_DIR" in not_kept
    run(package, tmp_path / "another")
    assert capfd.readouterr().err == ""


def test_unwritable_cache_folder_means_compiling_without_a_cache(package, tmp_path):
    (tmp_path / "file").touch()
    assert run(package, tmp_path / "file/cache") == {"answer": 21, "from_disk": False}
    # Numba's fallback, a cache beside the sources, would go stale.
    assert not list(tmp_path.rglob("*.nbi"))


def test_kernels_release_the_gil():
    gil_state = numba.types.ExternalFunction("PyGILState_Check", numba.int32())

    def holds_gil():
        return gil_state()

    assert numba.njit(holds_gil)() == 1
    assert compiled.kernel(holds_gil)() == 0


def test_other_packages_keep_their_cache_folder(monkeypatch, tmp_path):
    compiled.cache_folder()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compiled.kernel(lambda: 0)
    assert str(tmp_path) == numba.config.CACHE_DIR
