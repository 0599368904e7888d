"""What an audit holds, for data of every kind, and its refusals."""

import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mnistlab
from mnistlab import MnistlabError, audit, from_arrays
from mnistlab.quality import features, labels, similarity
from mnistlab.quality.audit import FINDINGS
from mnistlab.quality.neighbours import nearest


@pytest.fixture(scope="module")
def few(sample):
    part = sample[::10]
    return np.asarray(part.images), np.array(part.labels)


def test_the_clean_sample_is_sound(sample):
    found = audit(sample)
    assert sum(found.counts.values()) <= 10
    assert "sound" in found.verdict
    assert found.verdict in repr(found)
    assert found.notes == []


@st.composite
def odd_datasets(draw):
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    shape = draw(st.sampled_from([(1, 1), (1, 40), (2, 3), (8, 8), (13, 30), (12, 12, 3), (70, 66)]))
    pool = random.integers(0, 256, (draw(st.sampled_from([1, 2, 5, 40])), *shape))
    pool = pool.astype(draw(st.sampled_from(["uint8", "int16", "float16", "float32", "float64"])))
    if pool.dtype.kind == "f":
        pool.flat[:: draw(st.sampled_from([2, 7, 1000]))] = draw(st.sampled_from([np.nan, np.inf, 0.5]))
    classes = draw(st.sampled_from([[3], [0, 1], [-5, 2, 10**12], list(range(30))]))
    images, given = {}, {}
    for split in draw(
        st.sampled_from([["train"], ["test"], ["train", "test"], ["train", "validation", "test"]])
    ):
        images[split] = pool[random.integers(len(pool), size=draw(st.sampled_from([1, 2, 30])))]
        if draw(st.integers(0, 3)):
            given[split] = random.choice(classes, len(images[split]))
    ds = from_arrays(images, given)
    return ds[::-2] if draw(st.booleans()) else ds


@pytest.mark.filterwarnings("error")
@settings(max_examples=120)
@given(odd_datasets())
def test_any_dataset_gets_consistent_findings(ds):
    found = audit(ds, closeness=1)
    table = found.table
    assert table["row"].tolist() == ds.rows.tolist()
    assert table["split"].tolist() == ds.split_names(ds.rows)
    assert table["label"].notna().tolist() == ds.labelled.tolist()
    assert set(table["suggested_label"].dropna()) <= set(ds.class_counts)
    assert table["label_suspicion"].between(0, 1).all()
    assert np.isfinite(table["outlier_score"]).all()

    same = table.groupby(pd.factorize(pd.Series([image.tobytes() for image in ds.images]))[0])
    assert (table["duplicate_group"] >= 0).equals(same["row"].transform("size") > 1)
    assert table["near_duplicate_group"].equals(table["duplicate_group"])
    assert table["leaks"].equals(same["split"].transform("nunique") > 1)
    assert table["label_conflict"].equals((same["label"].transform("nunique") > 1) & ds.labelled)

    found = audit(ds)
    for finding in FINDINGS:
        assert sorted(found.ranked(finding)) == sorted(ds.rows[found.mask(finding)])
        assert found.sentences[finding] in repr(found)
    for fix in found.fixes:
        assert {*fix.drop, *fix.relabel} <= set(found.ranked(fix.finding))
    assert len(found.neighbours(ds.rows[0], 3)) == min(3, len(ds) - 1)


def test_blank_images_and_outliers(few):
    x, _ = few
    random = np.random.default_rng(0)
    blank = [np.zeros((28, 28)), np.full((28, 28), 255), random.integers(100, 103, (28, 28))]
    odd = [*random.integers(0, 256, (3, 28, 28)), 255 - x[0]]
    found = audit(from_arrays(np.concatenate([blank, odd, x]).astype(np.uint8)))
    assert sorted(found.ranked("blank")) == [0, 1, 2]
    assert sorted(found.ranked("outliers")) == [3, 4, 5, 6]


def test_a_plain_colour_is_blank(few):
    images = few[0][:50, ..., None].repeat(3, 3)
    images[7] = (255, 0, 0)
    assert audit(from_arrays(images)).ranked("blank").tolist() == [7]


