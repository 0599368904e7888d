import numpy as np
import pytest

from mnistlab import MnistlabError, Recipe


@pytest.fixture
def plan(sample):
    return Recipe(split={"train": 0.8, "test": 0.2}, pad=2, scale=(-1, 1), layout="channels_first").plan(
        sample
    )


def joined(batches):
    return [np.concatenate(arrays) for arrays in zip(*batches, strict=True)]


@pytest.mark.parametrize(
    ("size", "drop_last", "count"), [(128, False, 32), (128, True, 31), (5000, False, 1), (7, True, 571)]
)
def test_batches_are_the_arrays_in_pieces(plan, size, drop_last, count):
    batches = plan.batches("train", size, drop_last=drop_last)
    assert len(batches) == len(list(batches)) == count
    for found, whole in zip(joined(batches), plan.arrays("train"), strict=True):
        np.testing.assert_array_equal(found, whole[: count * size])
    assert all(x.flags.writeable and y.flags.writeable for x, y in batches)


def test_shuffling_is_seeded_differs_by_epoch_and_keeps_pairs(plan, sample):
    first, second = (joined(plan.batches("test", 64, shuffle=True)) for _ in range(2))
    assert not np.array_equal(first[1], second[1])
    reused = plan.recipe.plan(sample).batches("test", 100, shuffle=True)
    for epoch in (first, second):
        np.testing.assert_array_equal(joined(reused)[0], epoch[0])
    np.testing.assert_array_equal(joined(plan.batches("test", 64, shuffle=True, epoch=1))[1], second[1])
    pairs = [
        {(image.tobytes(), label) for image, label in zip(*arrays, strict=True)}
        for arrays in (first, plan.arrays("test"))
    ]
    assert pairs[0] == pairs[1]


def test_a_bad_batch_size_or_split_is_named(plan):
    with pytest.raises(MnistlabError, match="batch_size"):
        plan.batches("train", 0)
    with pytest.raises(MnistlabError, match="train, test"):
        plan.batches("validation")


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 1, "multiprocessing_context": "spawn"}]
)
def test_a_torch_loader_gives_the_same_arrays(plan, options):
    torch = pytest.importorskip("torch")
    batches = list(torch.utils.data.DataLoader(plan.to_torch("test"), batch_size=128, **options))
    assert batches[0][0].shape == (128, 1, 32, 32) and batches[0][1].dtype == torch.int64
    for found, whole in zip(joined(batches), plan.arrays("test"), strict=True):
        np.testing.assert_array_equal(found, whole)


def test_torch_subsets_single_samples_and_custom_collation(plan):
    data = pytest.importorskip("torch").utils.data
    samples, (x, y) = plan.to_torch("test"), plan.arrays("test")
    np.testing.assert_array_equal(samples[3][0], x[3])
    [(_, labels)] = data.DataLoader(data.Subset(samples, [5, 2]), batch_size=2)
    assert labels.tolist() == y[[5, 2]].tolist()
    _, labels = next(iter(data.DataLoader(data.ConcatDataset([samples]), batch_size=3)))
    assert labels.tolist() == y[:3].tolist()
    mine = data.DataLoader(samples, batch_size=4, collate_fn=lambda batch: [int(label) for _, label in batch])
    assert next(iter(mine)) == y[:4].tolist()
