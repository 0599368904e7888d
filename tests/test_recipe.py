import json
import os
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import mnistlab
from mnistlab import Decisions, MnistlabError, Recipe
from mnistlab.prepare.recipe import PRESETS

ROUNDS = int(os.environ.get("MNISTLAB_FUZZ_ROUNDS", 400))
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    3,
    2.5,
    1e400,
    float("nan"),
    10**400,
    "",
    "auto",
    "../x",
    [],
    [1],
    [2, 1],
    [[1]],
    {},
    {"a": 1},
]


@pytest.fixture(scope="module")
def tiny():
    return mnistlab.from_arrays(np.arange(30 * 6, dtype=np.uint8).reshape(30, 2, 3), np.arange(30) % 3)


def full_recipe(ds):
    decisions = Decisions.on(ds, drop=[3], relabel={4: 2}, together=[[5, 6]])
    return Recipe(
        classes=[0, "2", 1], decisions=decisions, split={"test": 0.25, "train": 0.75}, fold=(1, 3), seed=5,
        orient="transpose", size=(4, 5), pad=(1, 2), fill=0.5, scale=(-1, 1), dtype=np.float64, one_hot=True,
    )  # fmt: skip


def test_a_recipe_survives_json_and_its_own_repr(tiny, tmp_path):
    for recipe in (full_recipe(tiny), Recipe(), *map(Recipe.preset, PRESETS)):
        recipe.save(tmp_path / "recipe.json")
        assert Recipe.load(tmp_path / "recipe.json") == recipe == eval(repr(recipe))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pad": -1}, "pad must be a whole number from 0"),
        ({"pad": 1.5}, "pad must be a whole number"),
        ({"scale": (1, 1)}, "low value and then a higher"),
        ({"scale": (0, float("inf"))}, "finite"),
        ({"split": {"train": 0.8, "test": 0.3}}, "sum to 1.1, not 1"),
        ({"split": {"train": 1.2, "test": -0.2}}, "above 0"),
        ({"split": {"../x": 1}}, "cannot be called"),
        ({"split": {"a": 0.5, "A": 0.5}}, "letter case"),
        ({"binarize": 128}, "share of the value range"),
        ({"scale": (0, 1), "standardize": True}, "not both"),
        ({"fold": (5, 5)}, "from 0 to k-1"),
        ({"padding": 2}, "Unknown setting padding"),
        ({"one_hot": "no"}, "True or False"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(MnistlabError, match=message):
        Recipe(**settings)


def test_a_preset_replaces_its_rivals_and_combines_with_mnist_like():
    shares = {"train": 0.6, "test": 0.4}
    recipe = Recipe(split=shares).with_preset("mnist-like").with_preset("arrayfire").with_preset("pytorch")
    assert recipe == Recipe(split=shares, **PRESETS["mnist-like"], **PRESETS["pytorch"])


def mutated(document, chance):
    """The same JSON with one value, anywhere in it, replaced or removed; or with its text damaged."""
    document = json.loads(json.dumps(document))
    holder, key = {"root": document}, "root"
    while isinstance(holder[key], dict | list) and holder[key] and (key == "root" or chance.random() < 0.8):
        holder = holder[key]
        key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    if chance.random() < 0.2:
        del holder[key]
    else:
        holder[key] = chance.choice(ODD_VALUES)
    content = bytearray(json.dumps(document).encode())
    if chance.random() < 0.2:
        content[chance.randrange(len(content))] = chance.randrange(256)
    return bytes(content)


def test_mutated_recipes_give_arrays_or_our_error(tiny):
    chance, document, planned = random.Random(0), full_recipe(tiny).to_dict(), 0
    for _ in range(ROUNDS):
        with suppress(MnistlabError):
            plan = Recipe.from_json(mutated(document, chance)).plan(tiny)
            planned += plan.arrays(plan.splits[0])[0].size > 0
    assert 0 < planned < ROUNDS


def test_mutated_manifests_give_a_dataset_or_our_error(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("mnistlab.loading.walk._CLOCK_TICK", 0)
    done = mnistlab.export(full_recipe(tiny).plan(tiny), tmp_path / "out", "npy")
    chance, opened = random.Random(1), 0
    for _ in range(ROUNDS):
        (done.path / "manifest.json").write_bytes(mutated(done.manifest, chance))
        with suppress(MnistlabError):
            mnistlab.verify(done)
        with suppress(MnistlabError):
            opened += len(np.asarray(mnistlab.load(done).images)) > 0
    assert opened


def test_a_stored_recipe_of_format_1_still_gives_the_same_rows():
    """Stored work must open in every later release: never edit this file or these rows."""
    ds = mnistlab.from_arrays(np.arange(24, dtype=np.uint8).reshape(12, 1, 2) * 9, np.arange(12) % 2)
    plan = Recipe.load(Path(__file__).with_name("recipe-format-1.json")).plan(ds)
    assert {name: rows.tolist() for name, rows in plan.rows.items()} == {
        "train": [5, 6, 3, 1, 10, 4, 7, 11],
        "test": [9, 2, 8],
    }
    assert plan.shape == (1, 3, 4)
