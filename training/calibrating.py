"""Fits how far each model's scores are to be trusted, on replies of kinds that are new to both."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import optimize

from refusalgate.verdict.encoder import Encoder
from refusalgate.verdict.model import Calibration
from refusalgate.verdict.weights import LABELS, Weights
from training.encoder_rows import allowed_labels
from training.examples import Example


def calibrate(light: Weights, encoder: Encoder, held_out: Sequence[Example]) -> Calibration:
    """By the likelihood of the right label, with each source weighing the same."""
    english = [one for one in held_out if one.language == "en" and one.clear]
    of_light = np.array([light.scores(one.reading)[0] for one in english])
    of_encoder = np.array([encoder.scores(one.core) for one in english])
    allowed = np.array([[label in allowed_labels(one) for label in LABELS] for one in english])
    sizes = Counter(one.source for one in english)
    importance = np.array([1 / sizes[one.source] for one in english])

    def surprise(factors: np.ndarray) -> float:
        scores = of_light.astype(float), of_encoder.astype(float)
        trial = Calibration(*factors)
        both = trial.chances(scores[0], None), trial.chances(*scores)
        return -sum(importance @ np.log((one * allowed).sum(axis=1) + 1e-9) for one in both)

    fitted = optimize.minimize(surprise, [0.8, 0.4, 0.6], method="Nelder-Mead")
    alone, *together = fitted.x.round(2).tolist()
    # Shared equally: the fit undervalues the encoder, which has had a third of its training.
    share = math.ceil(50 * sum(together)) / 100
    return Calibration(alone, share, share)
