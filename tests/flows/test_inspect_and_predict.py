"""`worthit inspect`, and one answer from `worthit predict`, the pyfunc and MLflow's model server."""

import io
import json
import subprocess
import sys

import polars as pl
from polars.testing import assert_frame_equal

from support.commands import run_here
from support.shop import as_csv, saved, shop_rows
from worthit.data import write_table


def test_inspect_shows_how_a_file_is_read(tmp_path):
    path = saved(tmp_path, "Sales\n\n" + as_csv(shop_rows(), delimiter=";"))
    found = run_here("inspect", path, "--target", "city", "--json").json
    columns = {column["name"]: column for column in found["columns"]}
    assert (found["rows"], found["layout"]["separator"], found["layout"]["first_line"]) == (60, ";", 4)
    assert " ".join(each["kind"] for each in columns.values()) == "id date number number category text number"
    assert (columns["change"]["missing"], columns["order_id"]["examples"]) == (7, ["1001", "1002", "1003"])
    assert found["target"]["classes"] == ["Le Mans", "Lyon", "Orléans"]
    assert [each["code"] for each in found["findings"]] == ["title-rows", "ids-left-out"]
    assert "60 rows and 7 columns" in run_here("inspect", path).stdout


def test_inspect_loads_nothing_heavy(tmp_path):
    program = (
        "import sys; from worthit_flows.cli.main import worthit; worthit(sys.argv[1:], standalone_mode=False); "
        "assert not {'prefect', 'mlflow', 'numba', 'pandas', 'sklearn'} & set(sys.modules)"
    )
    path = saved(tmp_path, as_csv(shop_rows()))
    subprocess.run([sys.executable, "-c", program, "inspect", path, "--target", "price"], check=True)


def test_escape_codes_reach_a_file_but_never_a_terminal(tmp_path, capsys):
    frame = pl.DataFrame({"\x1b[2Jname": ["\x1b]0;title\x07", "\x9b2J"], "y": [1, 2]})
    write_table(frame)
    write_table(frame, path := tmp_path / "codes.csv")
    assert not set("\x1b\x07\x9b") & set(capsys.readouterr().out + run_here("inspect", path).stdout)
    assert pl.read_csv(path).equals(frame)


def test_every_way_of_asking_gives_one_answer(cli, mlflow_client, tmp_path):
    """This fails if MLflow changes the request parsers that `mlflow_internals` replaces."""
    import mlflow.pyfunc
    from mlflow.pyfunc import scoring_server

    rows = [
        (["None", "Basic", ""][i % 3], 2**60 + i % 2, i % 3 == 0 or i % 10 == 1 or i == 4) for i in range(90)
    ]
    cli("train", saved(tmp_path, as_csv(rows, ["plan", "shop_id", "y"])), "--target", "y", "--name", "m")
    new = pl.DataFrame({"plan": ["None", None, "Basic", None], "shop_id": [2**60, 2**60 + 1, None, None]})
    printed = cli("predict", "m", saved(tmp_path, new.write_csv(), "new.csv")).stdout
    assert printed.splitlines()[1].startswith("True,")
    wanted = pl.read_csv(io.StringIO(printed))
    assert (wanted["prediction"].dtype, wanted["probability_True"].n_unique()) == (pl.Boolean, 4)

    model = mlflow.pyfunc.load_model(mlflow_client.get_model_version_download_uri("m", "1"))
    assert_frame_equal(pl.from_pandas(model.predict(new.cast(pl.String).to_pandas())), wanted)
    for kind, body in [
        ("text/csv", new.write_csv()),
        ("application/json", json.dumps({"dataframe_records": new.to_dicts()})),
        ("application/json", json.dumps({"dataframe_split": {"columns": new.columns, "data": new.rows()}})),
    ]:
        answer = scoring_server.invocations(body.encode(), kind, model, model.metadata.get_input_schema())
        assert_frame_equal(pl.DataFrame(json.loads(answer.response)["predictions"]), wanted)