def test_neighbours_are_alike_and_speak_row_numbers(sample):
    part = sample[1::4]
    found = audit(part)
    near = np.array([found.neighbours(row, 5) for row in part.rows[::25]])
    assert np.isin(near, part.rows).all()
    assert (near != part.rows[::25, None]).all()
    assert (sample.labels[near] == part.labels[::25, None]).mean() > 0.85
    with pytest.raises(MnistlabError, match="no row 0"):
        found.neighbours(0)


def test_the_clustered_search_finds_most_true_neighbours(sample):
    from scipy.spatial.distance import cdist

    vectors = features.Features(sample, 0).appearance[:, :32]
    numbers, distances = nearest(vectors, 5, seed=0)
    exact = cdist(vectors[::10], vectors)
    assert np.mean(numbers[::10, 0] == exact.argsort(1)[:, 1]) > 0.95
    assert np.allclose(distances[::10], np.take_along_axis(exact, numbers[::10], 1), atol=1e-3)


def test_results_are_seeded(few, tmp_path, monkeypatch):
    first = audit(from_arrays(*few)).table
    monkeypatch.setenv("MNISTLAB_CACHE", str(tmp_path))
    assert audit(from_arrays(*few)).table.equals(first)


def test_another_closeness_computes_nothing_again(few, monkeypatch):
    audit(from_arrays(*few))
    for owner, name in [
        (features, "descriptors"),
        (features, "nearest"),
        (similarity, "nearest"),
        (labels, "Doubt"),
    ]:
        monkeypatch.setattr(owner, name, None)
    assert audit(from_arrays(*few), closeness=0.95).closeness == 0.95
    with pytest.raises(AttributeError):
        audit(from_arrays(*few), seed=99)


def test_a_large_dataset_is_sampled_but_identical_images_are_all_found(few, monkeypatch):
    monkeypatch.setattr(features, "MOST_IMAGES", 100)
    x, y = few
    found = audit(from_arrays({"train": x, "test": x[:50]}, {"train": y, "test": y[:50]}))
    assert found.counts["leaks"] == found.counts["duplicates"] == 100
    judged = found.table["suggested_label"].notna()
    assert judged[:500].sum() == 100
    assert f"sample of {judged.sum()}" in found.notes[0]
    assert len(found.neighbours(np.flatnonzero(~judged)[-1], 4)) == 4


def test_a_cluster_gives_the_same_table(few, tmp_path, monkeypatch):
    distributed = pytest.importorskip("dask.distributed")
    np.savez(tmp_path / "digits.npz", x=few[0], y=few[1])
    local = audit(mnistlab.load(tmp_path / "digits.npz")).table
    monkeypatch.setenv("MNISTLAB_CACHE", str(tmp_path / "cache"))
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        remote = audit(mnistlab.load(tmp_path / "digits.npz"), client=client).table
        assert cluster.scheduler.n_tasks > 0
    pd.testing.assert_frame_equal(remote, local, atol=1e-2)


def test_the_csv_reads_back_and_runs_no_formula(few, tmp_path):
    x, y = few
    found = audit(from_arrays({"train": x[::2], "=1+1": x[1::2]}, {"train": y[::2]}))
    found.to_csv(tmp_path / "findings.csv")
    lines = list(csv.DictReader((tmp_path / "findings.csv").read_text().splitlines()))
    assert [line["label"] for line in lines] == [*map(str, y[::2]), *[""] * 250]
    assert not any(cell.startswith("=") for line in lines for cell in line.values())
    assert list(lines[0]) == list(found.columns)
    with pytest.raises(MnistlabError, match="Could not write"):
        found.to_csv(tmp_path / "missing" / "findings.csv")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ds: audit(ds, closeness=0.5), "closeness must be from"),
        (lambda ds: audit(ds, closeness=float("nan")), "closeness must be from"),
        (lambda ds: audit(ds, closeness="high"), "closeness must be from"),
        (lambda ds: audit(ds, seed=-1), "seed must be"),
        (lambda ds: audit(ds[:0]), "no images"),
        (lambda ds: audit(np.asarray(ds.images)), "from_arrays"),
        (lambda ds: audit(ds).mask("leak"), "The findings are"),
        (lambda ds: audit(ds).pairs("blank"), "not a finding about copies"),
    ],
)
def test_bad_arguments_are_refused(few, call, message):
    with pytest.raises(MnistlabError, match=message):
        call(from_arrays(*few))


def test_importing_is_light():
    code = "import sys, mnistlab.quality.audit; print(*{'scipy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
