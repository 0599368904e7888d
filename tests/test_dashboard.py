"""The dashboard in Chromium, used as a person would use it."""

import gzip
import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import CHROMIUM, Tab, chromium, dashboard
from PIL import Image
from playwright.sync_api import expect

import mnistlab

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="install Chromium, or set MNISTLAB_TEST_CHROMIUM")

PAGES = ["Labels", "Audit", "Map", "Preprocess", "Export", "Open", "Browse"]
MARKUP = [
    "![](canary.png)",
    "<img src=canary.png>",
    "07",
    "数字 **b** :red[x] $a$",
    "=1+1",
]


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def server(home):
    with dashboard(cwd=home) as running:
        yield running


@pytest.fixture
def tab(browser, server):
    opened = Tab.open(browser, server.url)
    yield opened
    assert not opened.script_errors
    assert not [url for url in opened.requests if not url.startswith((server.url, "data:", "blob:"))]
    opened.page.context.close()


def arrays_in(path):
    return np.load(io.BytesIO(zipfile.ZipFile(path).read("dataset.npz")))


def open_path(tab, path):
    return tab.go("Open").enter("Or a file or folder on this machine", path)


def test_the_whole_job_on_fashion_mnist(tab, fashion, tmp_path):
    tab.go("Open").upload(*sorted(fashion.iterdir()))
    expect(tab.page.get_by_text("train 60,000, test 10,000")).to_be_visible()
    tab.press("Browse it").press("Bag")
    expect(tab.part("counts")).to_contain_text("70,000 all · 7,000 filtered")
    tab.go("Preprocess").enter("Padding", 2).press("−1 to 1")
    assert "32×32" in tab.text and "287.3 MB" in tab.text
    tab.go("Export").press("Deal new splits").enter("Test %", 25)
    tab.page.reload()
    assert "17,500" in tab.settle().text
    done = tab.export(tmp_path / "export.zip")

    def stored(kind, header):
        files = (fashion / f"{split}-{kind}-ubyte.gz" for split in ("train", "t10k"))
        return np.concatenate(
            [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=header) for f in files]
        )

    images, labels = stored("images-idx3", 16).reshape(-1, 28, 28), stored("labels-idx1", 8)
    index, arrays = pd.read_csv(io.BytesIO(zipfile.ZipFile(done).read("index.csv"))), arrays_in(done)
    assert sorted(index.row) == list(range(70_000))
    for split, rows in index.groupby("split").row:
        wanted = np.pad(
            images[rows].astype(np.float32) / 255 * 2 - 1, [(0, 0), (2, 2), (2, 2)], constant_values=-1
        )
        assert np.array_equal(arrays[f"x_{split}"], wanted)
        assert np.array_equal(arrays[f"y_{split}"], labels[rows])
    assert np.bincount(arrays["y_test"]).tolist() == [1750] * 10
    assert mnistlab.verify(done) == 3


def test_the_grid_draws_the_real_pixels_and_selects(tab, sample):
    drawn = tab.part("tiles").evaluate(
        "canvas => [...canvas.getContext('2d').getImageData(2, 2, 28, 28).data]"
    )
    np.testing.assert_array_equal(np.reshape(drawn, (28, 28, 4))[1:-1, 1:-1, 0], sample.images[0][1:-1, 1:-1])
    tab.click_tile(3)
    assert (tab.part("title").inner_text(), tab.part("place").inner_text()) == ("3", "train · row 1500")
    assert tab.part("values").inner_text().split() == list(
        map(str, sample.images[1500][12:17, 11:18].ravel())
    )
    tab.click_tile(7, modifiers=["Shift"]).click_tile(5, modifiers=["Control"])
    expect(tab.part("counts")).to_contain_text("4 selected")
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowRight", "Space"):
        tab.page.keyboard.press(key)
    expect(tab.part("counts")).to_contain_text("5 selected")
    expect(tab.part("title")).to_have_text("9")
    tab.page.keyboard.press("PageDown")
    expect(tab.part("span")).to_have_text("401–800")
    tab.press("Select all")
    expect(tab.part("counts")).to_contain_text("5,000 selected")


