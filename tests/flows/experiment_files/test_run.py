"""`worthit run`, on real flows."""

import shutil
import threading
from importlib.util import find_spec
from pathlib import Path

import pytest
from PIL import Image

from support.experiments import write_experiment, write_rows
from support.prefect_api import flow_run
from worthit_flows.experiment_files import exclusively, read_experiment

EXAMPLES = sorted((Path(__file__).parents[3] / "docs/examples/experiments").glob("*.toml"))


@pytest.mark.parametrize("name", [file.stem for file in EXAMPLES if file.stem != "train"])
def test_an_example_runs_from_another_folder(cli, examples, prefect_url, mlflow_client, name):
    if name == "ocr-train" and not find_spec("torch"):
        pytest.skip("needs the [ocr-train] extra")
    folder = shutil.copytree(examples, Path("my [project]")) / "experiments"
    if first := {"predict": "train", "recommender-top": "recommender-fit"}.get(name):
        cli("run", folder / f"{first}.toml")
    result = cli("run", folder / f"{name}.toml", "--json").json
    assert flow_run(prefect_url, result["flow_run_id"])["state_type"] == "COMPLETED"
    run = mlflow_client.get_run(result["run_id"])
    assert (run.info.status, run.data.tags["worthit.flow"]) == ("FINISHED", name)
    assert run.data.tags["worthit.name"] == read_experiment(folder / f"{name}.toml").name
    if name == "predict":
        expected = cli("predict", "prices", examples / "new_houses.csv").stdout
        assert (result["model"], (folder.parent / "predictions.csv").read_text()) == ("prices/1", expected)
    if name != "online":
        assert cli("run", folder / f"{name}.toml", "--json").json["unchanged"]


def test_it_retrains_exactly_when_data_options_or_plugin_code_change(cli):
    file = write_experiment("project")

    def retrains(*options):
        (file.parent / "pid").unlink(missing_ok=True)
        unchanged = cli("run", file, "--json", *options).json["unchanged"]
        assert unchanged != (file.parent / "pid").exists()
        return not unchanged

    assert retrains()
    write_rows(file.parent, 300)
    write_experiment("project", more="# A comment.\n[schedule]\ninterval = 60")
    assert not retrains()
    write_rows(file.parent, 301)
    assert retrains()
    write_experiment("project", more="seed = 1")
    assert retrains()
    plugin = file.with_name("steered.py")
    plugin.write_text(plugin.read_text().replace("0.5 *", "0.6 *"))
    assert retrains()
    assert "unchanged" in cli("run", file).stdout
    assert retrains("--force")


def test_predictions_are_written_again_exactly_when_rows_model_or_output_change(cli):
    cli("run", training := write_experiment("."))
    Path("answers.toml").write_text(
        'flow = "predict"\nmodel = "prices"\ndata = "rows.csv"\noutput = "out.csv"'
    )

    def writes():
        return not cli("run", "answers.toml", "--json").json["unchanged"]

    assert [writes(), writes()] == [True, False]
    Path("out.csv").write_text("spoilt")
    assert writes()
    write_rows(Path(), 301)
    assert writes()
    cli("run", training)
    cli("models", "promote", "prices", 2)
    assert [writes(), writes()] == [True, False]


def test_a_ceiling_analysis_runs_again_when_an_image_or_a_word_list_changes(cli, examples):
    for name in ("sign.png", "signs.jsonl"):
        shutil.copy(examples / name, name)
    Path("words.txt").write_text("Harbour")
    Path("c.toml").write_text('flow = "ceiling"\ndata = "signs.jsonl"\npipeline = "classic:words=words.txt"')

    def runs():
        return not cli("run", "c.toml", "--json").json["unchanged"]

    assert [runs(), runs()] == [True, False]
    Path("words.txt").write_text("Ferry")
    assert runs()
    Image.open("sign.png").convert("L").save("sign.png")
    assert runs()


def test_a_pipeline_that_does_not_list_its_sources_is_never_skipped(cli, examples):
    code = (examples / "durations.py").read_text()
    Path("own.py").write_text(code.replace("sources=lambda path: [],", ""))
    keys = f'data = "{examples.as_posix()}/durations.jsonl"\npipeline = "durations"\nplugin = "own.py"'
    Path("c.toml").write_text(f'flow = "ceiling"\n{keys}')
    assert [cli("run", "c.toml", "--json").json["unchanged"] for _ in range(2)] == [False, False]


def test_a_comparison_with_a_failed_trial_is_not_called_unchanged(cli):
    file = write_experiment(".")
    file.write_text(
        file.read_text().replace('"train"', '"compare"').replace('"steered"', '["steered", "lbfgs"]')
    )
    Path("fault").touch()
    assert [cli("run", file, "--json").json["unchanged"] for _ in range(3)] == [False, False, True]


def test_a_passing_fault_is_retried_and_bad_input_is_not(cli):
    file = write_experiment(".", more="retries = 1")
    for fault in ("fault1", "fault2", "fault3"):
        Path(fault).touch()
    assert "the share is away" in cli("run", file, code=1).stderr
    assert "Trying again in 1s" in cli("run", file).stderr
    Path("rows.csv").write_text("a,b\n1,2\n3,4\n")
    assert "Trying again" not in cli("run", file, code=2).stderr
    Path("rows.csv").unlink()
    assert "data: The file rows.csv does not exist" in cli("run", file, code=2).stderr
    assert Path("events").read_text().split()[1::2] == ["failed"] * 3 + ["completed"] + ["failed"] * 2


def test_a_run_waits_for_another_of_the_same_experiment(cli, monkeypatch):
    file, waiting, holding = write_experiment("."), threading.Event(), threading.Event()
    monkeypatch.setattr("worthit_flows.experiment_files.running._say", lambda _: waiting.set())

    def other_run():
        with exclusively(read_experiment(file)):
            holding.set()
            if waiting.wait(60):
                Path("events").write_text("other ended\n")

    threading.Thread(target=other_run).start()
    holding.wait()
    cli("run", file)
    assert Path("events").read_text() == "other ended\nprices completed\n"


def test_checking_a_file_leaves_no_workspace(cli, workspace):
    file = write_experiment(".", more='[schedule]\ninterval = "90m"')
    assert "is valid: train/prices, every 90m" in cli("run", file, "--check").stdout
    assert not workspace.root.exists()
