"""A scheduled retrain without Prefect or MLflow: the path's own parts, with the champion kept in memory."""

from dataclasses import dataclass

from worthit import data, experiments, tables


@dataclass
class Nightly:
    target: str
    champion: object = None
    reference: object = None

    def retrain(self, frame, model=None, metric=None, **options):
        """The decision. The first version is champion whatever it says."""
        dataset = data.load_dataset(frame, self.target, **{"validation": "auto", "split": "auto"} | options)
        learning, context = tables.TableTask(dataset, metric), experiments.TrialContext()
        [trial] = tables.plan_trials(tables.models_of(model), tables.optimizers_of("auto"), dataset)
        result = learning.fit(trial, context)
        challenger = experiments.Challenger(
            learning.metric, learning.held_out, result.predictions, learning.setup(trial)
        )
        challenge = self.champion and learning.challenge(self.champion, self.reference, result.predictions)
        decision = challenger.decide(challenge, self.reference)
        if decision.promote or self.champion is None:
            self.champion = learning.model(trial, result, context)
            self.reference = challenger.reference(learning.known_rows(), None)
        return decision
