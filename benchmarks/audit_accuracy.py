"""Plant wrong labels and edited copies in real data, and print the accuracy tables of docs/audit.md.

MNISTLAB_TEST_DATA adds the rows for photographs; MNISTLAB_BENCH_PEERS adds cleanlab and UMAP.
For a quick trial on fewer images: python benchmarks/audit_accuracy.py 1000
"""

import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from bench_audit import CLEANLAB, UMAP
from harness import FASHION, in_peer_environment
from PIL import Image
from scipy.spatial import KDTree
from sklearn.metrics import average_precision_score, pairwise_distances

import mnistlab
from mnistlab.images import Array
from mnistlab.quality.layout import layout

SEEDS = (101, 102, 103)
"""Every figure is a mean over these. None was used to choose a setting."""

Random = np.random.Generator
Sets = dict[str, tuple[Array, Array]]


def at_random(x: Array, y: Array, chosen: Array, random: Random) -> Array:
    return (y[chosen] + random.integers(1, y.max() + 1, len(chosen))) % (y.max() + 1)


def to_next_class(x: Array, y: Array, chosen: Array, random: Random) -> Array:
    return (y[chosen] + 1) % (y.max() + 1)


def to_look_alike(x: Array, y: Array, chosen: Array, random: Random) -> Array:
    """The class of the nearest image, by pixels, that has another class."""
    flat = x.reshape(len(x), -1).astype(np.float32)
    distances = pairwise_distances(flat[chosen], flat)
    distances[y[chosen, None] == y] = np.inf
    return y[distances.argmin(1)]


def mislabelled(x: Array, y: Array, noise: Callable[..., Array], seed: int) -> Array:
    random = np.random.default_rng(seed)
    chosen = random.choice(len(y), len(y) // 20, replace=False)
    given = y.copy()
    given[chosen] = noise(x, y, chosen, random)
    return given


def jpeg(image: Array, random: Random) -> Array:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=70)
    return np.asarray(Image.open(file))


def moved(image: Array, random: Random) -> Array:
    top, left = [(0, 1), (2, 1), (1, 0), (1, 2)][random.integers(4)]
    return np.pad(image, 1)[top : top + image.shape[0], left : left + image.shape[1]]


def resized(image: Array, random: Random) -> Array:
    larger = Image.fromarray(image).resize((32, 32), Image.Resampling.BILINEAR)
    return np.asarray(larger.resize(image.shape[::-1], Image.Resampling.BILINEAR))


EDITS: dict[str, Callable[[Array, Random], Array]] = {
    "Darker": lambda image, random: image * 0.85,
    "JPEG": jpeg,
    "Noise": lambda image, random: image + random.normal(0, 4, image.shape),
    "Moved": moved,
    "Resized": resized,
}


def peer(code: str, x: Array, y: Array) -> Array | None:
    if "MNISTLAB_BENCH_PEERS" not in os.environ:
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "data.npz"), x=x, y=y)
        in_peer_environment(code, Path(folder, "data.npz"), Path(folder, "answer.npy"))
        return np.load(Path(folder, "answer.npy"))


def wrong_labels(sets: Sets) -> Iterator[list[str]]:
    yield ["Data", "Changed to", "Average precision", "List precision", "List recall", "cleanlab"]
    noises = {"random": at_random, "next class": to_next_class, "look-alike": to_look_alike}
    for name, (x, y) in sets.items():
        for kind, noise in noises.items() if y.max() > 1 else [("other class", at_random)]:
            ours, theirs = [], []
            for seed in SEEDS:
                given = mislabelled(x, y, noise, seed)
                wrong, columns = given != y, mnistlab.audit(mnistlab.from_arrays(x, given)).columns
                listed = columns["label_suspect"]
                ranking = average_precision_score(wrong, columns["label_suspicion"])
                ours.append([ranking, (wrong & listed).sum(), listed.sum(), wrong.sum()])
                if noise is at_random and (scores := peer(CLEANLAB, x, given)) is not None:
                    theirs.append(average_precision_score(wrong, scores))
            ranking, right, listed, wrong = np.mean(ours, 0)
            shares = [f"{right / listed:.0%}" if listed else "", f"{right / wrong:.0%}"]
            yield [name, kind, f"{ranking:.3f}", *shares, f"{np.mean(theirs):.3f}" if theirs else ""]


