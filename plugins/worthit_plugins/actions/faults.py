"""The faults under which no score means what it seems to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from worthit import advice, data, registry
from worthit.advice import Action, Advice


@dataclass(frozen=True)
class FixLeak(Action):
    """Leave out a column that gives the target away."""

    name: ClassVar[str] = "fix-leak"
    order: ClassVar[float] = 0
    effort: ClassVar[float] = 0
    voids_others: ClassVar[bool] = True

    def measure(self, project: advice.TableProject) -> Advice | None:
        leaks = [finding for finding in project.dataset.findings if finding.code == "target-leak"]
        if not leaks:
            return None
        columns = [str(finding.evidence["column"]) for finding in leaks]
        dropped = [*project.command.options.get("drop", ()), *columns]
        return Advice(
            " ".join(finding.message for finding in leaks),
            command=project.command.line("advise", drop=dropped),
            first="Unless that is known before the target is, ask again without it",
            numbers={"columns": ", ".join(columns)},
        )


@dataclass(frozen=True)
class FixSplit(Action):
    """Split by time or by group, where a random split was asked for and flatters the score."""

    name: ClassVar[str] = "fix-split"
    order: ClassVar[float] = 1
    effort: ClassVar[float] = 0
    voids_others: ClassVar[bool] = True

    def measure(self, project: advice.TableProject) -> Advice | None:
        options = project.command.options
        if project.dataset.split.name != "random" or options.get("split", "auto") == "auto":
            return None
        same = {key: options[key] for key in ("drop", "weight", "read", "task", "seed") if key in options}
        split = data.load_pool(project.command.data, options["target"], split="auto", **same)[0].split
        found = next((finding for finding in split.findings if finding.code == "split-chosen"), None)
        if found is None or float(found.evidence["error"]) <= float(found.evidence["random_error"]):
            return None
        return Advice(
            f"A random split flatters the score. {split.reason}",
            command=project.command.line(
                "advise", split=registry.format_spec(split.name, {"column": split.column})
            ),
            first=f"If the rows to predict will be {'later ones' if split.ordered else 'of new groups'}, ask again",
            numbers=found.evidence,
        )
