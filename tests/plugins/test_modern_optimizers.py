"""Rules on the extended contract, step for step beside their authors' code, and the bridges to and from PyTorch."""

import io
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from support.problems import Stream, problem
from worthit import InputError, Regressor, registry
from worthit.training import ArraySource, Batch, ExtendedRule, Objective, Rule, Solver, fit
from worthit.training.prefetch import shuffled

torch = pytest.importorskip("torch")
from worthit.external import TorchOptimizer  # noqa: E402

NETWORK = "mlp:widths=7x5:activation=tanh:l2=0.5"
EPOCHS, SIZE = 3, 20


@pytest.fixture(scope="module")
def source():
    return problem("softmax", 200)


def by_torch(source, make, schedule=None, clip=None):
    """The network's run as PyTorch makes it, with autograd, on the same batches from the same start."""
    model = registry.create("model", NETWORK)
    shapes = model.parameter_shapes(source)
    start = torch.tensor(model.initial(source, np.random.default_rng(0)))
    parts = start.split([int(np.prod(shape)) for shape in shapes])
    tensors = [
        part.reshape(shape).clone().requires_grad_() for part, shape in zip(parts, shapes, strict=True)
    ]
    X, y, optimizers = torch.tensor(source.batch.X), torch.tensor(source.batch.y).long(), make(tensors)
    scheduler = schedule and schedule(optimizers[0])
    getattr(optimizers[0], "train", int)()
    for epoch in range(EPOCHS):
        for rows in shuffled(len(y), 0, epoch, 0).reshape(-1, SIZE):
            values = X[rows]
            for weights, biases in zip(tensors[::2], tensors[1::2], strict=True):
                scores = values @ weights + biases
                values = scores.tanh()
            penalty = 0.25 / len(y) * sum((weights**2).sum() for weights in tensors[::2])
            (torch.nn.functional.cross_entropy(scores, y[rows]) + penalty).backward()
            if clip:
                torch.nn.utils.clip_grad_norm_(tensors, clip)
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
            if scheduler:
                scheduler.step()
    getattr(optimizers[0], "eval", int)()
    return torch.cat([tensor.detach().ravel() for tensor in tensors]).numpy()


def assert_follows(source, spec, expected, tolerance=1e-9):
    for compiled in (True, False):
        fitted = fit(NETWORK, f"{spec}:batch_size={SIZE}", source, epochs=EPOCHS, compiled=compiled)
        assert not fitted.findings
        np.testing.assert_allclose(fitted.parameters, expected, atol=tolerance, rtol=0)


def test_schedule_free_is_its_authors(source):
    peer = pytest.importorskip("schedulefree").AdamWScheduleFree
    expected = by_torch(source, lambda tensors: [peer(tensors, lr=0.05, weight_decay=0.1, warmup_steps=7)])
    assert_follows(source, "schedule-free:lr=0.05:weight_decay=0.1:warmup=7", expected)
    assert_follows(source, "schedulefree.AdamWScheduleFree:lr=0.05:weight_decay=0.1:warmup_steps=7", expected)


def test_prodigy_is_its_authors(source):
    peer = pytest.importorskip("prodigyopt").Prodigy
    expected = by_torch(source, lambda tensors: [peer(tensors, weight_decay=0.1)])
    assert np.abs(expected - by_torch(source, lambda tensors: [peer(tensors, lr=1e-9)])).max() > 0.1
    assert_follows(source, "prodigy:lr=1:weight_decay=0.1", expected, 1e-7)


