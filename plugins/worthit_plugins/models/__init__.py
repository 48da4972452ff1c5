"""Functions of one flat parameter vector, and models that train themselves."""

from worthit import hookimpl
from worthit_plugins.models.factorization import Factorization
from worthit_plugins.models.linear import Linear
from worthit_plugins.models.logistic import Logistic
from worthit_plugins.models.mlp import Mlp
from worthit_plugins.models.softmax import Softmax
from worthit_plugins.models.trees.boosted import Boosted
from worthit_plugins.models.trees.symmetric import Symmetric


@hookimpl
def register_models() -> list[type]:
    return [Linear, Logistic, Softmax, Mlp, Factorization, Boosted, Symmetric]
