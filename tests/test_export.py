import csv
import gzip
import hashlib
import json
import runpy
import shutil
import zipfile
from contextlib import chdir
from tempfile import TemporaryDirectory

import idx2numpy
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import mnistlab
from mnistlab import MnistlabError, Recipe
from mnistlab.errors import ExportError
from mnistlab.formats.registry import WRITERS

FORMATS = [writer.name for writer in WRITERS]
NAMES = ["../x", "=1+1", "![](x)", "数字", "a, b", 'say "hi"', "<b>", "07", "7"]


@pytest.fixture(scope="module")
def plan(sample):
    return Recipe(split={"train": 0.8, "test": 0.2}, pad=2, scale=(-1, 1)).plan(sample[::10])


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_npz_equals_the_formula_and_the_index_names_its_rows(plan, sample, tmp_path):
    mnistlab.export(plan, tmp_path / "out")
    arrays = np.load(tmp_path / "out/dataset.npz")
    with (tmp_path / "out/index.csv").open() as file:
        index = list(csv.DictReader(file))
    assert sorted(arrays) == ["x_test", "x_train", "y_test", "y_train"]
    for split in ("train", "test"):
        rows, labels = (
            [int(line[key]) for line in index if line["split"] == split] for key in ("row", "label")
        )
        wanted = np.pad(
            np.float32(sample.images[rows]) / 255 * 2 - 1, [(0, 0), (2, 2), (2, 2)], constant_values=-1
        )
        np.testing.assert_array_equal(arrays[f"x_{split}"], wanted, strict=True)
        np.testing.assert_array_equal(plan.preview(rows), wanted)
        assert arrays[f"y_{split}"].tolist() == labels == sample.labels[rows].tolist()
    files = json.loads((tmp_path / "out/manifest.json").read_text())["files"]
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in contents(tmp_path / "out").items()}
    assert {name: file["sha256"] for name, file in files.items()} | {
        "manifest.json": sums["manifest.json"]
    } == sums


def test_idx_of_mnist_is_the_published_file(digits, data, tmp_path):
    mnistlab.export(Recipe().plan(digits), tmp_path / "out", "idx")
    for name in ("t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"):
        assert (tmp_path / "out" / name).read_bytes() == gzip.decompress(
            (data / f"mnist/{name}.gz").read_bytes()
        )


def test_idx_of_floats_opens_in_idx2numpy(plan, tmp_path):
    mnistlab.export(plan, tmp_path / "out", "idx")
    found = idx2numpy.convert_from_file(str(tmp_path / "out/train-images-idx3-ubyte"))
    np.testing.assert_array_equal(found, plan.arrays("train")[0])


@pytest.mark.parametrize(
    ("format", "options"), [("npz", {}), ("npy", {}), ("idx", {}), ("idx", {"compression": "gzip"})]
)
def test_the_readme_code_loads_the_export(plan, tmp_path, format, options):
    mnistlab.export(plan, tmp_path / "out", format, **options)
    code = (tmp_path / "out/README.md").read_text().split("```python\n")[1].split("```")[0]
    (tmp_path / "load.py").write_text(code)
    with chdir(tmp_path / "out"):
        found = runpy.run_path(str(tmp_path / "load.py"))
    for name, wanted in zip(("x_test", "y_test"), plan.arrays("test"), strict=True):
        np.testing.assert_array_equal(found[name], wanted)


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=25, phases=[Phase.generate])
@given(
    shape=st.sampled_from([(1, 1), (3, 3), (2, 5), (6, 4, 3), (3, 3, 3), (28, 28)]),
    dtype=st.sampled_from(["uint8", "uint8", "float16", "float32", "float64"]),
    layout=st.sampled_from(["stored", "stored", "channels_last", "channels_first", "flat", "samples_last"]),
    names=st.one_of(st.none(), st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True)),
    one_hot=st.booleans(),
    splits=st.sampled_from(
        [["train"], ["train", "test"], ["train", "train_2", "labels"], ["test", "données"]]
    ),
    suffix=st.sampled_from(["", ".zip"]),
)
def test_whatever_is_written_reads_back_equal(format, shape, dtype, layout, names, one_hot, splits, suffix):
    random = np.random.default_rng(0)
    images = {
        split: random.integers(0, 256, (5 + index, *shape), np.uint8) for index, split in enumerate(splits)
    }
    labels = names and {split: np.arange(len(images[split])) % len(names) for split in splits}
    ds = mnistlab.from_arrays(images, labels, names, value_range=(0, 255))
    scale = None if dtype == "uint8" else (-1, 1)
    plan = Recipe(scale=scale, dtype=dtype, layout=layout, one_hot=one_hot).plan(ds)
    with TemporaryDirectory() as folder:
        try:
            done = mnistlab.export(plan, f"{folder}/out{suffix}", format)
        except ExportError:
            is_plain = (
                dtype == "uint8"
                and layout == "stored"
                and not one_hot
                and names
                and "".join(splits).isascii()
            )
            assert not is_plain and format not in ("npz", "npy")
            return
        mnistlab.verify(done)
        back = mnistlab.load(done)
        assert back.splits == ds.splits
        assert back.class_names == ds.class_names
        assert back.value_range == plan.value_range
        np.testing.assert_array_equal(back.images, plan.preview(ds.rows), strict=True)
        np.testing.assert_array_equal(back.labels, ds.labels)


