import gzip
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import mnistlab
from mnistlab import Decisions, MnistlabError, Recipe

EIGHTY = {"train": 0.8, "test": 0.2}


def numbered(labels, identities=None):
    """A dataset whose images are equal exactly where their identities are."""
    identities = np.arange(len(labels)) if identities is None else np.asarray(identities)
    return mnistlab.from_arrays(identities.astype(np.int32).reshape(-1, 1, 1), labels)


def owners(plan):
    return {row: name for name, rows in plan.rows.items() for row in rows.tolist()}


@settings(max_examples=300)
@given(
    st.lists(st.integers(4, 60), min_size=1, max_size=12),
    st.lists(st.integers(1, 9), min_size=1, max_size=3),
    st.integers(0, 9),
)
def test_stratified_classes_are_within_one_and_sizes_exact(sizes, weights, seed):
    weights = [sum(weights), *weights]
    shares = {
        name: weight / sum(weights) for name, weight in zip(["train", "a", "b", "c"], weights, strict=False)
    }
    labels = np.repeat(np.arange(len(sizes)) * 3 - 2, sizes)
    assume(min(shares.values()) * len(labels) >= 1)
    plan = Recipe(split=shares, seed=seed).plan(numbered(labels))
    assert sorted(np.concatenate(list(plan.rows.values()))) == list(range(len(labels)))
    for name, share in shares.items():
        assert abs(len(plan.rows[name]) - share * len(labels)) < 1
        found = Counter(labels[plan.rows[name]])
        assert all(abs(found[label] - share * size) <= 1 + 1e-9 for label, size in Counter(labels).items())


@given(
    st.lists(st.tuples(st.integers(0, 150), st.integers(0, 3)), min_size=60, max_size=200),
    st.sampled_from(["stratified", "random", "bernoulli"]),
)
def test_identical_images_stay_in_one_split(samples, method):
    identities, labels = zip(*samples, strict=True)
    assume(len(set(identities)) > 30)
    plan = Recipe(split={"train": 0.6, "test": 0.4}, validation=0.4, method=method).plan(
        numbered(labels, identities)
    )
    split_of = owners(plan)
    assert len(split_of) == len(samples)
    assert len({(identities[row], name) for row, name in split_of.items()}) == len(set(identities))
    assert len(plan.leaks()) == 0


