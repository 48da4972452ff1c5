"""What Windows and macOS do differently, as far as any system can show it."""

import os
import sys
import urllib.request
from pathlib import Path

import pytest

from worthit import InputError, WorthitError, registry
from worthit.arguments import for_powershell
from worthit.storage import atomic, read_toml, write_text
from worthit.workspace import keep_offline


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        (r"C:\données\a.csv", r"C:\données\a.csv"),
        ("sgd:lr=1,2", '"sgd:lr=1,2"'),
        ("a & b", '"a & b"'),
        ("-a.csv", '"-a.csv"'),
        ("", '""'),
        ("$(it’s) 'x'", "'$(it’’s) ''x'''"),
    ],
)
def test_words_are_quoted_for_powershell(word, typed):
    assert for_powershell(word) == typed


def test_a_proxy_from_the_systems_settings_spares_our_servers_and_still_serves_others(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(urllib.request, "getproxies", lambda: {"https": "http://127.0.0.1:9"})
    keep_offline()
    assert urllib.request.getproxies_environment() == {"https": "http://127.0.0.1:9", "no": "127.0.0.1"}


def test_a_file_that_is_open_elsewhere_is_tried_again_and_then_named(tmp_path, monkeypatch):
    refusals, replace = [True] * 4, Path.replace

    def refusing(path, target):
        if refusals and refusals.pop():
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(atomic, "_PAUSES", (0, 0))
    with pytest.raises(PermissionError, match=r"close it.*out\.csv"):
        write_text(tmp_path / "out.csv", "first")
    write_text(tmp_path / "out.csv", "second")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["second"]


def test_backslashes_in_toml_get_a_hint(tmp_path):
    (file := tmp_path / "a.toml").write_text(r'data = "C:\Users\a.csv"')
    with pytest.raises(InputError, match="single quotes"):
        read_toml(file)


def test_without_openmp_boosted_says_what_to_install_and_auto_gets_ready(tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text("raise OSError('Library not loaded: libomp.dylib')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    registry.create("model", "auto").warm_up()
    with pytest.raises(WorthitError, match="brew install libomp"):
        registry.create("model", "boosted").scorer({})
