import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.metrics import silhouette_score

from mnistlab import from_arrays
from mnistlab.quality import layout as module
from mnistlab.quality.layout import layout


def test_classes_form_clusters_without_their_labels(sample):
    points = layout(from_arrays(sample.images[:])).points
    nearest = KDTree(points).query(points, 6)[1][:, 1:]
    assert (sample.labels[nearest] == sample.labels[:, None]).mean() > 0.93
    assert silhouette_score(points[::5], sample.labels[::5]) > 0.4


def test_the_seed_alone_decides(sample, tmp_path, monkeypatch):
    first = layout(sample[::20]).points
    monkeypatch.setenv("MNISTLAB_CACHE", str(tmp_path))
    assert np.array_equal(layout(sample[::20]).points, first)
    assert not np.array_equal(layout(sample[::20], seed=1).points, first)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (5, 9), (16, 16, 3)])
@pytest.mark.parametrize(("distinct", "repeats"), [(1, 1), (2, 1), (3, 1), (10, 1), (1, 20), (4, 5)])
def test_few_or_identical_images(shape, distinct, repeats):
    images = np.random.default_rng(0).integers(0, 256, (distinct, *shape), np.uint8)
    rows, points, note = layout(from_arrays(images.repeat(repeats, 0)))
    assert (points.shape, points.dtype, note) == ((len(rows), 2), np.float32, "")
    assert np.isfinite(points).all()
    assert len(np.unique(points, axis=0)) == distinct


def test_a_large_dataset_is_sampled_and_says_so(sample, monkeypatch):
    monkeypatch.setattr(module, "MOST_POINTS", 200)
    rows, points, note = layout(sample[1::2])
    assert len(set(rows)) == len(points) == 200
    assert (rows % 2 == 1).all()
    assert len(set(sample.labels[rows])) == 10
    assert "200 of the 2,500" in note
