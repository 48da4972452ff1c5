"""`worthit predict`."""

import click

from worthit.workspace import quick_imports
from worthit_flows.cli.options import json_option, output_option, plugin_option
from worthit_flows.cli.output import print_findings, print_json, say
from worthit_flows.options import PredictOptions


@click.command("predict", params=PredictOptions.parameters("model", "data", "interval", "read"))
@output_option
@plugin_option
@json_option
def command(
    model: str, data: str, output: str | None, interval: str | None, read: tuple[str, ...], as_json: bool
) -> None:
    """Predict one row for each row of DATA, with a registered model.

    NAME is its champion; NAME/3 is version 3, and NAME@ALIAS whichever has that alias.
    """
    with quick_imports():
        from worthit_flows.prediction import Written, answers, write_predictions
        from worthit_flows.runtime import clear_failures

    with clear_failures():
        if as_json and output is None:
            tally = Written()
            batches = answers(model, data, read, tally, interval=interval)
            rows = [row for batch in batches for row in batch.to_dicts()]
            print_json({**vars(tally), "predictions": rows})
            return
        written = write_predictions(model, data, output, read, interval)
    if as_json:
        print_json(written)
        return
    print_findings(written.findings, err=True)
    if output:
        say(f"Wrote {written.rows:,} predictions to {output}.", err=True)
