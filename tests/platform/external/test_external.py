import json
import sys

import numpy as np
import pytest
import scipy.sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance

from worthit import InputError, WorthitError, analysis
from worthit.external import ExternalModel, FittedExternal, expand_models, train_external
from worthit.training import ArraySource, Batch

BOOSTING = "sklearn.ensemble.HistGradientBoostingClassifier"
rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4))
LABELS = (X[:, 0] * X[:, 1] > 0).astype(float)
CLASSES = ArraySource(Batch(X, LABELS), 2)
NUMBERS = ArraySource(Batch(X, X[:, 0] + 0.1 * rng.normal(size=300)))


def one(spec):
    [model] = expand_models(spec)
    return model


@pytest.fixture
def own_module(bare_workspace, tmp_path, monkeypatch):
    (tmp_path / "own_estimators.py").write_text(
        "from sklearn.linear_model import Ridge\n"
        "from sklearn.pipeline import make_pipeline\n"
        "from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures\n"
        "class Own(Ridge): pass\n"
        "curved = make_pipeline(PolynomialFeatures(), Ridge())\n"
        "nameless = make_pipeline(FunctionTransformer(lambda X: X), Ridge())\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("own_estimators", None)


def test_sweeps_mix_with_plugins_and_options_are_typed():
    models = expand_models(
        ["linear", "sklearn.neural_network.MLPRegressor:hidden_layer_sizes=(8,4),5:shuffle=false"]
    )
    assert models[0].name == "linear"
    assert [model.options for model in models[1:]] == [
        {"hidden_layer_sizes": (8, 4), "shuffle": False},
        {"hidden_layer_sizes": 5, "shuffle": False},
    ]
    assert expand_models(models[1].spec) == [models[1]]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("not_installed.Model", "PYTHONPATH"),
        ("sklearn.ensemble.RandomForestClasifier", "Did you mean 'RandomForestClassifier'"),
        (f"{BOOSTING}:max_iters=5", "Did you mean 'max_iter'"),
        (f"{BOOSTING}:max_iter=-5", "max_iter.*Got -5"),
        ("sklearn.preprocessing.StandardScaler", "not an estimator"),
        ("math.sqrt", "not an estimator"),
        ("sklearn.ensemble.VotingClassifier", "estimators"),
        ("models/my.py", "not an import path"),
    ],
)
def test_a_bad_spec_is_refused_before_training(spec, message):
    with pytest.raises(InputError, match=message):
        expand_models(spec)


def test_the_wrong_task_is_refused():
    with pytest.raises(InputError, match="does classification, but this target needs regression"):
        train_external(one(BOOSTING), NUMBERS)


def test_boosting_equals_scikit_learn_and_survives_storing(bare_workspace, tmp_path):
    fitted = train_external(one(f"{BOOSTING}:max_iter=10"), CLASSES, CLASSES, seed=3)
    wanted = HistGradientBoostingClassifier(max_iter=10, random_state=3).fit(X, LABELS).predict_proba(X)
    assert fitted.history.examples == [300 * done for done in range(11)]
    assert fitted.history.validation_loss[-1] == pytest.approx(log_loss(LABELS, wanted))
    fitted.save(tmp_path / "stored")
    np.testing.assert_array_equal(FittedExternal.load(tmp_path / "stored").predict(X), wanted)
    assert {file.suffix for file in (tmp_path / "stored").iterdir()} == {".skops", ".json", ".npz"}


def test_a_regressor_learns_the_target_in_its_own_units():
    counts = np.random.default_rng(1).poisson(np.exp(X[:, 0])).astype(float)
    standardised = ((counts - counts.mean()) / counts.std()).astype(np.float32)
    source = ArraySource(Batch(X, standardised), loss_scale=counts.var())
    source.target_mean = counts.mean()
    fitted = train_external(one("sklearn.linear_model.PoissonRegressor"), source)
    wanted = PoissonRegressor().fit(X, counts).predict(X)
    np.testing.assert_allclose(fitted.predict(X) * counts.std() + counts.mean(), wanted, rtol=1e-4)
    assert fitted.history.train_loss[-1] == pytest.approx(mean_poisson_deviance(counts, wanted), rel=1e-4)


