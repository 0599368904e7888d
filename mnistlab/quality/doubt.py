"""From class scores to the chance that a label is wrong.

An image has a true class, whose probabilities follow from its scores. Its label is that class, except that
some labels slip to another. The clearest images tell how often labels slip, and all of them tell how scores
become probabilities. So a natural confusion (a shirt for a coat) raises less doubt than a shirt for a boot.
"""

import numpy as np

from mnistlab.images import Array

_MIXED_UP_TO = 64
"""With more classes than this, there are too many pairs of them to learn about."""

_LEAST_AGREEMENT = 0.5
_CLEAR_SHARE = 0.4
_LEAST_SLIP = 0.02
_MOST_SLIP = 0.45
_PAIR_EVIDENCE = 2
"""That all pairs of classes slip alike counts for as much as this many slips in each pair."""
_PENALTY = 0.1
_BIAS = 0.3


class Doubt:
    """Fitted to the scores and given classes of some samples; then callable on any."""

    def __init__(self, scores: Array, given: Array) -> None:
        from scipy.optimize import minimize

        width = scores.shape[1]
        agreement = float(np.mean(scores.argmax(1) == given))
        self.threshold = 1 - agreement**3 / 2 if agreement >= _LEAST_AGREEMENT else 1
        """The doubt that makes a suspect. The weaker the classifier, the less its doubt is worth."""
        self._slips = _slips(scores, given, _CLEAR_SHARE * agreement**2)
        self._mixed = width <= _MIXED_UP_TO
        columns, slips = np.ascontiguousarray(scores.T), self._slips.take(given, 1)

        def loss(parameters: Array) -> tuple[float, Array]:
            prior = self._probabilities(columns, parameters)
            joint = prior * slips
            evidence = joint.sum(0)
            error = prior - joint / evidence
            slope = _PENALTY * parameters
            slope[0] += np.exp(parameters[0] / 10) * np.vdot(error, columns)
            if self._mixed:
                slope[1:] += np.column_stack([error @ scores, _BIAS * error.sum(1)]).ravel()
            return _PENALTY * parameters @ parameters / 2 - np.log(evidence).sum(dtype=float), slope

        start = np.zeros(1 + (width + 1) * width * self._mixed)
        self._parameters = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 40}).x

    def __call__(self, scores: Array, given: Array) -> Array:
        """The chance that each given class is not the true one."""
        joint = self._probabilities(scores.T, self._parameters) * self._slips.take(given, 1)
        kept = joint[given, np.arange(len(given))]
        joint[given, np.arange(len(given))] = 0
        slipped = joint.sum(0, float)
        return slipped / (slipped + kept)

    def _probabilities(self, columns: Array, parameters: Array) -> Array:
        """The parameters are a sharpness, then what each class gains from every score and from a constant."""
        logits = np.float32(10 * np.exp(min(parameters[0] / 10, 10))) * columns
        if self._mixed:
            mix = parameters[1:].reshape(len(columns), -1).astype(np.float32)
            logits += mix[:, :-1] @ columns + _BIAS * mix[:, -1:]
        odds = np.exp(np.maximum(logits - logits.max(0), -50))
        return odds / odds.sum(0)


def _slips(scores: Array, given: Array, clear_share: float) -> Array:
    """The chance of each label (column) for each true class (row), counted where the class is clearest."""
    from scipy.sparse import coo_array

    width = scores.shape[1]
    predicted = scores.argmax(1)
    second, best = np.partition(scores, -2)[:, -2:].T
    clear = best - second >= np.quantile(best - second, 1 - clear_share)

    def tally(which: Array) -> Array:
        ones = np.ones(np.count_nonzero(which), np.float32)
        return coo_array((ones, (predicted[which], given[which])), (width, width)).toarray()

    slipped = tally(clear & (predicted != given))
    even = float(slipped.sum()) / int(np.count_nonzero(clear)) / (width - 1)
    expected = even * np.bincount(predicted[clear], minlength=width).astype(np.float32)[:, None]
    counted = even * (slipped + _PAIR_EVIDENCE) / (expected + _PAIR_EVIDENCE)
    # Clean data shows no slips among clear images. Assume a few, in part where classes get confused.
    confused = tally(predicted != given) + np.float32(1 / width)
    assumed = _LEAST_SLIP * (0.3 * confused / confused.sum(1, keepdims=True) + 0.7 / (width - 1))
    slips = np.maximum(counted, assumed)
    np.fill_diagonal(slips, 0)
    slips /= np.maximum(slips.sum(1, keepdims=True) / _MOST_SLIP, 1)
    np.fill_diagonal(slips, 1 - slips.sum(1))
    return slips
