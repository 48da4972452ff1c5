"""An action for worthit. `worthit advise` measures it on the same folds as the others, and ranks it among them."""

from dataclasses import dataclass
from typing import ClassVar

from worthit import advice, hookimpl

WORTHIT_API = 1


@dataclass(frozen=True)
class MyPlugin(advice.Action):
    """Leave out the column with the most categories, which a model may only be memorising."""

    name: ClassVar[str] = "my-plugin"

    def measure(self, project: "advice.TableProject") -> advice.Advice | None:
        import polars as pl

        # It trains once on every fold. If the budget does not allow that, the answer says so.
        project = project.affording(passes=1)
        dataset = project.dataset
        names = [name for name, kind in dataset.features.inputs.items() if kind == "category"]
        if not names or len(dataset.features.inputs) < 2:
            return None
        column = max(names, key=lambda name: dataset.cells[name].n_unique())
        blank = pl.lit(None, pl.String).alias(column)
        models = [project.fit(fold, cells=dataset.cells.with_columns(blank)) for fold in dataset.folds]
        gain = project.gain(project.predict(models, blank))
        dropped = [*project.command.options.get("drop", ()), column]
        return advice.Advice(
            f"Leaving {column!r} out takes {project.change(gain.value)}.", gain, project.line(drop=dropped)
        )


@hookimpl
def register_actions() -> list[type]:
    return [MyPlugin]