def test_wide_sparse_features_are_trimmed_only_for_an_estimator_that_needs_dense_ones():
    noise = scipy.sparse.random(300, 5000, density=0.002, random_state=0)
    wide = scipy.sparse.hstack([noise, scipy.sparse.csr_matrix(LABELS[:, None])], format="csr")
    source = ArraySource(Batch(wide, LABELS), 2)
    dense, sparse = (
        train_external(one(name), source)
        for name in (f"{BOOSTING}:max_iter=1", "sklearn.tree.DecisionTreeClassifier")
    )
    assert [finding.code for finding in dense.findings] == ["features-trimmed"]
    assert (len(dense.columns), sparse.findings) == (1000, ())
    for fitted in (dense, sparse):
        np.testing.assert_array_equal(fitted.predict(wide).argmax(axis=1), LABELS)


def test_probabilities_cover_every_class_even_without_predict_proba():
    fitted = train_external(
        one("sklearn.linear_model.RidgeClassifier"), ArraySource(Batch(X, 2.0 * (X[:, 0] > 0)), 3)
    )
    probabilities = fitted.predict(X)
    assert [finding.code for finding in fitted.findings] == ["calibrated"]
    assert not probabilities[:, 1].any()
    assert np.mean((probabilities[:, 2] > 0.5) == (X[:, 0] > 0)) > 0.9


def test_weights_are_used_or_refused():
    weighted = ArraySource(Batch(X, LABELS, np.where(LABELS == 1, 9.0, 1.0)), 2)
    share = train_external(one("sklearn.dummy.DummyClassifier"), weighted).predict(X)[0, 1]
    assert share == pytest.approx(np.average(LABELS, weights=weighted.batch.weights))
    with pytest.raises(InputError, match="takes no weights"):
        train_external(one("sklearn.neighbors.KNeighborsClassifier"), weighted)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("spec", "verdict", "action"),
    [
        ("sklearn.linear_model.Ridge", "converged", ""),
        ("sklearn.ensemble.GradientBoostingRegressor:n_estimators=4", "improving", "n_estimators=12"),
        ("sklearn.ensemble.GradientBoostingRegressor:n_estimators=60", "converged", ""),
        ("sklearn.linear_model.Lasso:alpha=100", "stalled", "weaker penalty"),
        ("sklearn.linear_model.SGDRegressor:eta0=50", "diverged", "learning rate"),
    ],
)
def test_verdicts(spec, verdict, action):
    model = one(spec)
    judgement = analysis.judge(train_external(model, NUMBERS).history, None, model)
    assert judgement.verdict == verdict
    assert action in judgement.findings[0].action


@pytest.mark.usefixtures("own_module")
def test_a_pipeline_instance_takes_nested_options():
    fitted = train_external(
        one("own_estimators.curved:ridge__alpha=0.001"), ArraySource(Batch(X, X[:, 0] * X[:, 1]))
    )
    assert fitted.estimator[-1].alpha == 0.001
    assert fitted.history.train_loss[-1] < 1e-6


@pytest.mark.usefixtures("own_module")
def test_a_type_is_trusted_only_where_it_was_trained_or_named(tmp_path, monkeypatch):
    fitted = train_external(ExternalModel("own_estimators.Own"), NUMBERS)
    fitted.save(tmp_path / "stored")
    np.testing.assert_array_equal(FittedExternal.load(tmp_path / "stored").predict(X), fitted.predict(X))

    monkeypatch.setenv("WORTHIT_HOME", str(tmp_path / "another"))
    with pytest.raises(InputError, match=r"WORTHIT_TRUSTED_TYPES=own_estimators\.Own"):
        FittedExternal.load(tmp_path / "stored")
    monkeypatch.setenv("WORTHIT_TRUSTED_TYPES", "own_estimators.Own")
    assert FittedExternal.load(tmp_path / "stored").spec == "own_estimators.Own"


@pytest.mark.usefixtures("own_module")
def test_what_could_not_be_loaded_is_not_stored(tmp_path):
    with pytest.raises(InputError, match="cannot be stored with skops"):
        train_external(one("own_estimators.nameless"), NUMBERS).save(tmp_path / "stored")


def test_a_damaged_or_newer_folder_is_refused(bare_workspace, tmp_path):
    train_external(one("sklearn.linear_model.Ridge"), NUMBERS).save(tmp_path)
    (tmp_path / "estimator.skops").write_bytes(b"cut short")
    with pytest.raises(WorthitError, match="damaged"):
        FittedExternal.load(tmp_path)
    record = tmp_path / "estimator.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 99}))
    with pytest.raises(InputError, match="Upgrade worthit"):
        FittedExternal.load(tmp_path)