def test_a_few_copies_cost_neither_balance_nor_size():
    identities = np.arange(1000)
    identities[:200] //= 2
    plan = Recipe(split=EIGHTY).plan(numbered(np.arange(1000) // 100, identities))
    assert plan.class_counts["test"] == dict.fromkeys(range(10), 20)
    assert 10 < np.count_nonzero(plan.rows["test"] < 200) == 40


def test_rows_are_the_same_on_every_machine():
    """Worked out from PCG64's raw stream, whose values NumPy guarantees."""
    order, deal = (np.random.PCG64([7, purpose]).random_raw(10).tolist() for purpose in (2, 1))
    chosen = {max((row for row in range(10) if row % 2 == label), key=deal.__getitem__) for label in (0, 1)}
    plan = Recipe(split=EIGHTY, seed=7).plan(numbered(np.arange(10) % 2))
    assert plan.rows["test"].tolist() == sorted(chosen, key=order.__getitem__)
    assert plan.rows["train"].tolist() == sorted(set(range(10)) - chosen, key=order.__getitem__)


def test_sorted_data_comes_out_shuffled_and_the_seed_matters(sample):
    one, other = (Recipe(split=EIGHTY, seed=seed).plan(sample) for seed in (0, 1))
    assert len(set(one.samples("test").labels[:60])) == len(set(one.samples("test").labels[-60:])) == 10
    assert 150 < len(np.intersect1d(one.rows["test"], other.rows["test"])) < 250


def test_source_splits_are_kept_and_validation_is_carved_in_order(fashion):
    ds = mnistlab.load(fashion)
    assert Recipe().plan(ds).rows["train"].tolist() == list(range(60_000))
    plan = Recipe(validation=0.1).plan(ds)
    assert plan.splits == ("train", "validation", "test")
    assert plan.class_counts["validation"] == dict.fromkeys(range(10), 600)
    assert plan.rows["test"].tolist() == list(range(60_000, 70_000))
    assert (np.diff(plan.rows["train"]) > 0).all()
    assert "no longer compare" in Recipe(split=EIGHTY).plan(ds).notes[0]


@pytest.mark.parametrize("method", ["stratified", "random", "bernoulli"])
def test_folds_cover_every_row_once(method):
    ds = numbered(np.arange(103) % 4)
    folds = [Recipe(fold=(index, 5), method=method).plan(ds).rows["validation"] for index in range(5)]
    assert sorted(np.concatenate(folds)) == list(range(103))
    assert method == "bernoulli" or {len(fold) for fold in folds} == {20, 21}


def test_a_class_of_one_goes_to_train_and_is_reported():
    ds = numbered([0] * 10 + [1] * 9 + [2])
    for recipe in (Recipe(split={"test": 0.7, "train": 0.3}), Recipe(validation=0.6), Recipe(fold=(0, 2))):
        plan = recipe.plan(ds)
        assert 19 in plan.rows["train"]
        assert any("Too small to share" in note and "class 2" in note for note in plan.notes)


def test_bernoulli_sizes_vary_as_a_binomial_does():
    ds = numbered(np.zeros(400, int))
    sizes = [
        len(Recipe(split=EIGHTY, method="bernoulli", seed=seed).plan(ds).rows["test"]) for seed in range(200)
    ]
    assert np.mean(sizes) == pytest.approx(80, abs=2)
    assert np.std(sizes) == pytest.approx(8, abs=1.5)


def test_writers_stay_in_one_split(data, tmp_path):
    labels = gzip.decompress((data / "qmnist/qmnist-test-labels-idx2-int.gz").read_bytes())
    (tmp_path / "labels").write_bytes(labels[:4] + (10_000).to_bytes(4) + labels[8 : 12 + 320_000])
    ds = mnistlab.load([data / "mnist/t10k-images-idx3-ubyte.gz", tmp_path / "labels"])
    plans = [Recipe(split=EIGHTY, group_by="writer", seed=seed).plan(ds) for seed in (0, 1)]
    train, test, other = (
        set(ds.table.writer[plan.rows[name]])
        for plan, name in zip([plans[0], *plans], ["train", "test", "test"], strict=True)
    )
    assert not train & test and len(test & other) < len(test) / 2
    assert len(plans[0].rows["test"]) == pytest.approx(2000, abs=40)


def test_unlabelled_rows_are_never_pooled():
    pixels = np.arange(30, dtype=np.uint8).reshape(30, 1, 1)
    ds = mnistlab.from_arrays({"train": pixels[:20], "test": pixels[20:]}, {"train": np.arange(20) % 2})
    plan = Recipe(split=EIGHTY, one_hot=True).plan(ds)
    assert {name: len(rows) for name, rows in plan.rows.items()} == {
        "train": 16,
        "test": 4,
        "test_unlabelled": 10,
    }
    assert plan.arrays("test_unlabelled")[1] is None


def test_classes_cap_and_renumbering(sample, fashion):
    plan = Recipe(classes=[8, 3], max_per_class=100, renumber=True, one_hot=True).plan(sample)
    assert plan.class_counts == {"train": {0: 100, 1: 100}}
    assert plan.label_map == {3: 0, 8: 1} and plan.class_names == {0: "3", 1: "8"}
    np.testing.assert_array_equal(plan.arrays()[1][:, 1], sample.take(plan.rows["train"]).labels == 8)
    shared = Recipe(classes=["Bag"], max_per_class=70).plan(mnistlab.load(fashion))
    assert shared.class_counts == {"train": {8: 60}, "test": {8: 10}}


def test_one_hot_column_k_is_label_k_in_every_split():
    pixels = np.arange(4, dtype=np.uint8).reshape(4, 1, 1)
    ds = mnistlab.from_arrays({"train": pixels[:3], "test": pixels[3:]}, {"train": [1, 26, 5], "test": [2]})
    plan = Recipe(one_hot=True).plan(ds)
    assert plan.arrays("train")[1].argmax(1).tolist() == [1, 26, 5]
    np.testing.assert_array_equal(plan.arrays("test")[1], np.eye(27)[[2]])


def test_decisions_drop_relabel_and_join():
    ds = numbered(np.arange(40) % 2)
    decisions = Decisions.on(ds, drop=[0, 1], relabel={2: 1}, together=[range(4, 10), [9, 20], [0, 30]])
    for seed in range(10):
        plan = Recipe(decisions=decisions, split={"train": 0.5, "test": 0.5}, seed=seed).plan(ds)
        split_of = owners(plan)
        assert sorted(split_of) == list(range(2, 40))
        assert len({split_of[row] for row in [*range(4, 10), 20]}) == 1
        samples = plan.samples(split_of[2])
        assert samples.labels[samples.rows == 2] == 1
    assert ds.labels[2] == 0
    with pytest.raises(MnistlabError, match="made on other data"):
        Recipe(decisions=decisions).plan(numbered(np.arange(40) % 3))


def test_the_known_leak_in_breastmnist(data):
    ds = mnistlab.load(data / "breastmnist")
    assert Recipe().plan(ds).leaks().tolist() == [115, 546 + 78 + 76]


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        ([0, 1], {"split": EIGHTY}, "test split would be empty"),
        ([0] * 3, {"split": {"train": 0.99, "test": 0.01}}, "test split would be empty"),
        ([0] * 9, {"split": {"a": 0.5, "b": 0.5}, "validation": 0.1}, "no train split"),
        ([0] * 9, {"split": {"a": 0.5, "b": 0.5}, "standardize": True}, "called train"),
        ([0] * 9, {"split": {"train": 0.5, "validation": 0.5}, "fold": (0, 2)}, "validation split already"),
        ([0] * 9, {"split": EIGHTY, "group_by": "writer"}, "no column 'writer'"),
        ([0, 1], {"classes": [4]}, "no class 4"),
        ([-1, 1], {"one_hot": True}, "renumber"),
    ],
)
def test_impossible_plans_say_why(labels, settings, message):
    with pytest.raises(MnistlabError, match=message):
        Recipe(**settings).plan(numbered(labels))


