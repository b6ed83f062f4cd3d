"""What a pair model knows of a target, as covariates of the chain.

The chain sees too few records to learn how two objects suit each other, so it is given the pair
model's scores as covariates. Those of training records are held out, so that the chain learns how
far the truth really strays from them.
"""

from dataclasses import replace

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.beliefs import Belief, Calibrated, Evidence, Target, each_block
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.records import Column, Table

# The share of a normal law that lies within one standard deviation.
_ONE_DEVIATION = 0.6827


def pair_scores(
    predictor: Calibrated, target: Target, table: Table, rows: Array, counted: Array
) -> tuple[Array, Array | float]:
    """A number's prediction or a label's log odds, in some ``rows`` of the table and the sample.

    They are ``(rows, k)``, and come with the deviation by which each draw is to move them.
    """
    is_number, network = target.source.kind == "number", target.network

    def answer(batch: FeatureBatch, belief: Belief, truth: Column) -> tuple[Array, Array]:
        # The chain draws the other classes, and so adds their effects and their doubt itself.
        alone = replace(belief, context=0 * belief.context, spread=0 * belief.spread)
        inputs = Evidence(batch, alone)
        if is_number:
            return predictor.interval(inputs, _ONE_DEVIATION, truth)[1], truth.observed
        return predictor(inputs, truth), truth.observed

    asked = each_block(
        target.blocks(table),
        lambda block: answer(*target.believe(block), target.source.read(block)),
    )
    sample = network.batch.showing(target.shown)
    kept = answer(sample, network.model.belief(sample, target.index), target.sample)
    answers, held = (np.concatenate(both)[rows] for both in zip(asked, kept, strict=True))
    if not is_number:
        return answers[:, 1:] - answers[:, :1], 0.0
    # A gap may be less certain than the donors are, as that of a new object is.
    deviation = np.diff(answers)[:, 0] / 2
    usual = np.median(deviation[held & counted])
    error = ~held * np.sqrt((deviation - usual).clip(0)) * np.sqrt(deviation + usual)
    return answers.mean(axis=1, keepdims=True), error[:, None]