def test_muon_is_pytorchs(source, monkeypatch):
    # PyTorch orthogonalises in bfloat16, whose rounding would hide a mistake.
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)
    expected = by_torch(
        source,
        lambda tensors: [
            torch.optim.Muon(tensors[::2], lr=0.02, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(tensors[1::2], lr=0.02),
        ],
    )
    assert_follows(source, "muon:lr=0.02:weight_decay=0.1", expected)


def test_warm_up_cosine_decay_and_clipping_compose_as_in_pytorch(source):
    from torch.optim import lr_scheduler

    def schedule(optimizer):
        rising = lr_scheduler.LambdaLR(optimizer, lambda done: (done + 1) / 6)
        return lr_scheduler.SequentialLR(
            optimizer, [rising, lr_scheduler.CosineAnnealingLR(optimizer, 24)], [6]
        )

    def adamw(tensors):
        groups = [{"params": tensors[::2]}, {"params": tensors[1::2], "weight_decay": 0}]
        return [torch.optim.AdamW(groups, lr=0.05, weight_decay=0.2)]

    expected = by_torch(source, adamw, schedule, clip=0.3)
    assert_follows(
        source, "adam:lr=0.05:schedule=cosine:warmup=0.2:weight_decay=0.2:clip_norm=0.3", expected, 1e-5
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_saga_is_the_published_method_and_reaches_scikit_learns_optimum(form):
    batch = problem("logistic", 200).batch
    source, rows = ArraySource(Batch(form(batch.X), batch.y), 2), np.column_stack([batch.X, np.ones(200)])
    weights, table = np.zeros(rows.shape[1]), np.zeros(rows.shape)
    for i in np.concatenate([shuffled(200, 0, epoch, 0) for epoch in range(2)]):
        gradient = (1 / (1 + np.exp(-rows[i] @ weights)) - batch.y[i]) * rows[i]
        weights = weights - 0.05 * (
            gradient - table[i] + table.mean(axis=0) + np.append(weights[:-1], 0) / 200
        )
        table[i] = gradient
    np.testing.assert_allclose(
        fit("logistic", "saga:lr=0.05", source, epochs=2).parameters, weights, atol=1e-10
    )
    peer = LogisticRegression(solver="saga", tol=1e-12, max_iter=5000).fit(batch.X, batch.y)
    np.testing.assert_allclose(
        fit("logistic", "saga", source).parameters, [*peer.coef_[0], *peer.intercept_], atol=1e-8
    )


def test_saga_refuses_rows_that_it_cannot_tell_apart():
    source = problem("linear")
    with pytest.raises(InputError, match="in memory"):
        fit("linear", "saga", Stream(source))
    with pytest.raises(InputError, match="partial_fit"):
        Regressor(optimizer="saga").partial_fit(source.batch.X, source.batch.y)


@dataclass(frozen=True, kw_only=True)
class Preconditioned(ExtendedRule):
    """Shampoo's kind of state: a matrix of another shape than the weights."""

    name = "preconditioned"
    default_lr = 0.1

    def initial_matrix_state(self, weight):
        return (np.eye(len(weight)),)

    def update_matrix(self, weight, gradient, state, rate, step, layer):
        left = state[0] + gradient @ gradient.T
        return weight - rate * np.linalg.solve(left, gradient) / (1 + layer), (left,)

    def update(self, weight, gradient, state, rate, step, context):
        return weight, state


def test_a_matrix_rule_keeps_state_of_its_own_shapes(source):
    model = registry.create("model", "mlp:hidden=4")
    objective, weights = Objective(model, source), model.initial(source, np.random.default_rng(0))
    spans, lefts = [(0, 6, 4), (28, 4, source.n_classes)], [np.eye(6), np.eye(4)]
    for _ in range(3):
        gradient = objective(weights)[1]
        for layer, (first, rows, columns) in enumerate(spans):
            own = gradient[first : first + rows * columns].reshape(rows, columns)
            lefts[layer] += own @ own.T
            weights[first : first + own.size] -= (
                0.1 * np.linalg.solve(lefts[layer], own).ravel() / (1 + layer)
            )
    fitted = fit(model, Preconditioned(lr=0.1, batch_size="all"), source, epochs=3, compiled=False)
    np.testing.assert_allclose(fitted.parameters, weights)


def test_a_rule_with_its_own_weight_decay_is_not_decayed_twice():
    @dataclass(frozen=True, kw_only=True)
    class Decaying(Rule):
        name = "decaying"
        weight_decay: float = 0.5
        warmup = 2.0

        def update(self, weight, gradient, state, rate, step):
            return weight - rate * self.weight_decay * weight / self.warmup, state

    rule, source = Decaying(lr=0.1, batch_size="all"), problem("linear")
    assert fit("linear", rule, source, epochs=1, initial=np.ones(7)).parameters == pytest.approx(0.975)


def test_a_solver_is_told_row_ids_and_every_pass_counts():
    source, seen = problem("linear", 100), []

    @dataclass(frozen=True, kw_only=True)
    class Searching(Solver):
        name = "searching"

        def step(self, objective, parameters, memory):
            seen.extend(objective.batches(30))
            gradient = objective(parameters)[1]
            return min(
                (parameters - rate * gradient for rate in (0.1, 0.01)), key=lambda one: objective(one)[0]
            )

    assert fit("linear", Searching(), source, epochs=2).history.examples == [0, 300, 600]
    assert fit("linear", "batch", source, epochs=2).history.examples == [0, 100, 200]
    for batch in seen:
        np.testing.assert_array_equal(batch.X, source.batch.X[batch.ids])


def test_a_pytorch_optimizer_is_named_by_its_path_and_resumes(source):
    spec, states = "torch.optim.NAdam:lr=0.02:betas=(0.8,0.99)", []
    assert_follows(
        source, spec, by_torch(source, lambda tensors: [torch.optim.NAdam(tensors, 0.02, (0.8, 0.99))])
    )
    optimizer = pickle.loads(pickle.dumps(registry.create("optimizer", spec)))
    whole = fit(
        NETWORK, optimizer, source, epochs=3, on_progress=lambda progress: states.append(progress.state())
    )
    assert (
        fit(NETWORK, spec, source, epochs=3, state=states[0]).parameters.tolist() == whole.parameters.tolist()
    )


def test_pytorchs_lbfgs_is_a_solver_and_its_muon_gets_matrices(source):
    best = fit("softmax", "newton", source).history.objective[-1]
    assert fit("softmax", "torch.optim.LBFGS", source).history.objective[-1] == pytest.approx(best, rel=1e-6)
    losses = fit(NETWORK, "torch.optim.Muon:lr=0.02", source, epochs=3).history.objective
    assert losses[-1] < 0.9 * losses[0]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("torch.optim.Adamm", "Did you mean 'Adam"),
        ("torch.nn.Linear", "not an optimizer"),
        ("torch.optim.Adam:betas=(2,0.9)", "Invalid beta"),
        ("torch.optim.Adam:beta=0.5", "Did you mean 'betas'"),
    ],
)
def test_a_wrong_path_or_option_is_refused_at_once(spec, message):
    with pytest.raises(InputError, match=message):
        registry.create("optimizer", spec)


