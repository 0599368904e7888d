import gc
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import mnistlab
from mnistlab import Decisions, Recipe, progress
from mnistlab.cli import main
from mnistlab.output.code import command_line, python_code


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        found = main(
            [part for word in words for part in (word.split() if isinstance(word, str) else [str(word)])]
        )
        printed = capsys.readouterr()
        assert found == code, printed.err
        return printed.err if code == 1 else printed.out

    return run


def manifest(folder):
    return Path(folder, "manifest.json").read_text()


def test_info(run, data, expected):
    about = json.loads(run("info", data / "mnist", "--json"))
    assert about["class_counts"] == {"test": expected["mnist/test"]["class_counts"]}
    assert "left out" in about["notes"][0]
    assert "10,000 images, 28×28 uint8" in run("info", data / "mnist")


def test_options_give_the_same_export_as_python(run, sample):
    run(
        "export sample --out a --split train=0.8,test=0.2 --seed 3 --pad 1,2 --scale -1,1 --one-hot --classes 3,8"
    )
    recipe = Recipe(
        split={"train": 0.8, "test": 0.2}, seed=3, pad=(1, 2), scale=(-1, 1), one_hot=True, classes=[3, 8]
    )
    mnistlab.export(recipe.plan(sample), "b")
    assert manifest("a") == manifest("b")
    assert "3 files checked" in run("verify a")


def test_a_manifest_rebuilds_the_same_bytes_with_its_hints_and_options(run):
    np.save("flat.npy", np.random.default_rng(0).integers(0, 255, (30, 20), np.uint8))
    run(
        "export flat.npy --out a.zip --shape 5x4 --transpose --preset tiny-dnn --format idx --compression gzip"
    )
    shutil.unpack_archive("a.zip", "a")
    for index, recipe in enumerate(["a/manifest.json", "a", "a.zip"]):
        run(f"export flat.npy --recipe {recipe} --out {index}.zip")
        assert Path(f"{index}.zip").read_bytes() == Path("a.zip").read_bytes()
    np.save("other.npy", np.load("flat.npy")[1:])
    assert "made from other data" in run("export other.npy --recipe a --out c", code=1)
    run("export other.npy --recipe a --out c --other-source")


@pytest.mark.parametrize("with_decisions", [False, True])
def test_the_offered_code_and_command_work_when_pasted(run, sample, with_decisions):
    name = 'it\'s $(a) "set" 数.npz'
    np.savez(name, x=np.asarray(sample[::25].images).reshape(-1, 784), y=sample[::25].labels)
    hints = {"shape": (28, 28), "transpose": True, "value_range": (0.0, 255.0)}
    ds = mnistlab.load(name, **hints)
    recipe = Recipe(
        decisions=Decisions.on(ds, drop=[1], relabel={2: 5}) if with_decisions else None,
        classes=[0, 5], max_per_class=15, split={"train": 0.7, "test": 0.3}, fold=(1, 3), method="random", seed=9,
        orient="rotate_left", invert="auto", size=(20, 22), fit="cover", binarize=0.0, pad=(2, 0), fill=-2,
        scale=(-1.5, 1), layout="flat", dtype="float64", renumber=True,
    )  # fmt: skip
    arguments = ([name], hints, recipe, "idx", {"compression": "gzip"})
    mnistlab.export(recipe.plan(ds), "wanted", "idx", compression="gzip")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in ([sys.executable, "-c", python_code(*arguments)], ["sh", "-c", command_line(*arguments)]):
        subprocess.run(command, check=True, env=os.environ | path)
        assert manifest("export") == manifest("wanted")
        shutil.rmtree("export")


def test_photos_of_mixed_sizes_need_only_the_preset(run):
    for index, size in enumerate([(300, 200), (120, 400)]):
        Path(f"photos/{index}").mkdir(parents=True)
        picture = Image.new("RGB", size, "white")
        picture.paste("navy", (40, 30, 50, 130))
        picture.save(f"photos/{index}/a.jpg")
    assert "size" in run("info photos", code=1)
    run("export photos --preset mnist-like --out a")
    assert np.load("a/dataset.npz")["x_train"].shape == (2, 28, 28)
    run("export photos --recipe a --out b")
    assert manifest("a") == manifest("b")


def test_audit_fails_a_pipeline_on_leaks_and_writes_the_fix(run, data):
    source = data / "breastmnist"
    run("audit", source, "--out findings.csv --fail-on leaks --fix leaks --recipe-out fix.json", code=3)
    assert {115, 700} <= set(pd.read_csv("findings.csv").query("leaks and label_conflict").row)
    run("audit", source, "--out findings.csv")
    assert "--force" in run("audit", source, "--fix blank --recipe-out fix.json", code=1)
    run("export", source, "--recipe fix.json --out clean")
    run("audit clean --fail-on leaks --out report.html")
    assert len(mnistlab.load("clean")["test"]) == 156
    assert "No image has a copy in another split" in Path("report.html").read_text("utf-8")


def test_cache_shows_and_clears(run, monkeypatch, tmp_path):
    monkeypatch.setenv("MNISTLAB_CACHE", str(tmp_path / "cache"))
    in_use = mnistlab.load("sample")
    assert "4.0 MB" in run("cache --clear")
    del in_use
    gc.collect()
    assert "results: 0 bytes" in run("cache --clear")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("export sample --out x --pad -1", "pad must be"),
        ("export sample --out x --split train=0.8,test=0.3", "sum to 1.1"),
        ("export sample --out x --split train=0.5,train=0.5", "split must be"),
        ("export sample --out x --scale 1,0", "scale must be"),
        ("export sample --out x --format zarr", "The formats are"),
        ("export sample --out x --format png --scale 0,1", "png"),
        ("export sample --out x --batch-size 4", "no option 'batch_size'"),
        ("export sample --out x --recipe nowhere.json", "nowhere.json"),
        ("export sample", "--out"),
        ("info nowhere/at.all", "does not exist"),
        ("verify .", "not an export"),
        ("audit sample --fail-on everything", "The findings are"),
        ("explore nowhere/at.all", "does not exist"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(run, words, message):
    [line] = run(words, code=1).splitlines()
    assert message in line
    assert not list(Path().iterdir())


def test_long_work_reports_progress(sample, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "INTERVAL", 0.001)
    heard = []
    with progress.reporting(lambda label, share: heard.append((label, share))):
        mnistlab.export(Recipe(size=64, scale=(0, 1)).plan(sample), tmp_path / "out")
    *shares, last = [share for label, share in heard if label == "Writing npz"]
    assert last is None and shares == sorted(shares) and len(set(shares)) > 3


def test_an_export_imports_no_heavy_library(fashion, tmp_path):
    code = "import sys; from mnistlab.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    words = ["export", fashion, "--out", tmp_path / "out", "--split", "train=0.8,test=0.2"]
    loaded = subprocess.run(
        [sys.executable, "-c", code, *words], capture_output=True, text=True, check=True
    ).stdout
    assert not {"pandas", "streamlit", "matplotlib", "plotly", "scipy", "pyarrow", "torch"} & set(
        loaded.split()
    )
