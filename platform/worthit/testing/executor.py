"""What every executor has to do."""

import time

import numpy as np

from worthit.testing.kit import ConformanceError, require, require_close
from worthit.testing.problems import ShardedSource, in_shards, table
from worthit.training import Batch, Executor, Vector, fit


def maps_each_shard_once_in_order(executor: Executor) -> None:
    batch = table("regression").batch
    with executor.start(in_shards(batch, 7)) as workers:
        for scale in (2.0, 3.0):
            results = list(workers.map(_scaled_targets, scale))
            require(len(results) == 7, f"7 shards gave {len(results)} results")
            require_close(
                np.concatenate(results), scale * batch.y, "the results are not the shards', in order"
            )


def trains_as_serial_does(executor: Executor) -> None:
    source = ShardedSource(table("multiclass").batch, 3)
    with executor.cluster():
        for model in ("softmax", "mlp:hidden=8"):
            ours, serial = (
                fit(model, "lbfgs", source, executor=each, epochs=5) for each in (executor, "serial")
            )
            require_close(
                ours.parameters, serial.parameters, f"{model} ends elsewhere than with serial", 1e-10
            )


def passes_errors_on(executor: Executor) -> None:
    with executor.start(in_shards(table("regression").batch, 3)) as workers:
        try:
            list(workers.map(_fail))
        except ZeroDivisionError:
            return
    raise ConformanceError("an error in the mapped function must reach the caller")


def _scaled_targets(batch: Batch, scale: float) -> Vector:
    # The first shards are the smallest, and here the slowest, so results come ready out of order.
    time.sleep(0.5 / len(batch) ** 1.5)
    return scale * batch.y


def _fail(batch: Batch) -> float:
    return len(batch) / 0
