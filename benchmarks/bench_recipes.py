"""Every transform and split method, on inputs unlike the ones that the code was tuned on."""

import numpy as np
from harness import FASHION, Result, empty_cache, on_unusual_inputs, race, titled
from PIL import Image
from sklearn import model_selection

import mnistlab
from mnistlab import Recipe
from mnistlab.quality.statistics import pixel_statistics


def run(scratch):
    fashion = mnistlab.load(FASHION)
    x, y = fashion.images[:], fashion.labels
    floats, many = x / np.float32(255), np.random.default_rng(0).integers(0, 1000, len(x))
    yield from titled([*transforms(floats), statistics(floats, y)], "70,000 float")
    yield from titled([statistics(x, y)], "70,000 grey")
    yield from titled(splits(scratch, x, many), "70,000 in 1,000 classes")
    yield from on_unusual_inputs(
        lambda folder, x, y: [*transforms(x), statistics(x, y), *splits(folder, x, y)], scratch
    )


def statistics(x, y):
    ds = mnistlab.from_arrays(x, y)

    def with_numpy():
        parts = [x] if y is None else (x[y == label] for label in ds.class_names)
        return [(part.mean(0), part.std(0)) for part in parts], np.histogram(x, 64)

    times = race(with_numpy, lambda: pixel_statistics(ds, list(ds.class_names)), 3, empty_cache)
    return Result("Class means, deviations and histogram", "NumPy", *times)


def transforms(pixels):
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
    ds = mnistlab.from_arrays(pixels)
    for job, settings, peer, plain in jobs[: None if pixels.ndim == 4 else -1]:
        times = race(lambda: plain(pixels), lambda: Recipe(**settings).plan(ds).arrays(), 5)  # noqa: B023
        yield Result(job, peer, *times)


def splits(folder, x, y):
    """Ours also keeps identical images together. Their hashes are cached after the first plan."""
    ds, shares = mnistlab.from_arrays(x, y), {"train": 0.8, "test": 0.2}
    arrays = [x] if y is None else [x, y]

    def drawn():
        order, to_train = np.random.permutation(len(x)), np.random.rand(len(x)) < 0.8
        return [one[part] for one in arrays for part in (order[to_train], order[~to_train])]

    for method, peer, theirs in (
        ("random", "scikit-learn", lambda: model_selection.train_test_split(*arrays, test_size=0.2)),
        ("bernoulli", "NumPy", drawn),
    ):

        def ours(method=method):
            return list(map(Recipe(split=shares, method=method).plan(ds).arrays, shares))

        yield Result(f"Split into shuffled arrays, {method}", peer, *race(theirs, ours, 15))
    if y is None:
        return

    rows, writers = ds.rows, np.random.default_rng(1).integers(0, 500, len(x))
    np.savez(folder / "written.npz", x=x, y=y, writer=writers)
    written = mnistlab.load(folder / "written.npz")
    jobs = {
        "Stratified split": (
            lambda: model_selection.train_test_split(rows, stratify=y, test_size=0.2),
            lambda: Recipe(split=shares).plan(ds),
        ),
        "Fold 2 of 5": (
            lambda: list(model_selection.StratifiedKFold(5, shuffle=True).split(rows, y)),
            lambda: Recipe(fold=(2, 5)).plan(ds),
        ),
        "Stratified split by 500 groups": (
            lambda: next(model_selection.StratifiedGroupKFold(shuffle=True).split(rows, y, writers)),
            lambda: Recipe(split=shares, group_by="writer").plan(written),
        ),
    }
    for job, both in jobs.items():
        yield Result(job, "scikit-learn", *race(*both))
