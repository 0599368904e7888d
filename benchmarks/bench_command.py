"""The command against the script that does the same, as whole processes, on small and unusual inputs."""

import shutil
import subprocess
import sys

import numpy as np
from harness import FASHION, Result, colour_photos, empty_cache, race

import mnistlab

LOAD = """
import sys, numpy as np
source, out = sys.argv[1:]
data = np.load(source)
x, y = data["x"], data.get("y")
"""
INFO = LOAD + "print(x.shape, x.dtype, x.min(), x.max(), y is not None and np.unique(y, return_counts=True))"
EXPORT = (
    LOAD
    + """
from sklearn.model_selection import train_test_split
x = np.pad(x.astype(np.float32) / x.max(), [(0, 0), (2, 2), (2, 2), (0, 0)][: x.ndim])
np.savez(out, *train_test_split(*([x] if y is None else [x, y]), test_size=0.2, stratify=y, random_state=0))
"""
)
VERIFY = """
import hashlib, json, sys
from pathlib import Path
folder = Path(sys.argv[1])
for name, file in json.loads((folder / "manifest.json").read_text())["files"].items():
    assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == file["sha256"]
"""


def python(*words):
    return lambda: subprocess.run([sys.executable, *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def run(scratch):
    fashion = mnistlab.load(FASHION)
    x, y = fashion.images[:], fashion.labels
    inputs = {
        "500 images": {"x": x[:500], "y": y[:500]},
        "10,000 colour 64×64": {"x": colour_photos(fashion), "y": y[:10_000]},
        "70,000 float": {"x": x / np.float32(255), "y": y},
        "70,000 in 1,000 classes": {"x": x, "y": np.random.default_rng(0).integers(0, 1000, len(x))},
        "70,000 unlabelled": {"x": x},
    }
    source, out, theirs = scratch / "source.npz", scratch / "out", scratch / "theirs.npz"

    def clear():
        empty_cache()
        shutil.rmtree(out, ignore_errors=True)
        theirs.unlink(missing_ok=True)

    options = ["--out", out, "--split", "train=0.8,test=0.2", "--pad", 2, "--scale=0,1"]
    for title, arrays in inputs.items():
        np.savez(source, **arrays)
        for command, peer, script, words in (
            ("info", "NumPy script", INFO, []),
            ("export", "NumPy + scikit-learn script", EXPORT, options),
        ):
            ours = python("-m", "mnistlab", command, source, *words)
            times = race(python("-c", script, source, theirs), ours, 5, clear)
            yield Result(f"`mnistlab {command}`, {title}", peer, *times)

    for title, recipe, format in (
        ("287 MB of NPY", mnistlab.Recipe(pad=2, scale=(0, 1)), "npy"),
        ("70,000 PNGs", mnistlab.Recipe(), "png"),
    ):
        clear()
        mnistlab.export(recipe.plan(fashion), out, format)
        times = race(python("-c", VERIFY, out), python("-m", "mnistlab", "verify", out), 3)
        yield Result(f"`mnistlab verify`, {title}", "hashlib script", *times)
