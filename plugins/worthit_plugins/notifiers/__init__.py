"""Ways to tell someone how a run ended."""

from worthit_plugins.notifiers.webhook import run_finished

__all__ = ["run_finished"]
