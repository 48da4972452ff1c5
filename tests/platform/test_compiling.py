import gc
import importlib.util
import os
import subprocess
import sys

import numpy as np
import pytest

from worthit import compiling
from worthit.compiling import fingerprint, kernel
from worthit.simd import exp_negative, log1p_unit

SCRIPT = """
import helpers
from worthit.compiling import kernel

@kernel
def answer(x):
    return helpers.outer(x)

print(answer(1.0), sum(answer.dispatcher.stats.cache_hits.values()))
"""
HELPERS = "FACTOR = {}\ndef inner(x):\n    return x * FACTOR\ndef outer(x):\n    return inner(x) + {}\n"


def test_another_process_reuses_the_code_until_a_helper_changes(tmp_path):
    def run(factor):
        (tmp_path / "helpers.py").write_text(HELPERS.format(factor, 0))
        environment = os.environ | {"WORTHIT_CACHE": str(tmp_path)}
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        ).stdout

    assert [run(2), run(2), run(3)] == ["2.0 0\n", "2.0 1\n", "3.0 0\n"]


def test_the_fingerprint_follows_code_and_constants_but_not_comments(tmp_path):
    def of(source):
        file = tmp_path / f"module{len(list(tmp_path.iterdir()))}.py"
        file.write_text(source)
        spec = importlib.util.spec_from_file_location("edited", file)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return fingerprint(module.outer)

    original = HELPERS.format(2, 0)
    edits = [HELPERS.format(2.0, 0), HELPERS.format(2, 1), original.replace("x * F", "x / F"), original]
    assert len({of(source) for source in edits}) == 4
    assert of(f"# A comment.\n{original}") == of(original)


@pytest.fixture
def fresh_kernel(monkeypatch):
    def make():
        monkeypatch.setattr(compiling, "_dispatchers", {})
        return kernel(lambda x: x + 1)

    return make


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch, fresh_kernel):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WORTHIT_CACHE", str(tmp_path / "file"))
    assert fresh_kernel()(1) == 2


def test_a_damaged_entry_is_compiled_again(tmp_path, monkeypatch, fresh_kernel):
    monkeypatch.setenv("WORTHIT_CACHE", str(tmp_path))
    fresh_kernel()(1)
    (entry,) = compiling.cache_folder().iterdir()
    entry.write_bytes(entry.read_bytes()[:100])
    assert fresh_kernel()(1) == 2
    assert entry.stat().st_size > 100


def test_vector_exp_and_log_agree_with_numpy():
    @kernel
    def both(x, out):
        for i in range(len(x)):
            out[0, i], out[1, i] = exp_negative(-690 * x[i]), log1p_unit(x[i])

    x = np.concatenate([np.linspace(0, 1, 10_001), np.geomspace(1e-200, 1, 1000)])
    both(x, out := np.empty((2, len(x))))
    np.testing.assert_allclose(out, [np.exp(-690 * x), np.log1p(x)], rtol=2e-13)


def _checked(x):
    print("checking", x)
    if x < 0:
        raise ValueError("negative")
    return x


@pytest.mark.parametrize("collecting", [True, False])
def test_a_helper_can_print_and_raise_and_the_collector_is_left_as_it_was(capsys, collecting):
    twice = kernel(lambda x: 2 * _checked(x))
    gc.enable() if collecting else gc.disable()
    try:
        assert twice(2 if collecting else 2.0) == 4
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
    assert "checking 2" in capsys.readouterr().out
    with pytest.raises(ValueError, match="negative"):
        twice(-1)
