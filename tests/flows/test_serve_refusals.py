"""What `worthit serve` refuses before it starts anything."""

import pytest

from support.commands import run_here
from support.experiments import write_experiment
from worthit_flows.scheduling import read_experiments


@pytest.mark.parametrize(
    ("arguments", "auth", "message"),
    [
        (["--host", "127.0.0.2"], "", "need a password. Set WORTHIT_AUTH"),
        (["--host", "127.0.0.2"], "ann:", "WORTHIT_AUTH must be user:password"),
        (["one", "two"], "", "has the same flow and name"),
        (["prices"], "", "worthit models serve"),
        (["one", "absent.toml"], "", "absent.toml: cannot be read"),
        (["endless.toml"], "", "follow: such a run never ends"),
    ],
)
def test_it_is_refused(bare_workspace, tmp_path, monkeypatch, arguments, auth, message):
    monkeypatch.setenv("WORTHIT_AUTH", auth)
    write_experiment("one")
    write_experiment("two")
    (tmp_path / "endless.toml").write_text('flow = "online"\nstream = "one"\ntarget = "y"\nfollow = true')
    assert message in run_here("serve", *arguments, code=2).stderr
    assert not bare_workspace.root.exists()


def test_data_that_has_not_come_yet_is_only_a_warning(bare_workspace, capfd):
    file = write_experiment("one")
    file.with_name("rows.csv").unlink()
    assert [one.title for one in read_experiments(["one", str(file)])] == ["train/prices"]
    assert "data: The file rows.csv does not exist" in capfd.readouterr().err
