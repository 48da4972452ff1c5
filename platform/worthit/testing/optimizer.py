"""What every optimizer has to do."""

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from worthit import registry
from worthit.testing.kit import NotApplicableError, require, require_close
from worthit.testing.problems import sources_for, table
from worthit.training import ExtendedRule, Fitted, Model, Optimizer, Progress, Rule, Source, State, fit

_FAMILIES = ("linear", "logistic", "softmax", "mlp:hidden=8", "factorization")


def descends_on_every_model(optimizer: Optimizer) -> None:
    for model, source in _families():
        costs = _fit(model, optimizer, source, epochs=40).history.objective
        require(
            costs[-1] < 0.98 * costs[0],
            f"on {model.name} the cost went from {costs[0]:.4g} to {costs[-1]:.4g} in 40 epochs",
        )


def same_seed_gives_same_result(optimizer: Optimizer) -> None:
    for model, source in _linear_and_network():
        first, second = (_fit(model, optimizer, source).parameters for _ in range(2))
        require(
            np.array_equal(first, second),
            f"two runs on {model.name} differ; keep nothing between calls, and draw only from objective.rng",
        )


def resuming_equals_not_stopping(optimizer: Optimizer) -> None:
    for model, source in _linear_and_network():
        states: list[State] = []

        def keep(progress: Progress, states: list[State] = states) -> None:
            state = progress.state()
            arrays = {name: np.array(array) for name, array in state.arrays.items()}
            require(all(array.dtype != object for array in arrays.values()), "memory must hold only arrays")
            states.append(State(arrays, json.loads(json.dumps(state.values))))

        whole = _fit(model, optimizer, source, on_progress=keep)
        # A copy of the optimizer, as in a new process: what it kept on itself is gone.
        resumed = _fit(model, replace(optimizer), source, state=states[len(states) // 2])
        problem = f"a resumed run on {model.name} ends elsewhere; keep all state in the slots or in memory"
        require_close(resumed.parameters, whole.parameters, problem, 1e-9)


def compiled_equals_plain(optimizer: Optimizer) -> None:
    rule = _stepping_rule(optimizer)
    # A step size is given, since a compiled loop may damp the one that it chooses itself.
    rule = rule if rule.c1 else replace(rule, lr=rule.lr or rule.default_lr or 0.01)
    # Only a network has several matrices, and vectors beside them.
    for model in ("linear", "mlp:hidden=8")[: 1 + isinstance(rule, ExtendedRule)]:
        compiled = _fit(model, rule, table("regression"), epochs=3)
        for finding in compiled.findings:
            if finding.code == "rule-not-compiled":
                raise NotApplicableError(finding.message)
        plain = _fit(model, rule, table("regression"), epochs=3, compiled=False)
        problem = "the rule gives other weights on arrays than on single numbers; it must be element-wise"
        require_close(plain.parameters, compiled.parameters, problem)


def sparse_equals_dense(optimizer: Optimizer) -> None:
    if isinstance(optimizer, Rule) and optimizer.is_elementwise and not optimizer.sparse_exact:
        raise NotApplicableError("the rule does not claim sparse_exact")
    if isinstance(optimizer, Rule) and not optimizer.c1:
        optimizer = replace(optimizer, lr=optimizer.lr or optimizer.default_lr or 0.01)
    # Enough epochs for a solver to arrive, since it may take another road on sparse data.
    epochs = 4 if isinstance(optimizer, Rule) else 200
    dense, sparse = (
        _fit("linear:l2=0", optimizer, table("regression", sparse=flag), epochs=epochs)
        for flag in (False, True)
    )
    problem = "sparse data gives other weights; with sparse_exact, a zero gradient must change nothing"
    require_close(sparse.parameters, dense.parameters, problem, 1e-5)


def _fit(
    model: Model | str, optimizer: Optimizer, source: Source, epochs: int = 6, **options: object
) -> Fitted:
    validation = source if optimizer.patience else None
    return fit(model, optimizer, source, validation, epochs=epochs, **options)  # type: ignore[arg-type]


def _families() -> Iterator[tuple[Model, Source]]:
    for spec in _FAMILIES:
        model = registry.create("model", spec)
        yield model, sources_for(model)[0]


def _linear_and_network() -> list[tuple[Model, Source]]:
    return [(registry.create("model", spec), table("regression")) for spec in ("linear", "mlp:hidden=8")]


def _stepping_rule(optimizer: Optimizer) -> Rule:
    if not isinstance(optimizer, Rule) or optimizer.batch_size == "all":
        raise NotApplicableError("only a rule that steps on batches is compiled")
    return optimizer
