"""`recommender top` as a flow, so that it can be scheduled and leaves a record."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from worthit import data, tracking
from worthit_flows.batch_prediction import choose_version, note_inputs
from worthit_flows.recommenders.listing import top_lists
from worthit_flows.runtime import FlowResult, current, flow, task


@dataclass(kw_only=True)
class WrittenLists(FlowResult):
    """`model` is the version that answered, as NAME/VERSION."""

    model: str
    rows: int
    output: Path

    def summary(self) -> str:
        return f"Wrote {self.rows:,} rows of lists by {self.model} to {self.output}."


@flow("recommender-top")
def recommender_top(
    model: str,
    *,
    output: str | os.PathLike[str],
    user: Any = (),
    everyone: bool = False,
    n: int = 10,
    by: str | None = None,
    repeats: bool = False,
    exclude: Any = None,
    only: Any = None,
    ratings: Any = None,
    rated: Sequence[str] = (),
    read: Any = None,
) -> WrittenLists:
    """Writes the lists of some users, or by default of all. The file is replaced whole, or not at all."""
    everyone = everyone or not (user or ratings is not None)
    options = {key: value for key, value in locals().items() if key not in ("model", "output")}
    version, path = choose_version(model), Path(output).expanduser().absolute()
    if current().name:
        note_inputs(version, [file for file in (exclude, only, ratings) if file is not None], path)
    rows = write_lists(version, path, options)
    current().run.log(metrics={"rows": rows}, tags={"worthit.model": version})
    return WrittenLists(model=version, rows=rows, output=path)


@task
def write_lists(version: str, path: Path, options: dict[str, Any]) -> int:
    """Ranks the items for each user."""
    lists, findings = top_lists(tracking.load(version, kind="recommender"), **options)
    current().note(findings)
    data.write_table(lists, path)
    return lists.height
