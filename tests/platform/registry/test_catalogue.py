import sys
from dataclasses import dataclass
from typing import ClassVar, Literal

import pytest

from worthit import InputError, RunEvent, option, registry

GOOD = """
from dataclasses import dataclass
from typing import ClassVar
import worthit

@dataclass(frozen=True)
class Probe:
    "Looks around."
    name: ClassVar[str] = "probe"
    depth: int = 1

@worthit.hookimpl
def register_checks():
    return [Probe]
"""


@dataclass(frozen=True)
class Dial:
    name: ClassVar[str] = "dial"
    lr: float | None = option(None, "Step size.", above=0)
    size: int = option(10, at_least=1)
    mode: Literal["fast", "Slow"] = "fast"
    loud: bool = False
    label: str = ""


@pytest.fixture(autouse=True)
def fresh_registry():
    registry.reset()
    yield
    registry.reset()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a distribution out on the import path, as pip does."""
    modules = []

    def lay_out(package, source):
        module = package.replace("-", "_")
        modules.append(module)
        (tmp_path / f"{module}.py").write_text(source)
        info = tmp_path / f"{module}-2.5.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 2.5\n")
        (info / "entry_points.txt").write_text(f"[worthit]\nmain = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)
        registry.reset()

    yield lay_out
    for module in modules:
        sys.modules.pop(module, None)


def test_options_are_converted_and_written_back():
    registry.register("check", Dial)
    dial = registry.create("check", "DIAL:LR=1e-2:size=1e3:mode=slow:loud=yes:label=007")
    assert dial == Dial(0.01, 1000, "Slow", True, "007")
    assert registry.create("check", registry.spec_of(dial)) == dial
    assert registry.spec_of(registry.create("check", "dial:lr=none:size=10")) == "dial"
    assert registry.expand("check", ["dial:size=1,10", "dial"]) == [Dial(size=1), Dial()]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("dail", "Did you mean 'dial'"),
        ("dial:sise=1", "Did you mean 'size'"),
        ("dial:size=0", "size must be a whole number at least 1, but got '0'"),
        ("dial:size=1.5", "whole number"),
        ("dial:lr=nan", "lr must be a number above 0 or none"),
        ("dial:mode=medium", "fast or Slow"),
        ("dial:size=1,2", "sweep of 2"),
        (Dial(lr=-1), "above 0"),
        (3, "a name or a plugin instance"),
    ],
)
def test_a_wrong_spec_says_what_would_be_right(spec, message):
    registry.register("check", Dial)
    with pytest.raises(InputError, match=message):
        registry.create("check", spec)


def test_an_installed_package_is_found(install, capsys):
    install("probe-pack", GOOD + "print('hello')")
    plugin = registry.describe(registry.create("check", "probe"))
    assert (plugin.package, plugin.version, plugin.summary) == ("probe-pack", "2.5", "Looks around.")
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_module", r"No module named 'no_such_module' \(.*faulty.py, line 1\)"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def broken(:", "SyntaxError"),
        (GOOD.replace("register_checks", "register_chekcs"), "did you mean register_checks"),
        (GOOD.replace("@worthit.hookimpl", ""), "lacks the @worthit.hookimpl"),
        (GOOD.replace("register_checks()", "register_checks(extra)"), "extra"),
        (GOOD.replace("[Probe]", "[Probe()]"), "not an instance"),
        (GOOD.replace("frozen=True", ""), "frozen"),
        (GOOD.replace("depth: int", "depth: list"), "an option must be"),
        (GOOD + "WORTHIT_API = 99", "needs plugin API version 99"),
        ("", "implements no hook"),
    ],
)
def test_a_broken_package_is_named_and_the_rest_work(install, source, cause):
    install("faulty", source)
    install("sound", GOOD.replace('"probe"', '"sound"'))
    assert [item.package for item in registry.broken()] == ["faulty"]
    assert registry.create("check", "sound").depth == 1
    with pytest.raises(InputError, match=f"(?s)faulty cannot be used: .*{cause}"):
        registry.lookup("check", "probe")


def test_a_name_claimed_twice_names_both_until_one_is_switched_off(install, monkeypatch):
    install("first-pack", GOOD)
    install("second-pack", GOOD)
    with pytest.raises(InputError, match=r"(?=.*first-pack)(?=.*second-pack)"):
        registry.lookup("check", "probe")
    monkeypatch.setenv("WORTHIT_DISABLE_PLUGINS", "First_Pack:probe")
    assert registry.describe(registry.lookup("check", "probe")).package == "second-pack"
    monkeypatch.setenv("WORTHIT_DISABLE_PLUGINS", "other, probe")
    with pytest.raises(InputError, match="switched off"):
        registry.lookup("check", "probe")


def test_a_package_that_is_switched_off_is_not_imported(install, monkeypatch):
    monkeypatch.setenv("WORTHIT_DISABLE_PLUGINS", "faulty:*")
    install("faulty", "raise RuntimeError")
    assert registry.broken() == []


def test_an_edited_file_replaces_its_plugins_and_their_hash(tmp_path):
    file = tmp_path / "rule.py"
    file.write_text(GOOD)
    registry.load_file(file)
    before = registry.describe(registry.lookup("check", "probe")).code_hash
    file.write_text(GOOD.replace("int = 1", "int = 2"))
    registry.load_file(file)
    assert registry.create("check", "probe").depth == 2
    assert registry.describe(registry.lookup("check", "probe")).code_hash != before
    assert registry.loaded_files() == [file]


def test_a_notebook_cell_can_be_run_again_and_its_hash_follows_its_helpers():
    def run_cell(factor):
        cell = GOOD.replace("depth: int = 1", "def look(self): return helper()")
        namespace = {"__name__": "notebook"}
        exec(f"def helper(): return {factor}\n{cell}", namespace)
        registry.register("check", namespace["Probe"])
        return registry.describe(registry.lookup("check", "probe")).code_hash

    assert run_cell(2) == run_cell(2) != run_cell(3)
    assert registry.create("check", "probe").look() == 3


def test_a_failing_listener_does_not_silence_the_others(install, tmp_path, caplog):
    listener = "import pathlib, worthit\n@worthit.hookimpl\ndef run_finished(event):\n    {}"
    install("a-failing", listener.format("raise OSError('no route')"))
    install("hearing", listener.format(f"pathlib.Path({str(tmp_path / 'heard')!r}).write_text(event.status)"))
    registry.announce(RunEvent("train", "failed"))
    assert (tmp_path / "heard").read_text() == "failed"
    assert "a-failing failed: no route" in caplog.text
