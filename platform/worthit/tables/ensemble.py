"""From a finished race to a trial's result, and from that to the refitted blend."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from worthit.data import Dataset
from worthit.experiments import Trial, TrialContext, TrialResult
from worthit.findings import Finding
from worthit.reporting import rounded
from worthit.tables.blending import cross_fitted, reaches_of, within_reach
from worthit.tables.contender import Contender
from worthit.tables.learning import fit_fold
from worthit.tables.model import Blend, TableModel
from worthit.tables.racing import Race, side_by_side
from worthit.tables.rows import training_rows
from worthit.training import History

# A race that ran out of time had arrived if its later half took less than this share off the loss.
_STILL_GAINING = 0.005


@dataclass(frozen=True, eq=False)
class Refit:
    """How to train each member of a blend on every row: its trial, epochs and rounds, and the seconds it will take."""

    plans: list[tuple[Trial, int | None, int | None]]
    costs: list[float]
    seconds: float
    workers: int
    deadline: float
    is_saved_for: bool


def result_of(race: Race) -> TrialResult:
    """Its model is the blend of the last fold's models, with the plan of its refit in `origin`."""
    finished = sorted(race.finished, key=lambda one: race.loss(race.finished[one]))
    each = [race.finished[one] for one in finished]
    # Under a split by time, extrapolating is the point.
    reaches = None if race.rows.classes or race.rows.ordered else reaches_of(each)
    weights, predictions = cross_fitted(
        race.objective, race.rows, within_reach(each, reaches) if reaches else each
    )
    kept = [index for index, weight in enumerate(weights) if weight or (reaches and not index)]
    members = {finished[index]: float(weights[index]) for index in kept}
    blend = Blend(
        list(members.values()),
        [one.last_model() for one in members],
        reaches and [reaches[index] for index in kept],
    )
    refit = Refit(
        [one.refit_plan() for one in members],
        [one.refit_seconds for one in members],
        race.refit_seconds(list(members)),
        race.workers,
        race.deadline,
        race.saves_for_refit,
    )
    dataset, encoder = race.dataset, race.dataset.folds[-1].encoder
    seconds, losses = zip(*race.trail, strict=True)
    examples = np.cumsum([sum(one.examples[-1] for one in each.histories) for each in race.finished]).tolist()
    history = History(
        examples, list(seconds), validation_loss=list(losses), rows=dataset.rows, stopped="converged"
    )
    verdict = _verdict(race, members)
    return TrialResult(
        history,
        verdict.code,  # type: ignore[arg-type]
        (verdict, *training_rows(dataset, dataset.folds[-1])[1], *_failures(race)),
        {"seconds": time.time() - race.started, "examples": examples[-1]},
        predictions,
        TableModel(encoder.features, encoder.target, blend, {"refit": refit}),
        children=tuple((one.trial, _own_result(race, one, members.get(one, 0.0))) for one in race.contenders),
    )


def refitted(model: TableModel, dataset: Dataset, seed: int) -> TableModel:
    """A member for which the time does not suffice keeps its model of the last fold."""
    refit, blend = model.origin["refit"], model.predictor
    assert isinstance(blend, Blend)
    left = refit.deadline - time.time()
    if not refit.is_saved_for and left < 1.5 * refit.seconds + dataset.streamed * left / 2:
        return model
    context = TrialContext(seed, "serial" if refit.workers > 1 else None)
    context, whole = replace(context, deadline=time.time() + max(left, 1.5 * refit.seconds)), dataset.whole()

    def again(index: int) -> TableModel:
        (trial, epochs, rounds), before = refit.plans[index], blend.members[index]
        if context.should_stop and set(before.features.inputs) <= set(whole.encoder.features.inputs):
            return before
        fitted = fit_fold(trial, dataset, whole, context, name="refit", epochs=epochs, rounds=rounds)
        cut_short = context.should_stop and fitted.history.epochs < 0.6 * (
            rounds or fitted.history.planned_epochs
        )
        is_readable = set(before.features.inputs) <= set(whole.encoder.features.inputs)
        return before if (fitted.diverged or cut_short) and is_readable else fitted.model

    longest_first = np.argsort(refit.costs)[::-1].tolist()
    with (
        side_by_side(refit.workers),
        ThreadPoolExecutor(refit.workers) as pool,
    ):
        models = dict(zip(longest_first, pool.map(again, longest_first), strict=True))
    members = [models[index] for index in range(len(models))]
    return TableModel(whole.encoder.features, whole.encoder.target, replace(blend, members=members), {})


def _verdict(race: Race, members: dict[Contender, float]) -> Finding:
    tried = sum(bool(one.is_complete or one.dropped or one.error) for one in race.contenders)
    was_cut = any(one.histories[0].stopped == "epochs" and one.rounds for one in members)
    losses = [loss for _, loss in race.trail]
    is_gaining = len(losses) < 4 or losses[len(losses) // 2] - losses[-1] > _STILL_GAINING * abs(losses[-1])
    evidence = {"candidates": len(race.offered), "tried": tried, "members": len(members)}
    heaviest, weight = max(members.items(), key=lambda member: member[1])
    blend = f"The model blends {len(members)} of them, with {weight:.0%} for {heaviest.trial.name}."
    blend = blend if len(members) > 1 else f"The model is {heaviest.trial.name} alone."
    if not was_cut and (tried == len(race.offered) or not is_gaining):
        return Finding(
            "converged",
            f"Converged: it tried {tried} of {len(race.offered)} candidates. {blend}",
            "",
            evidence,
        )
    message = (
        f"Still improving when its time was up: it tried {tried} of {len(race.offered)} candidates. {blend}"
    )
    return Finding("improving", message, f"Try --budget {max(round(3 * race.seconds), 15)}s", evidence)


def _failures(race: Race) -> list[Finding]:
    return [
        Finding("candidate-failed", f"The candidate {one.trial.name} failed, and was left out: {one.error}")
        for one in race.contenders
        if one.error
    ]


def _own_result(race: Race, contender: Contender, weight: float) -> TrialResult | Exception:
    """A candidate as a trial of its own. Only one that ran every fold has a `validation_loss`."""
    if contender.error:
        return contender.error
    folds, is_finished = contender.folds_done, contender in race.finished
    metrics = {"seconds": sum(contender.seconds[:folds]), "folds": float(folds), "weight": weight}
    history, judgement = contender.histories[0] if folds else History(), contender.judgement
    if is_finished:
        assert judgement
        metrics["validation_loss"] = race.loss(race.finished[contender])
        return TrialResult(history, judgement.verdict, judgement.findings, metrics)
    message = f"It left the race after {folds} of {len(race.dataset.folds)} folds: "
    message += contender.dropped or "the time was up"
    so_far = f", with a loss of {rounded(race.loss(contender.predictions()))}" if contender.dropped else ""
    return TrialResult(history, "improving", (Finding("dropped", f"{message}{so_far}."),), metrics)