def test_filters_are_in_the_address_and_a_jump_overrides_them(tab, browser):
    tab.press("3").press("8").press("Shuffle")
    other = Tab.open(browser, re.sub(r"tab=\w+&?", "", tab.page.url))
    expect(other.part("counts")).to_contain_text("1,000 filtered")
    assert other.part("place").inner_text() == tab.part("place").inner_text()
    other.page.context.close()
    tab.enter("Go to row", 2600)
    expect(tab.part("place")).to_have_text("train · row 2600")
    assert "no row 9000" in tab.enter("Go to row", 9000).text


def test_many_classes_are_filtered_by_typing_a_name(tab, home, sample):
    np.savez(home / "kinds.npz", x=sample[:600].images, y=[f"kind {row // 3}" for row in range(600)])
    open_path(tab, "kinds.npz").go("Browse").enter("Filter by class", "kind 7").enter(
        "Filter by class", "KIND 71"
    )
    expect(tab.part("counts")).to_contain_text("6 filtered")
    tab.press("kind 7").page.reload()
    expect(tab.part("counts")).to_contain_text("3 filtered")
    expect(tab.part("place")).to_have_text("train · row 213")


def test_a_click_that_never_reached_the_server_is_forgotten(tab):
    tab.page.route("**/grid/*", lambda route: route.abort(), times=1)
    tab.click_tile(2).click_tile(5, modifiers=["Control"])
    expect(tab.part("counts")).to_contain_text("1 selected")


def test_a_bar_leads_to_its_images(tab):
    tab.go("Labels").page.locator(".barlayer .point").nth(4).click(force=True)
    expect(tab.part("counts")).to_contain_text("500 filtered")
    expect(tab.part("title")).to_have_text("4")


def test_hovering_shows_the_real_output_value(tab, sample):
    tab.go("Preprocess").press("tiny-dnn (LeNet)")
    box = tab.page.locator(".imagelayer image").last.bounding_box()
    for x, y, wanted in ((0, 0, -1), (13, 11, sample.images[0][9, 11] / 127.5 - 1)):
        tab.page.mouse.move(
            box["x"] + (x + 0.5) * box["width"] / 32, box["y"] + (y + 0.5) * box["height"] / 32
        )
        expect(tab.page.locator(".hovertext")).to_contain_text(f"x {x}, y {y}")
        shown = tab.page.locator(".hovertext tspan").first.text_content().replace("−", "-")
        assert float(shown) == pytest.approx(wanted, abs=1e-4)


def test_hovering_over_colour_shows_all_three_values(browser, tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (12, 20, 16, 3), np.uint8)
    np.save(tmp_path / "images.npy", images)
    with dashboard(tmp_path / "images.npy") as running:
        page = Tab.open(browser, running.url).go("Preprocess").page
        box = page.locator(".imagelayer image").last.bounding_box()
        page.mouse.move(box["x"] + 3.5 * box["width"] / 16, box["y"] + 17.5 * box["height"] / 20)
        expect(page.locator(".hovertext")).to_have_text("{}, {}, {}x 3, y 17".format(*images[0, 17, 3]))


def test_a_value_typed_just_before_pressing_export_is_in_the_export(tab, tmp_path):
    tab.go("Export")
    for seed in (5, 6, 7):
        tab.page.locator('input[aria-label="Seed"]').fill(str(seed))
        with zipfile.ZipFile(tab.export(tmp_path / "got.zip")) as archive:
            assert json.loads(archive.read("manifest.json"))["recipe"]["seed"] == seed
        tab.enter("Seed", 0)


def test_a_lasso_shows_its_images(tab):
    box = tab.go("Map").page.locator(".nsewdrag").bounding_box()
    for index, (across, down) in enumerate([(0.02, 0.02), (0.5, 0.02), (0.5, 0.98), (0.02, 0.98)]):
        tab.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=3)
        if not index:
            tab.page.mouse.down()
    tab.page.mouse.up()
    expect(tab.part("counts")).to_contain_text(re.compile(r"[1-4],\d{3} filtered"))
    lassoed = re.search(r"[\d,]+ filtered", tab.settle().part("counts").inner_text())[0]
    tab.click_tile(0).press("Drop")
    expect(tab.part("counts")).to_contain_text(lassoed)
    expect(tab.part("undo")).to_have_attribute("title", "Undo: Drop 1 image")
    expect(tab.press("Undo").part("undo")).to_be_hidden()


