"""Functions of one flat parameter vector, and models that train themselves."""

from worthit import hookimpl
from worthit_plugins.models.auto import Auto
from worthit_plugins.models.factorization import Factorization
from worthit_plugins.models.linear import Linear
from worthit_plugins.models.logistic import Logistic
from worthit_plugins.models.mlp import Mlp
from worthit_plugins.models.poisson import Poisson
from worthit_plugins.models.quantile import Quantile
from worthit_plugins.models.softmax import Softmax
from worthit_plugins.models.trees.boosted import Boosted
from worthit_plugins.models.trees.symmetric import Symmetric


@hookimpl
def register_models() -> list[type]:
    return [Linear, Logistic, Softmax, Poisson, Quantile, Mlp, Factorization, Boosted, Symmetric, Auto]
