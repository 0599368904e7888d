"""Every transform and split method, on inputs unlike the ones that the code was tuned on."""

import numpy as np
from harness import FASHION, Result, colour_photos, empty_cache, race
from PIL import Image
from sklearn import model_selection

import mnistlab
from mnistlab import Recipe
from mnistlab.quality.statistics import pixel_statistics


def run(scratch):
    fashion = mnistlab.load(FASHION)
    colour = colour_photos(fashion)
    floats = fashion.images[:].astype(np.float32) / 255
    yield from transforms(colour, floats)
    yield from splits(fashion, scratch)

    for title, pixels in (
        ("70,000 grey", fashion.images[:]),
        ("10,000 colour 64×64", colour),
        ("70,000 float", floats),
    ):
        labels = fashion.labels[: len(pixels)]

        def with_numpy(x=pixels, y=labels):
            return [(x[y == k].mean(0), x[y == k].std(0)) for k in range(10)], np.histogram(x, 64)

        def ours(ds=mnistlab.from_arrays(pixels, labels)):  # noqa: B008
            return pixel_statistics(ds, range(10))

        yield Result(
            f"Class means, deviations and histogram, {title}",
            "NumPy",
            *race(with_numpy, ours, 3, empty_cache),
        )


def transforms(colour, floats):
    def standardized(x):
        x = x.astype(np.float32)
        return (x - x.mean((0, 1, 2))) / x.std((0, 1, 2))

    def each(change):
        return lambda x: np.array([np.asarray(change(Image.fromarray(image))) for image in x])

    jobs = [
        (
            "Turn and invert",
            {"orient": "rotate_left", "invert": True},
            "NumPy",
            lambda x: np.ascontiguousarray(x.max() - np.rot90(x, 1, (1, 2))),
        ),
        (
            "Resize to 32",
            {"size": 32},
            "Pillow loop",
            each(lambda image: image.resize((32, 32), Image.Resampling.BILINEAR)),
        ),
        (
            "Binarize, flat",
            {"binarize": 0.5, "layout": "flat"},
            "NumPy",
            lambda x: (x > x.max() / 2).astype(np.uint8).reshape(len(x), -1),
        ),
        (
            "Standardize, channels first",
            {"standardize": True, "layout": "channels_first"},
            "NumPy",
            lambda x: (
                np.ascontiguousarray(np.moveaxis(standardized(x), -1, 1)) if x.ndim == 4 else standardized(x)
            ),
        ),
        (
            "Scale to float16",
            {"scale": (-1, 1), "dtype": "float16"},
            "NumPy",
            lambda x: (x / np.float32(x.max()) * 2 - 1).astype(np.float16),
        ),
        ("Grey", {"grey": True}, "Pillow loop", each(lambda image: image.convert("L"))),
    ]
    for title, pixels in (("10,000 colour 64×64", colour), ("70,000 float", floats)):
        ds = mnistlab.from_arrays(pixels)
        for job, settings, peer, plain in jobs[: None if pixels is colour else -1]:
            times = race(lambda: plain(pixels), lambda: Recipe(**settings).plan(ds).arrays(), 3)  # noqa: B023
            yield Result(f"{job}, {title}", peer, *times)


def splits(fashion, scratch):
    """Ours also keeps identical images together. Their hashes are cached after the first plan."""
    labels, rows = np.random.default_rng(0).integers(0, 1000, len(fashion)), fashion.rows
    ds, shares = mnistlab.from_arrays(fashion.images[:], labels), {"train": 0.8, "test": 0.2}
    jobs = [
        (
            "Stratified split",
            Recipe(split=shares),
            lambda: model_selection.train_test_split(rows, stratify=labels, test_size=0.2),
        ),
        (
            "Fold 2 of 5",
            Recipe(fold=(2, 5)),
            lambda: list(model_selection.StratifiedKFold(5, shuffle=True).split(rows, labels)),
        ),
    ]
    for job, recipe, theirs in jobs:
        yield Result(
            f"{job}, 70,000 in 1,000 classes", "scikit-learn", *race(theirs, lambda r=recipe: r.plan(ds))
        )

    x, writers = fashion.images[:], labels // 2
    np.savez(scratch / "written.npz", x=x, y=fashion.labels, writer=writers)
    written, by_writer = mnistlab.load(scratch / "written.npz"), Recipe(split=shares, group_by="writer")
    times = race(
        lambda: next(model_selection.StratifiedGroupKFold(shuffle=True).split(rows, fashion.labels, writers)),
        lambda: by_writer.plan(written),
    )
    yield Result("Stratified split by group, 70,000 in 500 groups", "scikit-learn", *times)

    def drawn():
        order, to_train = np.random.permutation(len(x)), np.random.rand(len(x)) < 0.8
        return [(x[part], labels[part]) for part in (order[to_train], order[~to_train])]

    for method, peer, theirs in (
        ("random", "scikit-learn", lambda: model_selection.train_test_split(x, labels, test_size=0.2)),
        ("bernoulli", "NumPy", drawn),
    ):

        def ours(method=method):
            return list(map(Recipe(split=shares, method=method).plan(ds).arrays, shares))

        yield Result(f"Split into shuffled arrays, {method}, 70,000", peer, *race(theirs, ours, 15))
