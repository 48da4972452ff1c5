"""The `worthit` command."""

from worthit_flows.cli.main import main

__all__ = ["main"]