def test_bad_input_gives_one_message_and_changes_nothing(tab, home, tmp_path):
    (home / "page.gz").write_text("<!DOCTYPE html>")
    np.save(tmp_path / "secret.npy", np.ones((3, 28, 28)))
    (home / "linked").mkdir()
    (home / "linked/x.npy").symlink_to(tmp_path / "secret.npy")
    paths = {
        "page.gz": "web page",
        "linked": "outside",
        "linked/x.npy": "outside",
        "../": "outside",
        tmp_path: "outside",
    }
    for path, message in paths.items():
        expect(open_path(tab, path).page.get_by_test_id("stAlert")).to_contain_text(message)
        assert "MNIST sample" in tab.text
    expect(tab.go("Preprocess").enter("Padding", -1).page.get_by_test_id("stAlert")).to_contain_text(
        "pad must be"
    )
    assert "Leave a share for train" in tab.go("Export").enter("Test %", 100).text
    assert "4,000" in tab.text


def test_an_open_question_is_answered_on_the_page(tab, home, sample):
    np.save(home / "wide.npy", sample.images[:50][:, 4:24, 6:22].reshape(50, -1))
    assert "shape" in open_path(tab, "wide.npy").text
    tab.page.locator('input[aria-label="Shape"]').first.fill("20,16")
    assert "50 images, 20×16" in tab.press("Try again").text


def test_a_new_dataset_clears_what_belonged_to_the_old(tab, home, sample):
    np.savez(home / "few.npz", x=sample[::100].images, y=sample[::100].labels % 2)
    tab.press("7").click_tile(0).go("Preprocess").enter("Padding", 3)
    assert "cleared: recipe, filters, selection" in open_path(tab, "few.npz").text
    expect(tab.go("Browse").part("counts")).to_have_text("50 all · 50 filtered · 0 selected")
    assert "34×34" not in tab.go("Preprocess").text


