"""Label suspects, against labels that were changed on purpose."""

from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import mnistlab
from mnistlab import MnistlabError, audit, from_arrays
from mnistlab.quality.classifier import Classifier


@pytest.fixture(scope="module")
def few(sample):
    part = sample[::8]
    return np.asarray(part.images), np.array(part.labels)


def changed(y, share=0.05, step=None):
    random = np.random.default_rng(7)
    wrong = random.permutation(len(y)) < share * len(y)
    return np.where(wrong, (y + (step or random.integers(1, 10, len(y)))) % 10, y), wrong


@pytest.mark.parametrize(("share", "step"), [(0.05, None), (0.05, 3), (0.3, None)])
def test_wrong_digits_are_listed_and_put_right(sample, share, step):
    given, wrong = changed(sample.labels, share, step)
    found = audit(from_arrays(sample.images[:], given))
    suspicion, listed = found.columns["label_suspicion"], found.ranked("label_suspects")
    assert average_precision_score(wrong, suspicion) >= 0.99
    assert wrong[listed].mean() >= 0.9
    assert wrong[listed].sum() >= 0.9 * wrong.sum()
    assert (np.diff(suspicion[listed]) <= 0).all()
    relabel = next(fix.relabel for fix in found.fixes if fix.relabel)
    assert np.mean([sample.labels[row] == label for row, label in relabel.items()]) >= 0.95


def test_wrong_clothes_rank_first(fashion):
    ds = mnistlab.load(fashion)[:10_000]
    given, wrong = changed(ds.labels)
    suspicion = audit(from_arrays(ds.images[:], given)).columns["label_suspicion"]
    assert average_precision_score(wrong, suspicion) >= 0.93


def test_scores_equal_those_of_a_model_that_never_saw_the_image():
    random = np.random.default_rng(0)
    vectors, classes = random.normal(size=(80, 6)).astype(np.float32), random.integers(3, size=80)
    everyone = np.arange(80)
    scores = Classifier(vectors, everyone, classes, 3, seed=0).scores(everyone)
    for left_out in range(5):
        rest = np.delete(everyone, left_out)
        unseen = Classifier(vectors, rest, classes[rest], 3, seed=0).scores(everyone)
        assert scores[left_out] == pytest.approx(unseen[left_out], abs=2e-3)


def test_random_labels_cannot_be_predicted_even_through_identical_copies(few):
    given = np.random.default_rng(0).permutation(few[1])
    found = audit(from_arrays(np.concatenate([few[0]] * 3), np.tile(given, 3)))
    assert found.agreement < 0.15
    assert found.counts["label_suspects"] == 0
    assert "weak" in found.notes[0]


def test_an_unlabelled_split_gets_suggestions_in_the_labels_of_the_source(few):
    x, y = few[0], few[1] * 7 - 20
    table = audit(from_arrays({"train": x[::2], "test": x[1::2]}, {"train": y[::2]})).table
    test = table[table["split"] == "test"]
    assert (test["suggested_label"] == y[1::2]).mean() > 0.9
    assert (test["label_suspicion"] == 0).all()


def test_colour_informs_the_prediction(few):
    hues = np.arange(len(few[0])) % 3
    images = few[0][..., None] * np.eye(3, dtype=np.uint8)[hues, None, None]
    assert audit(from_arrays(images, hues)).agreement > 0.98


def test_a_thousand_classes():
    random = np.random.default_rng(0)
    y = np.arange(5000) // 5
    x = random.integers(0, 200, (1000, 8, 8))[y] + random.integers(0, 40, (5000, 8, 8))
    y[0] = 999
    found = audit(from_arrays(x.astype(np.uint8), y))
    assert found.agreement > 0.9
    assert 0 in found.ranked("label_suspects")
    assert found.counts["label_suspects"] < 25


def test_confusion_counts_the_table(few):
    given, _ = changed(few[1], 0.1, step=1)
    found = audit(from_arrays(few[0], given + 1))
    counted = Counter(zip(found.table["label"], found.table["suggested_label"], strict=True))
    assert {(a, b): count for a, b, count in zip(*found.confusion, strict=True)} == counted
    mistakes = sorted((count for (a, b), count in counted.items() if a != b), reverse=True)
    assert [counted[a, b] for a, b, _ in found.most_confused(3)] == mistakes[:3]


@pytest.mark.parametrize("columns", [[0, 1], [2, 5]])
def test_own_probabilities_replace_ours(few, columns):
    probabilities = np.zeros((4, columns[-1] + 1))
    probabilities[:, columns] = [[0.9, 0.1], [0.1, 0.9], [0.6, 0.4], [0, 1]]
    table = audit(from_arrays(few[0][:4], [2, 2, 5, 5]), probabilities=probabilities).table
    assert table["suggested_label"].tolist() == [2, 5, 2, 5]
    assert table["label_suspicion"].tolist() == pytest.approx([0.1, 0.9, 0.6, 0])
    assert table["label_suspect"].tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("probabilities", "message"),
    [
        ([[1, 0]], r"shape \(2, 2\)"),
        ([0.5, 0.5], r"shape \(2, 2\)"),
        (0.5, r"shape \(2, 2\)"),
        ([[3, -2], [0, 1]], "softmax"),
        ([[np.nan, 1], [0, 1]], "add up to 1"),
        ("model.npy", "table of numbers"),
    ],
)
def test_unusable_probabilities_are_refused(few, probabilities, message):
    with pytest.raises(MnistlabError, match=message):
        audit(from_arrays(few[0][:2], [0, 1]), probabilities=probabilities)