@pytest.mark.parametrize("format", FORMATS)
def test_the_same_plan_gives_the_same_bytes_as_a_folder_or_a_zip(sample, tmp_path, format):
    recipe = Recipe(split={"train": 0.5, "test": 0.5})
    for out in ("folder", "one.zip", "two.zip"):
        mnistlab.export(recipe.plan(sample[::100]), tmp_path / out, format)
    assert (tmp_path / "one.zip").read_bytes() == (tmp_path / "two.zip").read_bytes()
    zipfile.ZipFile(tmp_path / "one.zip").extractall(tmp_path / "unzipped")
    assert contents(tmp_path / "unzipped") == contents(tmp_path / "folder")
    assert not any(str(tmp_path).encode() in content for content in contents(tmp_path / "folder").values())


@pytest.mark.parametrize("name", ["out", "out.zip"])
def test_only_an_earlier_export_is_replaced_and_only_when_told(plan, tmp_path, name):
    out = tmp_path / name
    mnistlab.export(plan, out, "npy")
    with pytest.raises(MnistlabError, match="--force"):
        mnistlab.export(plan, out)
    with pytest.raises(MnistlabError, match="part of the source"):
        mnistlab.export(Recipe().plan(mnistlab.load(out)), out, force=True)
    mnistlab.export(plan, out, force=True)
    assert mnistlab.verify(out) == 3
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_other_files_are_never_replaced(plan, tmp_path):
    mnistlab.export(plan, tmp_path / "earlier")
    (tmp_path / "earlier/notes.txt").write_text("mine")
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/manifest.json").write_text("{}")
    (tmp_path / "file.zip").write_text("mine")
    before = contents(tmp_path)
    for name in ("earlier", "folder", "file.zip", "."):
        with pytest.raises(MnistlabError, match="left alone"):
            mnistlab.export(plan, tmp_path / name, force=True)
    assert contents(tmp_path) == before


def test_a_value_that_fails_late_leaves_nothing(tmp_path):
    pixels = np.full((3000, 28, 28), 200, np.float32)
    pixels[-1] = 0.5
    with pytest.raises(MnistlabError, match="cannot hold"):
        mnistlab.export(Recipe(dtype="uint8").plan(mnistlab.from_arrays(pixels)), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_free_space_is_checked_first(plan, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(MnistlabError, match=r"needs at least 2\.1 MB"):
        mnistlab.export(plan, tmp_path / "out")


def test_verify_names_missing_changed_and_added_files(plan, tmp_path):
    out = mnistlab.export(plan, tmp_path / "out", "npy").path
    (out / "y_test.npy").rename(out / "extra.npy")
    (out / "x_train.npy").write_bytes((out / "x_train.npy").read_bytes()[:-1] + b"\1")
    with pytest.raises(MnistlabError, match=r"Missing: y_test.npy. Changed: x_train.npy. Added: extra.npy"):
        mnistlab.verify(out)


def test_names_stay_text_in_the_readme(tmp_path):
    from markdown_it import MarkdownIt

    ds = mnistlab.from_arrays(np.zeros((len(NAMES), 2, 2)), range(len(NAMES)), NAMES, name="<script>[a](b)")
    mnistlab.export(Recipe().plan(ds), tmp_path / "out")
    page = MarkdownIt("commonmark").enable("table").render((tmp_path / "out/README.md").read_text("utf-8"))
    assert "<td>![](x)</td>" in page and "<h1>&lt;script&gt;[a](b)</h1>" in page and "<b>" not in page


def test_an_export_inside_the_source_folder_does_not_hide_the_source(tmp_path, sample):
    np.save(tmp_path / "x.npy", sample.images[:9])
    for _ in range(2):
        ds = mnistlab.load(tmp_path)
        mnistlab.export(Recipe(pad=1).plan(ds), tmp_path / "out", force=True)
    assert ds.images.shape == (9, 28, 28) and "as exports: out" in ds.info.notes[0]
