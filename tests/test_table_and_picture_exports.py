"""csv, amat, parquet and png, as their real consumers read them."""

import numpy as np
import pytest
from making import assert_holds, some_digits, some_photos

import mnistlab
from mnistlab import Recipe
from mnistlab.formats import parquet, pictures, registry
from mnistlab.formats.hints import Hints
from mnistlab.loading.walk import files_in
from mnistlab.output.export import prepare_job

TITLES = ["../x", "=1+1", "![](x)", "same", "same", *"fghijkl"]


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(parquet, "_SHARD_VALUES", 20_000)
    monkeypatch.setattr(pictures, "_PER_TASK", 7)


@pytest.fixture(params=["grey", "colour"])
def dataset(request):
    """Twelve classes, a split that lacks most, and a split without labels."""
    images = (some_digits if request.param == "grey" else some_photos)(60)[0][:, :, :20]
    splits = {"train": images[:48], "validation": images[48:52], "test": images[52:]}
    return mnistlab.from_arrays(
        splits, {"train": np.arange(48) * 5 % 12, "validation": [11, 2, 10, 2]}, TITLES
    )


def exported(plan, kind, out, monkeypatch):
    """The variables that the export's own snippet sets."""
    mnistlab.export(plan, out, kind)
    code, found = registry.writer(kind).load().snippet(prepare_job(plan, kind, {})[0]), {}
    monkeypatch.chdir(out)
    exec(code, found)
    return found


@pytest.mark.parametrize("kind", ["csv", "amat", "parquet", "png"])
@pytest.mark.parametrize("name", ["out", "out.zip"])
def test_it_opens_again_equal(kind, name, dataset, tmp_path):
    mnistlab.export(Recipe().plan(dataset), tmp_path / name, kind)
    again = mnistlab.load(tmp_path / name)
    assert_holds(again, np.asarray(dataset.images), dataset.labels.tolist())
    assert (again.split_sizes, again.class_names) == (dataset.split_sizes, dataset.class_names)


@pytest.mark.parametrize("kind", ["csv", "amat"])
@pytest.mark.parametrize(
    "settings", [{}, {"scale": (-1, 1), "layout": "channels_first"}, {"scale": (0, 1), "dtype": "float64"}]
)
def test_text_snippets(kind, settings, dataset, tmp_path, monkeypatch):
    plan = Recipe(one_hot=kind == "csv" and bool(settings), **settings).plan(dataset)
    found = exported(plan, kind, tmp_path / "out", monkeypatch)
    for split in dataset.splits:
        x, y = plan.arrays(split)
        np.testing.assert_array_equal(found[f"x_{split}"], x, strict=True)
        np.testing.assert_array_equal(found.get(f"y_{split}"), y, strict=True)


@pytest.mark.parametrize("kind", ["csv", "amat"])
@pytest.mark.parametrize("dtype", ["float16", "float64", "int64"])
def test_text_is_read_in_the_type_that_a_manifest_gives(kind, dtype, tmp_path):
    images, labels = some_digits(5)
    mnistlab.export(Recipe().plan(mnistlab.from_arrays(images.astype(dtype), labels)), tmp_path / "o", kind)
    files = files_in([tmp_path / f"o/train.{kind}"])
    [part] = registry.writer(kind).load().read(files, Hints(), dtype).parts
    np.testing.assert_array_equal(part.images, images.reshape(5, -1).astype(dtype), strict=True)


def test_csv_has_kaggles_layout(tmp_path):
    mnistlab.export(
        Recipe().plan(mnistlab.from_arrays(np.array([[[0, 10], [200, 3]]], "u1"), [7])), tmp_path / "o", "csv"
    )
    assert (tmp_path / "o/train.csv").read_text() == "label,pixel0,pixel1,pixel2,pixel3\n7,0,10,200,3\n"


def test_datasets_opens_the_parquet(dataset, tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    found = exported(Recipe().plan(dataset), "parquet", tmp_path / "out", monkeypatch)
    assert len(list(tmp_path.glob("out/data/train-*"))) > 1
    for loaded in (found["dataset"], datasets.load_dataset(str(tmp_path / "out"))):
        for split in dataset.splits:
            ours, theirs = dataset[split], loaded[split]
            assert isinstance(theirs.features["image"], datasets.Image)
            assert theirs.features["label"].names == [*TITLES[:3], "same (3)", "same (4)", *TITLES[5:]]
            assert np.array_equal([row["image"] for row in theirs], ours.images)
            assert list(theirs["label"]) == (
                [-1] * len(ours) if ours.labels is None else ours.labels.tolist()
            )


def test_image_folder_opens_the_png(dataset, tmp_path, monkeypatch):
    pytest.importorskip("torchvision")
    found = exported(Recipe().plan(dataset), "png", tmp_path / "out", monkeypatch)
    for split in ("train", "validation"):
        theirs = sorted((np.asarray(image).tobytes(), label) for image, label in found[f"{split}_set"])
        assert theirs == sorted((image.tobytes(), label) for image, label in dataset[split])
    assert np.array_equal(found["test_set"], dataset["test"].images)


@pytest.mark.parametrize("kind", ["parquet", "png"])
def test_colour_that_happens_to_be_grey_stays_colour(kind, tmp_path):
    images = np.stack([some_digits(3)[0]] * 3, axis=-1)
    mnistlab.export(Recipe().plan(mnistlab.from_arrays(images, [0, 0, 0])), tmp_path / "out", kind)
    assert_holds(mnistlab.load(tmp_path / "out"), images, [0, 0, 0])


@pytest.mark.parametrize(
    ("kind", "labels", "settings", "message"),
    [
        ("png", [0, 1], {"scale": (0, 1)}, "8-bit"),
        ("parquet", [0, 1], {"layout": "flat"}, "layout"),
        ("png", [1, 2], {}, "renumber"),
        ("png", [0, 2], {}, "renumber"),
        ("parquet", [-1, 1], {}, "renumber"),
        *((kind, [0, 1], {"one_hot": True}, "one_hot") for kind in ("png", "parquet", "amat")),
    ],
)
def test_refusals_write_nothing(kind, labels, settings, message, tmp_path):
    plan = Recipe(**settings).plan(mnistlab.from_arrays(some_digits(2)[0], labels))
    with pytest.raises(mnistlab.MnistlabError, match=message):
        mnistlab.export(plan, tmp_path / "out", kind)
    assert not list(tmp_path.iterdir())
