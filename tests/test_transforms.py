import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter, ImageOps
from scipy import ndimage

import mnistlab
from mnistlab import MnistlabError, Recipe

RANDOM = np.random.default_rng(0)
GREY = RANDOM.integers(0, 256, (12, 9, 14), np.uint8)
COLOUR = RANDOM.integers(0, 256, (12, 9, 14, 3), np.uint8)


def prepared(images, **settings):
    return Recipe(**settings).plan(mnistlab.from_arrays(images)).arrays()[0]


def test_with_no_settings_pixels_are_unchanged():
    for images in (GREY, COLOUR, GREY.astype(np.int16) - 300, GREY / 7.0):
        np.testing.assert_array_equal(prepared(images), images, strict=True)


def test_the_documented_row():
    row = prepared(np.full((1, 1, 3), 64, np.uint8), scale=(-1, 1), pad=(1, 0))
    np.testing.assert_allclose(row, [[[-1, -0.498, -0.498, -0.498, -1]]], atol=1e-3)


@given(
    st.sampled_from([GREY, COLOUR]),
    st.tuples(st.integers(0, 3), st.integers(0, 3)),
    st.sampled_from([(0, 1), (-1, 1), (-0.5, 2), (10, 20)]),
    st.sampled_from([None, 0, 0.25]),
    st.sampled_from(["stored", "channels_last", "channels_first", "flat"]),
    st.sampled_from(["float16", "float32", "float64"]),
)
def test_pad_scale_layout_and_type_equal_the_formula(images, pad, scale, fill, layout, dtype):
    low, high = scale
    wanted = images.astype("float64" if dtype == "float64" else "float32") / 255 * (high - low) + low
    wanted = wanted.reshape(12, 9, 14, -1)
    border = low if fill is None else fill
    wanted = np.pad(wanted, [(0, 0), (pad[1],) * 2, (pad[0],) * 2, (0, 0)], constant_values=border)
    wanted = {
        "stored": wanted if images is COLOUR else wanted[..., 0],
        "channels_last": wanted,
        "channels_first": wanted.transpose(0, 3, 1, 2),
        "flat": wanted.reshape(12, -1),
    }[layout]
    found = prepared(images, pad=pad, scale=scale, fill=fill, layout=layout, dtype=dtype)
    np.testing.assert_array_equal(found, wanted.astype(dtype), strict=True)


def test_scaling_goes_by_the_nominal_range():
    np.testing.assert_array_equal(prepared(GREY % 17, scale=(0, 1)), np.float32(GREY % 17) / 16)
    signed = np.float32([[[-1, 0.5]]])
    np.testing.assert_array_equal(prepared(signed, scale=(0, 1), pad=(1, 0)), [[[0, 0, 0.75, 0]]])
    np.testing.assert_array_equal(prepared(signed, pad=(1, 0)), [[[-1, -1, 0.5, -1]]])


def test_binarized_pixels_are_not_divided_by_255():
    np.testing.assert_array_equal(prepared(GREY, binarize=True), np.uint8(GREY >= 128), strict=True)
    np.testing.assert_array_equal(prepared(GREY, binarize=0.2, scale=(-1, 1)), np.where(GREY > 51, 1, -1))
    np.testing.assert_array_equal(prepared(GREY > 9, scale=(0, 1)), GREY > 9)


@pytest.mark.parametrize("images", [GREY, COLOUR, COLOUR / 255.0])
def test_standardizing_measures_train_alone_before_padding(images):
    plan = Recipe(standardize=True, pad=1).plan(
        mnistlab.from_arrays(
            {"train": images[:8], "test": images[8:] / 2 if images.dtype.kind == "f" else images[8:] // 2}
        )
    )
    mean, deviation = images[:8].mean((0, 1, 2)), images[:8].std((0, 1, 2))
    np.testing.assert_allclose(plan.statistics["mean"], np.atleast_1d(mean), rtol=1e-12)
    np.testing.assert_allclose(plan.statistics["deviation"], np.atleast_1d(deviation), rtol=1e-12)
    x, _ = plan.arrays("train")
    np.testing.assert_allclose(x[:, 1:-1, 1:-1], (images[:8] - mean) / deviation, atol=1e-5)
    np.testing.assert_allclose(x[3, 0, 0], -mean / deviation, rtol=1e-5)


def test_standardizing_many_chunks_and_missing_values(fashion):
    ds = mnistlab.load(fashion)
    train = np.asarray(ds["train"].images)
    assert Recipe(standardize=True).plan(ds).statistics == {
        "mean": [pytest.approx(train.mean())],
        "deviation": [pytest.approx(train.std())],
    }
    holed = np.float32([[[0, np.nan], [1, 0.5]]])
    np.testing.assert_allclose(prepared(holed, standardize=True), (holed - 0.5) / np.nanstd(holed), rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "with_pillow"),
    [
        ({"orient": "transpose"}, lambda picture: picture.transpose(Image.Transpose.TRANSPOSE)),
        ({"orient": "rotate_left"}, lambda picture: picture.rotate(90, expand=True)),
        ({"orient": "rotate_right"}, lambda picture: picture.rotate(-90, expand=True)),
        ({"orient": "rotate_180"}, lambda picture: picture.rotate(180)),
        ({"orient": "flip_horizontal"}, ImageOps.mirror),
        ({"orient": "flip_vertical"}, ImageOps.flip),
        ({"grey": True}, ImageOps.grayscale),
        ({"invert": True}, ImageOps.invert),
        (
            {"size": (5, 20), "fit": "stretch"},
            lambda picture: picture.resize((20, 5), Image.Resampling.BILINEAR),
        ),
        ({"size": 28}, lambda picture: ImageOps.pad(picture, (28, 28), Image.Resampling.BILINEAR)),
        ({"size": (9, 8), "fit": "cover"}, lambda picture: picture.crop((3, 0, 11, 9))),
        (
            {"invert": True, "pad": 2, "grey": True},
            lambda p: ImageOps.expand(ImageOps.invert(p.convert("L")), 2),
        ),
    ],
)
def test_shaping_equals_pillow(settings, with_pillow):
    for images in (GREY, COLOUR):
        wanted = [np.asarray(with_pillow(Image.fromarray(image))) for image in images]
        # Pillow chooses which axis to resize first, and rounds in between.
        slack = 1 if "size" in settings else 0
        np.testing.assert_allclose(prepared(images, **settings), np.array(wanted), atol=slack, strict=True)