def edited_copies(sets: Sets) -> Iterator[list[str]]:
    yield ["Data", "Found", "Others flagged", *EDITS]
    for name, (x, _) in sets.items():
        x, found, others = x[:5000], [], []
        for seed in SEEDS:
            random = np.random.default_rng(seed)
            sources = random.choice(len(x), (len(EDITS), len(x) // 100), replace=False)
            copies = [
                edit(x[i], random) for edit, some in zip(EDITS.values(), sources, strict=True) for i in some
            ]
            images = np.concatenate([x, np.clip(copies, 0, 255).round().astype(np.uint8)])
            groups = mnistlab.audit(mnistlab.from_arrays(images)).columns["near_duplicate_group"]
            of_copies = groups[len(x) :].reshape(sources.shape)
            found.append(((of_copies >= 0) & (of_copies == groups[sources])).mean(1))
            others.append((np.delete(groups[: len(x)], sources.ravel()) >= 0).mean())
        each = [f"{share:.0%}" for share in np.mean(found, 0)]
        yield [name, f"{np.mean(found):.1%}", f"{np.mean(others):.2%}", *each]


def untouched(sets: Sets) -> Iterator[list[str]]:
    yield ["Data", "Agreement", "Suspects", "Near-duplicates", "Outliers", "Map", "UMAP"]
    for name, (x, y) in sets.items():
        ds = mnistlab.from_arrays(x, y)
        audit = mnistlab.audit(ds)
        counts = [str(audit.counts[finding]) for finding in ("label_suspects", "near_duplicates", "outliers")]
        maps = [layout(ds).points, peer(UMAP, x, y)]
        purities = ["" if points is None else f"{neighbour_accuracy(points, y):.1%}" for points in maps]
        yield [name, f"{audit.agreement:.1%}", *counts, *purities]


def neighbour_accuracy(points: Array, y: Array) -> float:
    """How often the commonest label among a point's ten nearest is its own."""
    nearest = KDTree(points).query(points, 11)[1][:, 1:]
    return float(np.mean(np.eye(y.max() + 1)[y[nearest]].sum(1).argmax(1) == y))


def tiny_classes(x: Array, y: Array) -> Iterator[list[str]]:
    """Cut one class down and leave its labels right."""
    yield ["Samples in the class", "Predicted right", "Listed as suspect"]
    for size in (1, 3, 10, 30):
        right, listed = [], []
        for label in range(y.max() + 1):
            kept = np.delete(np.arange(len(y)), np.flatnonzero(y == label)[size:])
            columns, tiny = mnistlab.audit(mnistlab.from_arrays(x[kept], y[kept])).columns, y[kept] == label
            right.append(np.mean(columns["suggested_label"][tiny] == label))
            listed.append(np.mean(columns["label_suspect"][tiny]))
        yield [str(size), f"{np.mean(right):.0%}", f"{np.mean(listed):.0%}"]


def main(most: int = sys.maxsize) -> None:
    sources = {"MNIST sample": mnistlab.load("sample"), "Fashion-MNIST": mnistlab.load(FASHION)[:10_000]}
    if data := os.environ.get("MNISTLAB_TEST_DATA"):
        sources["BreastMNIST"] = mnistlab.load(Path(data, "breastmnist"))
        sources["Skin lesions, 8×8"] = mnistlab.load(Path(data, "hmnist-grey"))
    parts = {name: ds[:: max(1, len(ds) // most)] for name, ds in sources.items()}
    sets = {name: (np.asarray(ds.images, np.uint8), np.array(ds.labels)) for name, ds in parts.items()}
    for table in (
        wrong_labels(sets),
        edited_copies(sets),
        untouched(sets),
        tiny_classes(*sets["MNIST sample"]),
    ):
        heading = next(table)
        print("\n| " + " | ".join(heading) + " |\n" + "|---" * len(heading) + "|")
        for line in table:
            print("| " + " | ".join(line) + " |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["MNISTLAB_CACHE"] = cache
        main(*map(int, sys.argv[1:]))
