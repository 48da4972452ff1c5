"""The dask executor, on a real scheduler and real worker processes."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import psutil
import pytest

from worthit import InputError, WorthitError, registry
from worthit.scaffold import write_package
from worthit.scaffold.examples.model import MyPlugin as Robust
from worthit.testing import check_plugin
from worthit.testing.problems import ShardedSource
from worthit.training import Batch, fit

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("dask")

DASK = str(Path(sys.executable).with_name("dask"))
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def running(*arguments):
    process = subprocess.Popen([DASK, *map(str, arguments), *LOOPBACK], stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def worker(address):
    return running("worker", address, "--nthreads", 1, "--no-nanny")


@contextmanager
def scheduler(folder):
    file = folder / "scheduler.json"
    with (
        running("scheduler", "--port", 0, "--scheduler-file", file),
        distributed.Client(scheduler_file=file, set_as_default=False, timeout=120) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        scheduler(tmp_path_factory.mktemp("dask")) as client,
        worker(client.scheduler.address),
        worker(client.scheduler.address),
    ):
        client.wait_for_workers(2, timeout=120)
        yield client


@pytest.fixture
def spec(client):
    yield f"dask:address={client.scheduler.address.removeprefix('tcp://')}"
    registry.reset()


def problem(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 20))
    scores = X @ rng.normal(size=(20, classes or 1)) / 5 + rng.normal(size=(len(X), classes or 1))
    return ShardedSource(Batch(X, scores.argmax(axis=1).astype(float) if classes else scores[:, 0]), classes)


def test_it_passes_the_conformance_kit(spec):
    assert {outcome.status for outcome in check_plugin("executor", spec)} == {"passed"}


@pytest.mark.parametrize(
    ("model", "optimizer", "classes"),
    [
        ("linear", "batch", 0),
        ("logistic", "newton", 2),
        ("softmax", "lbfgs", 3),
        ("mlp:hidden=4", "lbfgs", 0),
    ],
)
def test_every_executor_gives_the_same_model(spec, model, optimizer, classes):
    source = problem(classes)
    serial, *others = (
        fit(model, optimizer, source, executor=executor, epochs=4)
        for executor in ("serial", "threads:workers=3", spec)
    )
    for other in others:
        np.testing.assert_allclose(other.parameters, serial.parameters, rtol=1e-9, atol=1e-12)
    assert min(others[-1].history.executor_seconds[part] for part in ("map", "reduce", "transfer")) > 0


def test_an_optimizer_that_cannot_use_it_says_so(spec):
    findings = fit("linear", "sgd", problem(0), executor=spec, epochs=1).findings
    assert [finding.code for finding in findings] == ["executor-unused"]


def test_a_killed_worker_costs_time_but_not_correctness(client, spec):
    source, before = problem(2), set(client.nthreads())
    with worker(client.scheduler.address) as doomed:
        client.wait_for_workers(3, timeout=120)
        (address,) = set(client.nthreads()) - before

        def kill(progress):
            if progress.history.epochs == 2:
                assert any(key.startswith("shards") for key in client.has_what()[address])
                doomed.kill()

        shaken = fit("logistic", "lbfgs", source, executor=spec, epochs=6, on_progress=kill)
        assert doomed.poll() is not None
    np.testing.assert_allclose(
        shaken.parameters, fit("logistic", "lbfgs", source, epochs=6).parameters, rtol=1e-9
    )


def test_plugins_from_a_file_or_script_reach_the_workers(spec, tmp_path):
    registry.load_file(write_package("model", "robust", tmp_path) / "robust_for_worthit.py")

    @dataclass(frozen=True)
    class Scripted(Robust):
        name: ClassVar[str] = "scripted"

    registry.register("model", Scripted)
    source = problem(0)
    wanted = fit("robust", "lbfgs", source, epochs=3).parameters
    for model in ("robust", "scripted"):
        np.testing.assert_allclose(fit(model, "lbfgs", source, executor=spec, epochs=3).parameters, wanted)


def install(folder, version):
    """Lays a package out as pip would, in a folder of its own."""
    package = write_package("model", "robust", folder)
    (info := package / f"robust-{version}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: robust\nVersion: {version}\n")
    (info / "entry_points.txt").write_text("[worthit]\nrobust = robust_for_worthit\n")
    return str(package)


def test_a_missing_or_different_plugin_is_reported_before_training(client, spec, tmp_path, monkeypatch):
    ours, theirs = install(tmp_path / "ours", "2.0"), install(tmp_path / "theirs", "1.0")
    monkeypatch.syspath_prepend(ours)
    registry.reset()
    with pytest.raises(
        InputError, match=r"Worker tcp://127.0.0.1:\d+ lacks the model robust, from robust 2.0"
    ):
        fit("robust", "lbfgs", problem(0), executor=spec, on_progress=pytest.fail)

    def put_on_path(folder):
        sys.path.append(folder)
        registry.reset()

    client.run(put_on_path, theirs)
    with pytest.raises(InputError, match=r"has the model robust as robust 1.0 .* but here it is robust 2.0"):
        fit("robust", "lbfgs", problem(0), executor=spec, on_progress=pytest.fail)
    client.run(lambda: (sys.path.pop(), registry.reset()))
    del sys.modules["robust_for_worthit"]


def test_a_cluster_without_workers_fails_clearly(tmp_path):
    with scheduler(tmp_path) as empty, pytest.raises(WorthitError, match="has 0 of 1 workers after 3 s"):
        fit("linear", "lbfgs", problem(0), executor=f"dask:address={empty.scheduler.address}:wait=3")


UNGUARDED_SCRIPT = """
import json, os, psutil
from worthit import registry

with registry.create("executor", "dask:workers=1").cluster() as cluster:
    pids = list(cluster.client.run(os.getpid).values())
    sockets = [each for pid in [os.getpid(), *pids] for each in psutil.Process(pid).net_connections()]
print(json.dumps({"workers": pids, "hosts": sorted({each.laddr.ip for each in sockets})}))
"""


def test_a_plain_script_gets_a_local_cluster_on_loopback_that_leaves_no_worker(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    seen = json.loads(subprocess.check_output([sys.executable, script], timeout=300))
    assert seen["hosts"] == ["127.0.0.1"]
    assert [psutil.pid_exists(pid) for pid in seen["workers"]] == [False]