@pytest.mark.parametrize("spec", ["adam:lr=0.02", "schedule-free:warmup=4", "prodigy:lr=1", "muon:lr=0.02"])
def test_a_rule_takes_the_same_steps_in_a_pytorch_loop(source, spec):
    expected = fit(NETWORK, f"{spec}:batch_size={SIZE}", source, epochs=EPOCHS).parameters
    np.testing.assert_allclose(
        by_torch(source, lambda tensors: [TorchOptimizer(tensors, spec)]), expected, atol=1e-7
    )


@pytest.mark.parametrize("spec", ["schedule-free", "saga:lr=0.05"])
def test_a_pytorch_loop_resumes_from_its_state_dict(spec):
    X = torch.randn(8, 16, 3, generator=torch.Generator().manual_seed(0))

    def run(rows, saved=None):
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))
        frozen = network[0].bias.requires_grad_(False).clone()
        optimizer = TorchOptimizer(network.parameters(), spec, rows=8)
        if saved:
            states = torch.load(io.BytesIO(saved), weights_only=True)
            network.load_state_dict(states[0])
            optimizer.load_state_dict(states[1])
            optimizer.train()
        for row in rows:
            optimizer.zero_grad()
            ((network(X[row]) - X[row, :, :1]) ** 2).mean().backward()
            optimizer.step(row=row)
        assert torch.equal(network[0].bias, frozen)
        optimizer.eval()
        torch.save([network.state_dict(), optimizer.state_dict()], file := io.BytesIO())
        return network[2].weight.tolist(), file.getvalue()

    rows = [*range(8)] * 2
    assert run(rows[5:], run(rows[:5])[1])[0] == run(rows)[0] != run(rows[:5])[0]
