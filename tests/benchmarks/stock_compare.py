"""The peer of `worthit compare`: the same nine trials with stock Prefect, MLflow and scikit-learn.

It logs in batches and names the model's requirements, as a careful user would.
"""

import sys
import time

import mlflow
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from mlflow.entities import Metric
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

RATES = (0.00001, 0.00002, 0.00005, 0.0001, 0.0002, 0.0003, 0.0005, 0.001, 0.002)
EPOCHS = 20


@task(cache_policy=NO_CACHE)
def read(path, target):
    frame = pd.read_csv(path)
    train, validation = train_test_split(frame, test_size=0.2, random_state=0)
    features = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    ).fit(train.drop(columns=target))
    sides = [
        (features.transform(rows.drop(columns=target)), rows[target].to_numpy())
        for rows in (train, validation)
    ]
    return features, sides, train.drop(columns=target).head()


@task(cache_policy=NO_CACHE)
def trial(rate, sides):
    (X, y), _ = sides
    model, curves = (
        SGDRegressor(learning_rate="constant", eta0=rate, random_state=0),
        {"train": [], "validation": []},
    )
    with mlflow.start_run(run_name=f"sgd:lr={rate}", nested=True) as run:
        mlflow.log_params(model.get_params())
        for _ in range(EPOCHS):
            model.partial_fit(X, y)
            for curve, (rows, truth) in zip(curves.values(), sides, strict=True):
                curve.append(np.mean((model.predict(rows) - truth) ** 2) / 2)
        now = int(1000 * time.time())
        points = [
            Metric(f"{side}/loss", loss, now, epoch * len(y))
            for side, curve in curves.items()
            for epoch, loss in enumerate(curve, 1)
        ]
        mlflow.MlflowClient().log_batch(run.info.run_id, points)
    return model, curves


@flow
def compare(path, target):
    mlflow.set_experiment("prices")
    with mlflow.start_run():
        features, sides, example = read(path, target)
        results = {rate: trial(rate, sides) for rate in RATES}
        for side in ("train", "validation"):
            axes = Figure().add_subplot()
            for rate, (_, curves) in results.items():
                axes.plot(curves[side], label=str(rate))
            axes.legend()
            mlflow.log_figure(axes.figure, f"{side}.png")
        best, curves = min(results.values(), key=lambda result: result[1]["validation"][-1])
        pipeline = make_pipeline(features, best)
        mlflow.sklearn.log_model(
            pipeline,
            name="model",
            registered_model_name="prices",
            signature=mlflow.models.infer_signature(example, pipeline.predict(example)),
            pip_requirements=["scikit-learn"],
            serialization_format="cloudpickle",
        )
        print(curves["validation"][-1])


if __name__ == "__main__":
    compare(*sys.argv[1:])