def test_the_order_in_which_shares_are_written_does_not_matter(sample):
    one, other = (Recipe(split=shares).plan(sample) for shares in (EIGHTY, dict(reversed(EIGHTY.items()))))
    np.testing.assert_array_equal(one.rows["test"], other.rows["test"])


def test_a_plans_rows_cannot_be_parted_from_their_labels(sample):
    with pytest.raises(ValueError, match="read-only"):
        Recipe(split=EIGHTY).plan(sample).rows["train"].sort()


def test_a_class_that_groups_keep_from_its_share_is_reported():
    plan = Recipe(split=EIGHTY).plan(numbered([0] * 80 + [1] * 20, [*range(80), *[100] * 10, *[101] * 10]))
    assert any("class 1 departs" in note for note in plan.notes)


@pytest.mark.parametrize("singles", [0, 2000])
def test_many_small_sets_of_copies_stay_whole_and_balanced(singles):
    identities = np.concatenate([np.arange(60_000) // 3, 10**6 + np.arange(singles)])
    plan = Recipe(split=EIGHTY).plan(numbered(identities % 2, identities))
    assert not set(identities[plan.rows["train"]]) & set(identities[plan.rows["test"]])
    assert plan.class_counts["test"] == dict.fromkeys((0, 1), len(identities) // 10)
    assert 0.15 < np.isin(np.arange(6000), plan.rows["test"]).mean() < 0.25
