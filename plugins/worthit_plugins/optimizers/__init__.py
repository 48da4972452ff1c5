"""Update rules and solvers."""

from worthit import hookimpl
from worthit_plugins.optimizers.adagrad import AdaGrad
from worthit_plugins.optimizers.adam import Adam
from worthit_plugins.optimizers.auto import AutoOptimizer
from worthit_plugins.optimizers.descent import FullBatch, MiniBatch, Stochastic
from worthit_plugins.optimizers.ftrl import Ftrl
from worthit_plugins.optimizers.lbfgs import Lbfgs
from worthit_plugins.optimizers.momentum import Momentum
from worthit_plugins.optimizers.muon import Muon
from worthit_plugins.optimizers.newton import Newton
from worthit_plugins.optimizers.online import Online
from worthit_plugins.optimizers.prodigy import Prodigy
from worthit_plugins.optimizers.saga import Saga
from worthit_plugins.optimizers.schedule_free import ScheduleFree


@hookimpl
def register_optimizers() -> list[type]:
    elementwise = [FullBatch, Stochastic, MiniBatch, Online, Momentum, AdaGrad, Adam, Ftrl]
    return [*elementwise, ScheduleFree, Prodigy, Muon, Saga, Lbfgs, Newton, AutoOptimizer]
