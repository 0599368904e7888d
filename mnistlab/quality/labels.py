"""What each image's label should be, judged from the other images, and how doubtful the given one is."""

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
from mnistlab.quality.linear import draw, in_chunks, serial_blas

MOST_CLASSES = 4000
FEWEST_IMAGES = 10

_CALIBRATION_SAMPLES = 20_000
_CALIBRATION_SCORES = 4_000_000
_CLEAR_LEAD = 0.5
"""By how much a user's model must prefer another class."""


class Opinion(NamedTuple):
    """By position. Classes are indices into the dataset's labels in rising order."""

    predicted: Array
    """-1 where there is no prediction."""
    suspicion: Array
    """The estimated chance that the given label is wrong; 0 where there is no label or no prediction."""
    suspect: Array


def class_indices(ds: Dataset) -> Array:
    """Each sample's class as an index into `ds.class_counts`, or -1."""
    if ds.labels is None:
        return np.full(len(ds), -1, np.int32)
    indices = np.searchsorted(list(ds.class_counts), np.asarray(ds.labels)).astype(np.int32)
    indices[~ds.labelled] = -1
    return indices


def own_opinion(features: Features) -> Opinion:
    """Predict each image's class from the other images."""
    ds = features.dataset
    enough = np.count_nonzero(ds.labelled[features.positions]) >= FEWEST_IMAGES
    if not (enough and 2 <= len(ds.class_counts) <= MOST_CLASSES):
        return _no_opinion(len(ds))

    def store(shelf: cache.Shelf) -> None:
        import scipy.linalg  # noqa: F401 (its own BLAS can be limited only once it is loaded)

        with serial_blas():
            for name, values in _judge(features)._asdict().items():
                shelf.append(name, values)

    return Opinion(**features.remembered("labels", store).arrays)


def opinion_from(probabilities: ArrayLike, ds: Dataset) -> Opinion:
    """Take a model's probabilities as they are."""
    table, given = _checked(probabilities, ds), class_indices(ds)
    own = table[np.arange(len(ds)), given]
    suspect = (table.max(1) - own >= _CLEAR_LEAD) & ds.labelled
    return Opinion(table.argmax(1), np.where(ds.labelled, np.maximum(1 - own, 0), 0), suspect)


def _judge(features: Features) -> Opinion:
    numbers, given = features.numbers, class_indices(features.dataset)
    width = len(features.dataset.class_counts)
    known = np.flatnonzero((given >= 0) & (numbers >= 0))
    classifier = Classifier(features.appearance, numbers[known], given[known], width, features.seed)

    # Repeats would weigh on the calibration without adding to it.
    distinct = features.positions[given[features.positions] >= 0]
    most = min(_CALIBRATION_SAMPLES, _CALIBRATION_SCORES // width)
    fitted = distinct[draw(len(distinct), most, features.seed)]
    parts = in_chunks(
        lambda span: classifier.scores(numbers[fitted[span]]), len(fitted), CHUNK, "Weighing doubt"
    )
    scores = np.concatenate(list(parts))
    doubt = Doubt(scores, given[fitted])
    opinion = _no_opinion(len(given))

    def record(positions: Rows, scores: Array) -> None:
        opinion.predicted[positions] = scores.argmax(1)
        opinion.suspicion[positions] = doubt(scores, given[positions]) * (given[positions] >= 0)

    def score(span: slice) -> None:
        images, which = np.unique(numbers[rest[span]], return_inverse=True)
        record(rest[span], classifier.scores(images)[which])

    record(fitted, scores)
    rest = np.flatnonzero((numbers >= 0) & (opinion.predicted < 0))
    rest = rest[np.argsort(numbers[rest], kind="stable")]
    list(in_chunks(score, len(rest), CHUNK, "Checking labels"))
    return opinion._replace(suspect=(opinion.suspicion > doubt.threshold) & (opinion.predicted != given))


def _no_opinion(count: int) -> Opinion:
    return Opinion(np.full(count, -1, np.int32), np.zeros(count), np.zeros(count, bool))


def _checked(probabilities: ArrayLike, ds: Dataset) -> Array:
    """A column for each label that occurs. A wider table has label k in column k."""
    labels = list(ds.class_counts)
    if not labels:
        raise SettingError("This dataset has no labels to check against probabilities. Leave them out.")
    try:
        table = np.asarray(probabilities, np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise SettingError(f"probabilities must be a table of numbers: {error}") from None
    width = table.shape[1] if table.ndim == 2 else 0
    by_label = labels[0] >= 0 and width > labels[-1]
    if not (by_label or width == len(labels)) or len(table) != len(ds):
        raise SettingError(
            f"probabilities need a line for each sample and a column for each class, "
            f"so the shape {(len(ds), len(labels))}, not {table.shape}."
        )
    if not ((table >= 0).all() and np.allclose(table.sum(1), 1, atol=0.02)):
        raise SettingError(
            "Each line of probabilities must hold numbers from 0 that add up to 1. Apply softmax to logits."
        )
    return table[:, labels] if by_label else table
