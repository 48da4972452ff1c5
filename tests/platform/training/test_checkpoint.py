import numpy as np
import pytest

from worthit import InputError
from worthit.testing.problems import table
from worthit.training import Checkpoint, checkpoint, fit


def interrupted(saved, optimizer):
    def stop_at_third(progress):
        saved.save(progress)
        if progress.history.epochs == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit("logistic", optimizer, table("binary"), epochs=8, on_progress=stop_at_third)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_SHARE_OF_TIME", np.inf)
    return Checkpoint(tmp_path / "run.npz", every=0)


@pytest.mark.parametrize("optimizer", ["adam:average=true", "lbfgs"])
def test_a_resumed_run_ends_where_an_unbroken_one_does(saved, optimizer):
    interrupted(saved, optimizer)
    epochs_run = []
    resumed = fit(
        "logistic",
        optimizer,
        table("binary"),
        epochs=8,
        state=saved.load(),
        on_progress=lambda progress: epochs_run.append(progress.history.epochs),
    )
    whole = fit("logistic", optimizer, table("binary"), epochs=8)
    assert epochs_run[0] == 4
    np.testing.assert_array_equal(resumed.parameters, whole.parameters)
    assert resumed.history.train_loss == whole.history.train_loss


def test_a_damaged_checkpoint_means_starting_again(saved):
    interrupted(saved, "lbfgs")
    saved.path.write_bytes(saved.path.read_bytes()[:300])
    assert saved.load() is None


def test_a_newer_format_is_refused(saved, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(checkpoint, "FORMAT_VERSION", 2)
        interrupted(saved, "lbfgs")
    with pytest.raises(InputError, match="newer worthit"):
        saved.load()
