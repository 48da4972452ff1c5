import subprocess
import sys

import pytest

from support.commands import run_here as cli

pytestmark = pytest.mark.usefixtures("bare_workspace")


def test_one_plugin_shows_its_options_and_defaults():
    (adam,) = cli("plugins", "list", "Adam", "--json").json["plugins"]
    assert (adam["kind"], adam["package"]) == ("optimizer", "worthit")
    assert {option["name"]: option["default"] for option in adam["options"]}["beta1"] == "0.9"
    assert "beta1" in cli("plugins", "list", "adam").stdout


def test_a_mistyped_name_lists_the_nearest():
    assert "Did you mean 'adam'" in cli("plugins", "check", "adma", code=2).stderr


def test_listing_loads_nothing_heavy():
    heavy = "{'cv2', 'dask', 'mlflow', 'numba', 'numpy', 'polars', 'prefect', 'torch'}"
    code = (
        "import sys; from worthit_flows.cli.main import worthit;"
        "[worthit(words, standalone_mode=False) for words in (['plugins', 'list'], ['--help'])];"
        f"sys.exit(', '.join({heavy} & set(sys.modules)) or None)"
    )
    assert subprocess.run([sys.executable, "-X", "utf8", "-c", code], capture_output=True).stderr == b""


@pytest.mark.parametrize(
    ("name", "cause"), [("adam", "already has"), ("../up", "letters and digits"), ("taken", "already exists")]
)
def test_new_overwrites_nothing(tmp_path, name, cause):
    (tmp_path / "taken").mkdir()
    assert cause in cli("plugins", "new", "optimizer", name, code=2).stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["taken"]


def test_check_fails_for_a_wrong_plugin_in_a_file(tmp_path):
    cli("plugins", "new", "model", "robust")
    file = tmp_path / "robust" / "robust_for_worthit.py"
    assert cli("plugins", "check", "robust:delta=2", "--plugin", file, "--json").json["passed"]
    file.write_text(file.read_text().replace("errors / roots", "errors"))
    outcome = cli("plugins", "check", "robust", "--plugin", file, code=1)
    assert "failed  gradient_matches_finite_differences" in outcome.stdout
