"""Learners: the algorithms of online models."""

from worthit import hookimpl
from worthit_plugins.online.linear import LinearLearner


@hookimpl
def register_learners() -> list[type]:
    return [LinearLearner]
