"""Compiled code is kept on disk, but never trusted once it is stale or damaged."""

import importlib.util

import pytest

from svmcli.kernels import jit
from svmcli.runtime import quietly


@pytest.fixture
def twice(tmp_path):
    """Calls a freshly imported loop, and says whether it came from the cache."""
    source = tmp_path / "loop.py"
    source.write_text("def twice(x):\n    return 2 * x\n")

    def from_cache():
        spec = importlib.util.spec_from_file_location("svmcli.kernels.jit", source)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        loop = jit.compiled(module.twice)
        assert loop(21) == 42
        return bool(loop.stats.cache_hits)

    return from_cache


def test_a_change_in_any_compiled_source_compiles_again(twice, monkeypatch):
    assert [twice(), twice()] == [False, True]
    monkeypatch.setattr(jit, "_sources", lambda: b"an upgrade")
    assert [twice(), twice()] == [False, True]


def test_compiling_is_announced_even_inside_a_quiet_search(twice, caplog):
    caplog.set_level("INFO", "svmcli")
    with quietly():
        twice()
    assert "Compiling" in caplog.text


@pytest.mark.parametrize(
    "damage",
    [lambda code: b"", lambda code: code[:200], lambda code: code[:900] + b"?!" + code[902:]],
)
def test_a_damaged_file_is_replaced(twice, tmp_path, damage):
    twice()
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [twice(), twice()] == [False, True]
