"""Installs a scaffold of every kind, and the manual's example package, into a real virtual environment."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.util import find_spec

import pytest

from worthit import registry
from worthit.scaffold import write_package

pytestmark = pytest.mark.xdist_group("venv")


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def worthit(python, *arguments):
    return json.loads(run(python, "-c", "from worthit_flows.cli import main; main()", *arguments, "--json"))


@pytest.fixture(scope="module")
def packages(tmp_path_factory, examples):
    folder = tmp_path_factory.mktemp("packages")
    scaffolds = [write_package(kind, f"my-{kind}", folder) for kind in registry.KINDS]
    return [*scaffolds, shutil.copytree(examples / "extra-optimizers", folder / "extra-optimizers")]


@pytest.fixture(scope="module")
def python(tmp_path_factory, packages):
    """The environment sees this one's packages, so that nothing is downloaded."""
    home = tmp_path_factory.mktemp("venv")
    venv.create(home)
    site = sysconfig.get_path("purelib", vars={"base": home})
    with open(f"{site}/outer.pth", "w") as file:  # noqa: PTH123
        file.write(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    run(home / "bin/python", "-m", "pip", "install", "--no-index", "--no-build-isolation", *packages)
    return home / "bin/python"


def test_installed_plugins_are_listed(python):
    listing = worthit(python, "plugins", "list")
    theirs = {(each["kind"], each["name"], each["package"]) for each in listing["plugins"]}
    assert {(kind, f"my-{kind}", f"my-{kind}-for-worthit") for kind in registry.KINDS} <= theirs
    assert {("optimizer", name, "extra-optimizers") for name in ("rmsprop", "armijo", "svrg")} <= theirs
    assert listing["broken"] == []


def test_their_own_tests_pass(python, packages):
    tests = [test for package in packages for test in package.glob("test_*.py")]
    assert len(tests) == len(packages)
    assert " passed" in run(python, "-m", "pytest", "-q", *tests, cwd=packages[0].parent)


def test_they_work_in_a_flow_and_are_recorded(python, examples, mlflow_client):
    optimizers = [f"--optimizer={name}" for name in ("lbfgs", "my-optimizer", "rmsprop", "armijo", "svrg")]
    options = ["--target=price", "--model=my-model", "--executor=my-executor", "--epochs=60"]
    result = worthit(python, "compare", examples / "houses.csv", *options, *optimizers)
    runs = [mlflow_client.get_run(each["run_id"]).data for each in result["runs"]]
    losses = [each.metrics["train/loss"] for each in runs]
    assert len(losses) == 5
    assert max(losses) < 1.1 * min(losses)
    assert sum("extra-optimizers 1.0.0" in " ".join(each.tags.values()) for each in runs) == 3


@pytest.mark.skipif(not find_spec("mypy"), reason="mypy is not installed")
def test_they_pass_strict_mypy(packages):
    files = [file for package in packages[:-1] for file in package.glob("*.py")]
    # Following these libraries' own source would take minutes.
    heavy = "mlflow.*,numba.*,llvmlite.*,matplotlib.*,pandas.*,pyarrow.*,scipy.*,sklearn.*,torch.*"
    (settings := packages[0].parent / "mypy.ini").write_text(
        f"[mypy]\n[mypy-{heavy}]\nfollow_imports = skip\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", *files, packages[-1] / "extra_optimizers"]
    assert "Success" in run(*command, cwd=settings.parent)
