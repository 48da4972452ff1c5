"""`recommender top` as a flow, so that it can be scheduled and leaves a record."""

from dataclasses import replace
from pathlib import Path

from worthit import data, tracking
from worthit_flows.batch_prediction import Predictions, choose_version, note_inputs
from worthit_flows.options import RecommenderTopOptions, flow_for
from worthit_flows.recommenders.listing import top_lists
from worthit_flows.runtime import current, task


@flow_for(RecommenderTopOptions)
def recommender_top(options: RecommenderTopOptions) -> Predictions:
    """Writes the lists of some users, or by default of all. The file is replaced whole, or not at all."""
    if not options.user and options.ratings is None:
        options = replace(options, everyone=True)
    version, path = choose_version(options.model), Path(options.output).expanduser().absolute()
    if current().name:
        files = (options.exclude, options.only, options.ratings)
        note_inputs(version, [file for file in files if file is not None], path)
    rows = write_lists(version, path, options)
    current().run.log(metrics={"rows": rows}, tags={"worthit.model": version})
    return Predictions(model=version, rows=rows, output=path, content="rows of lists by")


@task
def write_lists(version: str, path: Path, options: RecommenderTopOptions) -> int:
    """Ranks the items for each user."""
    lists, findings = top_lists(tracking.load(version, kind="recommender"), options)
    current().note(findings)
    data.write_table(lists, path)
    return lists.height
