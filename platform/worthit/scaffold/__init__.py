"""Writes a new plugin package."""

from worthit.scaffold.package import write_package

__all__ = ["write_package"]
