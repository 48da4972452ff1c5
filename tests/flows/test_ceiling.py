import json

import pytest

from worthit.ceiling import Pipeline, Stage
from worthit_flows import ceiling


@pytest.fixture
def durations(examples):
    return "--pipeline", "durations", "--plugin", examples / "durations.py"


def test_the_manuals_pipeline_reaches_json_mlflow_and_the_report(cli, mlflow_client, examples, durations):
    result = cli("ceiling", examples / "durations.jsonl", *durations, "--json").json
    assert [stage["name"] for stage in result["stages"]] == ["find", "tidy", "convert"]
    assert result["baseline"] + sum(stage["gain"] for stage in result["stages"]) == pytest.approx(1)
    assert all(stage["low"] < stage["gain"] < stage["high"] for stage in result["stages"])
    assert (result["work_on"], result["findings"][0]["code"]) == (["find"], "ceiling-work-on")

    run = mlflow_client.get_run(result["run_id"])
    assert run.data.metrics["ceiling/gain/find"] == result["stages"][0]["gain"]
    assert run.data.metrics["stage/bypass/tidy"] < 0
    assert "plugin.pipeline.durations.hash" in run.data.tags
    curve = mlflow_client.get_metric_history(result["run_id"], "ceiling/scores")
    assert [point.value for point in curve] == [
        result["baseline"],
        *(each["score"] for each in result["stages"]),
    ]
    stored = [
        f.path for name in ("plots", "galleries") for f in mlflow_client.list_artifacts(run.info.run_id, name)
    ]
    assert stored == ["plots/waterfall.png", "galleries/convert", "galleries/find", "galleries/tidy"]


def test_plain_functions_in_python_and_awkward_names_stay_text(workspace):
    name = "../<b>$x^$ [red]@1"
    pipeline = Pipeline([str.strip, Stage(name, str.lower)], score=lambda output, truth: output == truth)
    result = ceiling([(" A", "a"), ("<script>", "b")] * 5, pipeline=pipeline, sample=8)
    assert (result.examples, [row.name for row in result.stages]) == (8, [f"strip+{name}"])
    html = result.report.read_text(encoding="utf-8")
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    assert "<b>" not in html


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "There is no file"),
        ("", "no examples"),
        (json.dumps({"input": "x"}), "line 1: the key 'truth'"),
    ],
)
def test_bad_data_is_refused(cli, durations, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "data.jsonl").write_text(content)
    assert cause in cli("ceiling", "data.jsonl", *durations, code=2).stderr
