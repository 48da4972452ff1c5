"""Conformance checks for plugins of every kind, for `worthit plugins check` and for pytest."""

from worthit.testing.kit import (
    ConformanceError,
    NotApplicableError,
    Outcome,
    check_plugin,
    checks_for,
    parametrize_with_checks,
    require,
    require_close,
)

__all__ = [
    "ConformanceError",
    "NotApplicableError",
    "Outcome",
    "check_plugin",
    "checks_for",
    "parametrize_with_checks",
    "require",
    "require_close",
]
