"""RMSProp, Armijo line search and SVRG for worthit."""

from extra_optimizers.armijo import Armijo
from extra_optimizers.rmsprop import RmsProp
from extra_optimizers.svrg import Svrg
from worthit import hookimpl

WORTHIT_API = 1


@hookimpl
def register_optimizers() -> list[type]:
    return [RmsProp, Armijo, Svrg]