@pytest.mark.parametrize(
    ("images", "settings"),
    [
        (GREY, {"scale": (0, 1), "dtype": "uint8"}),
        (GREY, {"pad": 1, "fill": -1}),
        (GREY, {"pad": 1, "fill": 0.5}),
        (GREY / 255, {"dtype": "uint8"}),
        (GREY.astype(np.int32) * 2, {"dtype": "uint8"}),
        (GREY, {"scale": (0, 1e6), "dtype": "float16"}),
    ],
)
def test_nothing_is_clipped_or_rounded(images, settings):
    with pytest.raises(MnistlabError, match="cannot hold"):
        prepared(images, **settings)


def test_arrayfire_has_samples_last_in_column_major_order(sample):
    plan = Recipe.preset("arrayfire").plan(sample)
    x, y = plan.arrays("train")
    count = len(plan.rows["train"])
    assert (x.shape, y.shape) == ((28, 28, count), (10, count))
    assert x.flags.f_contiguous and y.flags.f_contiguous
    stored = sample.take(plan.rows["train"])
    np.testing.assert_array_equal(x.ravel("F"), np.float32(stored.images).ravel() / 255)
    np.testing.assert_array_equal(y.argmax(0), stored.labels)


def test_tiny_dnn_has_a_border_of_minus_one_or_as_told(sample):
    for changes, border in (({}, -1), ({"fill": 0}, 0)):
        x, _ = Recipe.preset("tiny-dnn", **changes).plan(sample[:5]).arrays()
        assert (
            x.shape == (5, 32, 32)
            and (x[:, :2] == border).all()
            and (x[:, 2, 2] == -1).all()
            and x.max() == 1
        )


def photo_of(digit, random):
    """Dark, thinner and off centre, on paper that is unevenly lit and grainy."""
    ink, side = Image.new("L", (256, 256)), int(random.integers(120, 220))
    large = (
        Image.fromarray(digit).resize((side, side), Image.Resampling.BICUBIC).filter(ImageFilter.MinFilter(3))
    )
    ink.paste(large, tuple(random.integers(0, 256 - side, 2).tolist()))
    strokes = np.clip(np.asarray(ink) / 64 - 1.5, 0, 1)
    light = np.linspace(*random.permutation([150, 235]), 256)[None] + random.normal(0, 3, (256, 256))
    return np.uint8((light * (1 - 0.7 * strokes))[..., None] * [1, 0.96, 0.9])


def test_photos_made_mnist_like_are_read_by_a_model_trained_on_mnist(sample):
    from sklearn.svm import SVC

    random, held_out, training = np.random.default_rng(1), sample[1::100], sample[::2]
    photos = np.array([photo_of(digit, random) for digit in held_out.images])
    x = prepared(photos, **Recipe.preset("mnist-like").settings())
    assert x.shape == (50, 28, 28) and x.dtype == np.uint8
    for image in x:
        assert max(side.stop - side.start for side in ndimage.find_objects(np.uint8(image > 0))[0]) == 20
        np.testing.assert_allclose(ndimage.center_of_mass(image), 14, atol=1)
    model = SVC().fit(training.images[:].reshape(-1, 784), training.labels)
    on_originals = model.score(held_out.images[:].reshape(-1, 784), held_out.labels)
    assert model.score(x.reshape(-1, 784), held_out.labels) >= on_originals - 0.06


def test_mnist_like_leaves_mnist_nearly_alone_and_blank_paper_blank(sample):
    digits = np.asarray(sample[::100].images)
    again = Recipe.preset("mnist-like").plan(
        mnistlab.from_arrays(np.concatenate([digits, [digits[0] * 0 + 200]]))
    )
    x = again.arrays()[0]
    assert np.median([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(digits, x, strict=False)]) > 0.9
    assert not x[-1].any()


def test_resizing_binarized_digits_keeps_their_ink(sample):
    binarized = sample.images[:100] > 127
    small = prepared(binarized, size=14)
    assert small.dtype == np.float32 and small.mean() == pytest.approx(binarized.mean(), rel=0.01)


def test_padding_needs_room_only_for_the_border():
    assert prepared(np.full((1, 1, 1), 100, np.int8), pad=(1, 0)).tolist() == [[[0, 100, 0]]]
