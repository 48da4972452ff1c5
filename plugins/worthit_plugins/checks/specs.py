"""Advice that can be pasted: the SPEC of a plugin or an outside estimator, with some options changed."""

from typing import Any

from worthit import external, registry


def spec_with(plugin: Any, **changes: Any) -> str:
    """A change to None leaves the option out, and a list sweeps it."""
    spec = plugin.spec if isinstance(plugin, external.ExternalModel) else registry.spec_of(plugin)
    name, [options] = registry.parse_spec(spec)
    kept = registry.format_spec(name, {key: text for key, text in options.items() if key not in changes})
    listed = {
        key: value if isinstance(value, list) else [value]
        for key, value in changes.items()
        if value is not None
    }
    return kept + "".join(f":{key}={','.join(map(_written, values))}" for key, values in listed.items())


def _written(value: Any) -> str:
    return repr(value) if isinstance(value, float) else str(value)
