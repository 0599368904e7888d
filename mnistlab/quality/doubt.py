"""From class scores to the chance that a label is wrong.

Each image has a true class, whose probabilities follow from its scores. Its label is that class, except
that a small share of labels slip to another. Both parts are fitted to the labels as given. So a confusion
that is natural to the images (a shirt for a coat) raises less doubt than one that is not (a shirt for a boot).
"""

import numpy as np

from mnistlab.images import Array

_MIXED_UP_TO = 64
"""With more classes than this, there are too many pairs of them to learn about."""

_USUAL_SLIP = 0.005
_SLIP_EVIDENCE = 200
"""The usual share of slips counts for as much as this many labels."""
_MIX_PENALTY = 0.1
_PAIR_EVIDENCE = 20.0


class Doubt:
    def __init__(self, scores: Array, given: Array, gain: float) -> None:
        """`gain` is a first guess at what turns scores into logits."""
        from scipy.optimize import minimize

        count, width = scores.shape
        self._gain, self._mixed = gain, width <= _MIXED_UP_TO
        self._parameters = np.zeros(1 + (width + 1) * width * self._mixed)
        self._slips = np.full((width, width), 0.02 / (width - 1), np.float32)
        np.fill_diagonal(self._slips, 0.98)
        columns = np.ascontiguousarray(scores.T)
        chosen = np.zeros((count, width), np.float32)
        chosen[np.arange(count), given] = 1

        def loss(parameters: Array) -> tuple[float, Array]:
            self._parameters = parameters
            prior = self._probabilities(columns)
            joint = prior * slips
            evidence = joint.sum(0)
            error = prior - joint / evidence
            slope = _MIX_PENALTY * parameters
            slope[0] += gain * np.exp(0.1 * parameters[0]) * 0.1 * np.vdot(error, columns)
            if self._mixed:
                slope[1:] += np.column_stack([error @ scores, 0.3 * error.sum(1)]).ravel()
            return _MIX_PENALTY * parameters @ parameters / 2 - np.log(evidence).sum(dtype=float), slope

        for _ in range(6):
            slips = self._slips.take(given, 1)
            self._parameters = minimize(
                loss, self._parameters, jac=True, method="L-BFGS-B", options={"maxiter": 12}
            ).x
            prior = self._probabilities(columns)
            for _ in range(3):
                joint = prior * self._slips.take(given, 1)
                self._slips = _slips((joint / joint.sum(0)) @ chosen)

    def __call__(self, scores: Array, given: Array) -> Array:
        """The chance that each given label is not the true class."""
        joint = self._probabilities(scores.T) * self._slips.take(given, 1).astype(float)
        return 1 - joint[given, np.arange(len(given))] / joint.sum(0)

    def _probabilities(self, columns: Array) -> Array:
        logits = np.float32(self._gain * np.exp(0.1 * self._parameters[0])) * columns
        if self._mixed:
            mix = self._parameters[1:].reshape(len(columns), -1).astype(np.float32)
            logits += mix[:, :-1] @ columns + 0.3 * mix[:, -1:]
        odds = np.exp(np.maximum(logits - logits.max(0), -60))
        return odds / odds.sum(0)


def _slips(counts: Array) -> Array:
    width = len(counts)
    total = counts.sum()
    rate = (total - np.trace(counts) + _USUAL_SLIP * _SLIP_EVIDENCE) / (total + _SLIP_EVIDENCE)
    sizes = counts.sum(1, keepdims=True) + 1e-6
    expected = sizes * rate / (width - 1)
    slips = rate / (width - 1) * (counts + _PAIR_EVIDENCE) / (expected + _PAIR_EVIDENCE)
    np.fill_diagonal(slips, 1 - rate)
    return (slips / slips.sum(1, keepdims=True)).astype(np.float32)
