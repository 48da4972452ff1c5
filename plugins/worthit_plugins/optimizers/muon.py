from dataclasses import dataclass
from typing import ClassVar

from worthit import option
from worthit.training import Array, Context, ExtendedRule, Slots, Values
from worthit_plugins.optimizers.adam import Adam

_adam_update = Adam.update


def orthogonalised(matrix: Array, rounds: int) -> Array:
    """U Vᵀ of the matrix's SVD, roughly, by a Newton–Schulz iteration that pushes each singular value towards 1."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    X = matrix.T.copy() if is_tall else matrix
    X = X / max((X.ravel() @ X.ravel()) ** 0.5, 1e-7)
    for _ in range(rounds):
        gram = X @ X.T
        X = 3.4445 * X + (-4.775 * gram + 2.0315 * (gram @ gram)) @ X
    return X.T.copy() if is_tall else X


@dataclass(frozen=True, kw_only=True)
class Muon(ExtendedRule):
    """Momentum whose step for each matrix is made orthogonal. Biases take Adam's step.

    From Jordan et al., "Muon: An optimizer for hidden layers in neural networks", with the scale of Liu et al., "Muon
    is Scalable for LLM Training", at which one step size suits Adam too.

    M ← μ M + (1 − μ) G
    W ← W − 0.2 α √max(rows, columns) orthogonalised(μ M + (1 − μ) G)
    """

    name: ClassVar[str] = "muon"
    slots: ClassVar[int] = 2
    default_lr: ClassVar[float | None] = 0.02

    momentum: float = option(0.95, "μ, the share of M that each step keeps.", at_least=0, below=1)
    rounds: int = option(5, "Newton–Schulz steps.", at_least=1, at_most=100)
    beta1: float = option(0.9, "Adam's, for biases.", at_least=0, below=1)
    beta2: float = option(0.999, "Adam's, for biases.", at_least=0, below=1)
    epsilon: float = option(1e-8, "Adam's, for biases.", above=0)

    def initial_matrix_state(self, weight: Array) -> Slots:
        return (0 * weight,)

    def update_matrix(
        self, weight: Array, gradient: Array, state: Slots, rate: float, step: float, layer: int
    ) -> tuple[Array, Slots]:
        mean = self.momentum * state[0] + (1 - self.momentum) * gradient
        direction = orthogonalised(self.momentum * mean + (1 - self.momentum) * gradient, self.rounds)
        return weight - 0.2 * rate * max(weight.shape) ** 0.5 * direction, (mean,)

    def update(  # type: ignore[override]
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float, context: Context
    ) -> tuple[Values, Slots]:
        return _adam_update(self, weight, gradient, state, rate, step)  # type: ignore[arg-type]