def awkward_datasets(sample):
    digits, random = sample[::50].images[:], np.random.default_rng(0)
    holed = np.where(random.random(digits.shape) < 0.02, np.nan, digits / 255)
    return {
        "one": (digits[:1], [3]),
        "alone": (digits, [5] * 100),
        "bare": (digits > 127, None),
        "many": (sample[:2000].images[:], np.arange(2000) // 2),
        "wide": (np.stack([digits, 255 - digits, digits // 2], -1)[:, 6:22], np.arange(100) // 10 * 3 - 4),
        "holes": (holed, np.arange(100) // 10),
        "markup": (digits, np.repeat(MARKUP, 20)),
    }


@pytest.mark.parametrize("name", ["one", "alone", "bare", "many", "wide", "holes", "markup"])
def test_every_page_and_command_copes_with_an_awkward_dataset(tab, home, sample, tmp_path, name):
    from mnistlab.cli import main

    x, y = awkward_datasets(sample)[name]
    path = home / f"{name} [*`<i>.npz"
    np.savez(path, x=x, **({} if y is None else {"y": y}))
    assert "Opened" in open_path(tab, path.name).text
    for page in PAGES:
        tab.go(page)
        expect(
            tab.page.locator("[data-testid=stAlertContentError], [data-testid=stException]")
        ).to_have_count(0)
        expect(tab.page.locator("[data-testid=stMain] :is([href*='canary'], [src*='canary'])")).to_have_count(
            0
        )
    if name == "markup":
        assert all(text in tab.go("Labels").text for text in MARKUP)
    assert sum(
        len(array)
        for key, array in arrays_in(tab.go("Export").export(tmp_path / "a.zip")).items()
        if key[0] == "x"
    ) == len(x)
    for words in (
        ["info"],
        ["audit", "--out", tmp_path / "a.html"],
        ["export", "--out", tmp_path / "b", "--standardize"],
    ):
        assert main([words[0], str(path), *map(str, words[1:])]) == 0


def test_an_empty_filter_says_so(tab, home, sample):
    np.savez(
        home / "gap.npz",
        x_train=sample[:5].images,
        y_train=[0] * 5,
        x_test=sample[5:9].images,
        y_test=[1] * 4,
    )
    open_path(tab, "gap.npz").go("Browse").press("test").press("0")
    expect(tab.part("empty")).to_have_text("No images match these filters.")
    expect(tab.part("inspector")).to_be_hidden()
    assert "Missing from train: 1" in tab.go("Labels").text


def test_a_teacher_gets_100_threes_100_eights_and_a_sheet(tab, tmp_path):
    sheet = Image.open(tab.press("3").press("8").download("Contact sheet", tmp_path / "sheet.png"))
    assert sheet.width > 1000
    tab.go("Export").press("Keep the source's splits").pick("Classes", "3").pick("Classes", "8").enter(
        "At most, per class", 100
    )
    assert sorted(arrays_in(tab.export(tmp_path / "a.zip"))["y_train"]) == [3] * 100 + [8] * 100
    assert Image.open(tab.download("Contact sheet", tmp_path / "all.png")).width == pytest.approx(
        2 * sheet.width, rel=0.05
    )


def test_decisions_survive_two_tabs_and_a_killed_server_and_rebuild_the_same_bytes(
    browser, data, tmp_path, monkeypatch
):
    monkeypatch.setenv("MNISTLAB_DATA", str(tmp_path / "decisions"))
    source = data / "breastmnist"
    with dashboard(source) as first:
        one, two = (Tab.open(browser, first.url) for _ in range(2))
        assert "This split leaks: 2 images" in one.go("Export").text
        one.go("Audit").press("Leaks", exact=False).press("copies of", exact=False)
        two.click_tile(1).part("relabel").select_option(label="malignant")
        two.settle().click_tile(2).press("Drop").press("Undo")
    with dashboard(source) as second:
        tab = Tab.open(browser, second.url).go("Export")
        assert re.search(r"images? dropped, 1 image relabelled", tab.text) and "leaks" not in tab.text
        done, recipe = (
            tab.export(tmp_path / "mine.zip"),
            tab.download("Save recipe", tmp_path / "recipe.json"),
        )
        code = tab.press("Python").page.locator("code.language-python").inner_text()
    decisions = json.loads(recipe.read_text())["decisions"]
    assert 115 in decisions["drop"] and 2 not in decisions["drop"] and decisions["relabel"] == {"1": 0}
    assert len(mnistlab.Recipe().plan(mnistlab.load(source)).rows["train"]) == 546

    monkeypatch.setenv("MNISTLAB_DATA", str(tmp_path / "colleague"))
    subprocess.run(
        [
            sys.executable,
            "-m",
            "mnistlab",
            "export",
            source,
            "--recipe",
            recipe,
            "--out",
            tmp_path / "theirs.zip",
        ],
        check=True,
    )
    assert (tmp_path / "theirs.zip").read_bytes() == done.read_bytes()
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)
    assert Path(tmp_path / "export/manifest.json").read_bytes() == zipfile.ZipFile(done).read("manifest.json")
    with dashboard(source) as third:
        tab = Tab.open(browser, third.url).go("Export").press("Load recipe", exact=False).upload(recipe)
        tab.page.keyboard.press("Escape")
        assert tab.export(tmp_path / "loaded.zip").read_bytes() == done.read_bytes()


def test_a_duplicated_tab_goes_its_own_way(tab, browser, tmp_path):
    tab.go("Preprocess").enter("Padding", 1)
    copy = Tab.open(browser, tab.page.url)
    assert "30×30" in copy.text
    copy.enter("Padding", 4)
    for one, side in ((copy, 36), (tab, 30)):
        assert arrays_in(one.go("Export").export(tmp_path / f"{side}.zip"))["x_test"].shape == (
            1000,
            side,
            side,
        )
    expect(tab.enter("Seed", 1).page.locator("a.download")).to_have_count(0)
    copy.page.context.close()
