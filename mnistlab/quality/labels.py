"""What each image's label should be, judged from the other images, and how doubtful the given one is."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mnistlab import cache
from mnistlab.dataset import Dataset
from mnistlab.errors import SettingError
from mnistlab.images import Array, Rows
from mnistlab.quality.classifier import CHUNK, Classifier
from mnistlab.quality.doubt import Doubt
from mnistlab.quality.features import Features
from mnistlab.quality.linear import draw, in_chunks

MOST_CLASSES = 5000
FEWEST_IMAGES = 10


class Opinion(NamedTuple):
    """By position. Classes are indices into the dataset's labels in rising order."""

    predicted: Array
    """-1 where there is no prediction."""
    suspicion: Array
    """The estimated chance that the given label is wrong; 0 where there is no label or no prediction."""


def _no_opinion(count: int) -> Opinion:
    return Opinion(np.full(count, -1, np.int32), np.zeros(count, np.float32))


def class_indices(ds: Dataset) -> Array:
    """Each sample's class as an index into `ds.class_counts`, or -1."""
    if ds.labels is None:
        return np.full(len(ds), -1, np.int32)
    indices = np.searchsorted(list(ds.class_counts), np.asarray(ds.labels))
    return np.where(ds.labelled, indices, -1).astype(np.int32)


def own_opinion(features: Features) -> Opinion:
    """Predict each image's class from the other images."""
    ds, numbers = features.dataset, features.numbers
    width = len(ds.class_counts)
    if not 2 <= width <= MOST_CLASSES or len(features) < FEWEST_IMAGES:
        return _no_opinion(len(ds))

    def judge(shelf: cache.Shelf) -> None:
        given = class_indices(ds)
        known = (given >= 0) & (numbers >= 0)
        classifier = Classifier(features.appearance, numbers[known], given[known], width, features.seed)
        opinion = _judged(lambda at: classifier.scores(numbers[at]), np.flatnonzero(numbers >= 0), given, 10)
        for name, values in opinion._asdict().items():
            shelf.append(name, values)

    return Opinion(**features.remembered("labels", judge).arrays)


def opinion_from(probabilities: ArrayLike, ds: Dataset) -> Opinion:
    """Use a model's probabilities. Their columns are the labels that occur, in order, or else 0, 1, 2..."""
    if not ds.class_counts:
        raise SettingError("This dataset has no labels to check probabilities against. Leave them out.")
    try:
        table = np.asarray(probabilities, np.float32)
    except (TypeError, ValueError) as error:
        raise SettingError(f"probabilities must be a table of numbers: {error}") from None
    return _judged(lambda at: np.log(table[at] + 1e-9), np.arange(len(ds)), class_indices(ds), 1)


def _judged(scores_at: Callable[[Rows], Array], positions: Rows, given: Array, gain: float) -> Opinion:
    opinion = _no_opinion(len(given))
    labelled = positions[given[positions] >= 0]
    fitted = labelled[draw(len(labelled), min(20_000, 2_000_000 // (given.max() + 1)), 0)]
    scores = np.concatenate(
        list(in_chunks(lambda span: scores_at(fitted[span]), len(fitted), CHUNK // 2, "Checking labels"))
    )
    doubt = Doubt(scores, given[fitted], gain)

    def record(at: Rows, scores: Array) -> None:
        opinion.predicted[at] = scores.argmax(1)
        opinion.suspicion[at] = doubt(scores, given[at]) * (given[at] >= 0)

    record(fitted, scores)
    rest = positions[opinion.predicted[positions] < 0]
    list(
        in_chunks(lambda span: record(rest[span], scores_at(rest[span])), len(rest), CHUNK, "Checking labels")
    )
    return opinion
