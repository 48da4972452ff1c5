"""A pipeline's ceilings as next actions."""

from worthit import ceiling
from worthit.advice.action import Advice
from worthit.advice.advising import NextAction, ranked
from worthit.experiments import Gain


def actions_of_ceiling(analysis: "ceiling.Analysis", command: str) -> list[NextAction]:
    """A gain is the share of the pipeline's shortfall from 100% that would go if the stage were perfect."""
    shortfall, actions = (1 - analysis.baseline) or 1.0, []
    for stage in analysis.stages:
        evidence = (
            f"A perfect {stage.name!r}, after perfect stages before it, takes the score from "
            f"{stage.score - stage.gain:.1%} to {stage.score:.1%}, and mends {stage.fixed:,} of "
            f"{analysis.examples:,} examples."
        )
        gain = Gain(stage.gain, stage.low, stage.high).times(1 / shortfall)
        advice = Advice(evidence, gain, first="See those examples", numbers={"stage": stage.name})
        actions.append(NextAction.of(f"improve-{stage.name}", advice, command))
    return ranked(actions)
