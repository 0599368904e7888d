"""Duplicates, near-duplicates, leaks and conflicts, against copies that were planted or are known."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import mnistlab
from mnistlab import audit, from_arrays
from mnistlab.quality.correlation import correlations
from mnistlab.quality.descriptors import signature
from mnistlab.quality.groups import gather


@pytest.fixture(scope="module")
def x(sample):
    return np.asarray(sample.images[::5])


def edited(image, kind, random):
    if kind == "jpeg":
        file = io.BytesIO()
        Image.fromarray(image).save(file, "JPEG", quality=70)
        return np.asarray(Image.open(file))
    if kind == "resized":
        return np.asarray(Image.fromarray(image).resize((32, 32)).resize((28, 28)))
    if kind == "moved":
        return ndimage.shift(image, random.choice([-1, 1], 2), order=0)
    changed = image * 0.85 if kind == "darker" else image + random.normal(0, 4, image.shape)
    return changed.clip(0, 255).round().astype(np.uint8)


def without(ds, rows):
    return ds[~np.isin(ds.rows, rows)]


@pytest.mark.parametrize("source", ["digits", "fashion"])
def test_edited_copies_join_their_originals(request, source):
    ds = request.getfixturevalue(source)
    images = (mnistlab.load(ds) if source == "fashion" else ds).images[-4000:]
    random = np.random.default_rng(1)
    kinds = ["jpeg", "resized", "moved", "darker", "noisy"] * 40
    copies = [edited(image, kind, random) for image, kind in zip(images, kinds, strict=False)]
    groups = audit(from_arrays(np.concatenate([images, copies]))).columns["near_duplicate_group"]
    assert np.mean((groups[:200] >= 0) & (groups[:200] == groups[4000:])) >= 0.95
    assert np.mean(groups[200:4000] >= 0) <= 0.005


def test_breastmnist_has_one_image_twice_with_opposite_labels(data):
    ds = mnistlab.load(data / "breastmnist")
    pair = [ds["train"].rows[115], ds["test"].rows[76]]
    found = audit(ds)
    for finding in ("duplicates", "near_duplicates", "leaks", "label_conflicts"):
        assert found.pairs(finding)[0].tolist() == pair
        assert found.similarity(finding)[0] == 1
    assert audit(ds, closeness=1).groups() == [pair]
    assert audit(without(ds, found.fixes[0].drop)).counts["leaks"] == 0


def test_correlation_matches_numpy_on_the_overlap():
    random = np.random.default_rng(0)
    a = random.random((3, 14, 20), np.float32)
    b = np.roll(a, (1, -1), (1, 2)) + random.random(a.shape, np.float32)
    expected = np.corrcoef(a[:, :-1, 1:].ravel(), b[:, 1:, :-1].ravel())[0, 1]
    assert correlations(np.stack([a, b]), np.stack([b, a])) == pytest.approx([expected] * 2, abs=1e-5)


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 12, 17)])
def test_a_slightly_blurred_copy_correlates_fully(shape):
    sharp = soft = np.random.default_rng(0).random((4, *shape), np.float32)
    for axis in (2, 3):
        soft = ndimage.correlate1d(soft, [0.1, 0.8, 0.1], axis, mode="nearest")
    assert np.allclose([correlations(sharp, soft), correlations(soft, sharp)], 1, atol=1e-5)


@pytest.mark.parametrize(("height", "width"), [(28, 28), (8, 8), (7, 30), (1, 9), (10, 1)])
def test_the_signature_is_the_coarse_part_of_the_fourier_transform(height, width):
    pictures = np.random.default_rng(0).random((4, 1, height, width), np.float32)
    waves = np.abs(np.fft.rfft2(pictures[:, 0] - pictures.mean((2, 3))[..., None]))
    down, across = np.meshgrid(np.fft.fftfreq(height) * height, np.arange(width // 2 + 1), indexing="ij")
    coarse = waves[:, (np.hypot(down, across) < 5.01) & ((across > 0) | (down >= 0))]
    assert np.allclose(signature(pictures), coarse / np.linalg.norm(coarse, axis=1)[:, None], atol=1e-5)


def test_the_same_shape_in_another_colour_is_no_copy(x):
    red, green = (x[:100, ..., None] * np.uint8(colour) for colour in ([1, 0, 0], [0, 1, 0]))
    assert audit(from_arrays(np.concatenate([red, green, red[:1] // 2]))).groups() == [[0, 200]]


def test_a_slow_change_does_not_chain(x):
    turning = [ndimage.rotate(x[750], angle, reshape=False) for angle in np.arange(0, 90, 0.5)]
    groups = audit(from_arrays(np.concatenate([turning, x[:300]]))).groups()
    assert {row for group in groups for row in group} >= set(range(180))
    assert max(max(group) - min(group) for group in groups) < 40


def test_a_very_long_trail_is_cut_into_short_groups():
    links = np.arange(20_000)[:, None] + [0, 1]
    sizes = np.bincount(gather(20_001, links, np.full(len(links), 0.99), 0.985))
    assert sizes.min() >= 2
    assert sizes.max() <= 12


def test_many_copies_of_one_image_make_one_group(x):
    random = np.random.default_rng(0)
    copies = [edited(x[0], "noisy", random) for _ in range(60)]
    assert audit(from_arrays(np.concatenate([copies, x[:500]]))).groups() == [list(range(61))]


def test_lower_closeness_finds_more(x):
    random = np.random.default_rng(0)
    noisy = x[:40] + random.normal(0, 1, x[:40].shape) * np.arange(40)[:, None, None]
    ds = from_arrays(np.concatenate([x[:400], noisy.clip(0, 255).astype(np.uint8)]))
    counts = [
        audit(ds, closeness=closeness).counts["near_duplicates"] for closeness in (1, 0.995, 0.98, 0.95)
    ]
    assert counts[0] == 2
    assert counts == sorted(set(counts))


def test_augmenting_before_splitting_leaks_and_the_fix_ends_it(x):
    moves = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1)]
    images = np.concatenate([np.roll(x[::10], move, (1, 2)) for move in moves])
    order = np.random.default_rng(0).permutation(900)
    ds = from_arrays({"train": images[order[:780]], "test": images[order[780:]]})
    truth = np.isin(order[:780] % 100, order[780:] % 100)
    found = audit(ds)
    fix = found.fixes[0]
    assert fix.title == "Drop training copies of test images"
    assert set(fix.drop) <= set(np.flatnonzero(truth))
    assert len(fix.drop) >= 0.97 * truth.sum()
    assert audit(without(ds, fix.drop)).counts["leaks"] == 0

    pairs, similarity = found.pairs("leaks"), found.similarity("leaks")
    assert (pairs[:, 0] < 780).all()
    assert (pairs[:, 1] >= 780).all()
    assert (order[pairs[:, 0]] % 100 == order[pairs[:, 1]] % 100).all()
    assert (np.diff(similarity) <= 0).all()


def test_fixes_for_copies_spare_the_test_split(x):
    images = {"train": x[[0, 1, 1, 2, 2, 3]], "validation": x[[3, 4]], "test": x[[0, 4, 5, 5]]}
    given = {"train": [1, 0, 0, 0, 1, 0], "validation": [0, 0], "test": [0, 0, 0, 0]}
    found = audit(from_arrays(images, given))
    assert found.pairs("label_conflicts").tolist() == [[3, 4], [8, 0]]
    assert {fix.finding: fix.drop for fix in found.fixes} == {
        "leaks": [0, 5, 7],
        "duplicates": [2, 5, 7],
        "near_duplicates": [2, 5, 7],
        "label_conflicts": [0, 3, 4],
    }
