import base64
import io
import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import mnistlab
from mnistlab import Recipe
from mnistlab.quality.statistics import balance, pixel_statistics
from mnistlab.views.browsing import Filter, FilteredGrid, first_filter
from mnistlab.views.grid import Grid
from mnistlab.views.sheets import png


def pictures_in(html):
    return [
        np.asarray(Image.open(io.BytesIO(base64.b64decode(found))))
        for found in re.findall(r'base64,([^"]+)', html)
    ]


def test_cards_are_static_and_show_real_images(sample, tmp_path):
    plan = Recipe(split={"train": 0.8, "test": 0.2}, scale=(-1, 1)).plan(sample)
    done = mnistlab.export(plan, tmp_path / "out")
    first_zero = plan.rows["train"][plan.samples("train").labels == 0][0]
    for shown, row, text in (
        (sample, 0, ">500<"),
        (plan, first_zero, ">400<"),
        (done, first_zero, "np.load"),
    ):
        html = shown._repr_html_()
        assert text in html and "<script" not in html and len(pictures_in(html)) == 10
        np.testing.assert_array_equal(pictures_in(html)[0][:, :28, 0], sample.images[row])


def test_binarized_digits_are_white_and_names_stay_text(sample):
    ds = mnistlab.from_arrays(sample.images[:4] > 127, ["<img src=x>", "b"] * 2, name="<script>")
    for html in (ds._repr_html_(), Recipe().plan(ds)._repr_html_()):
        assert pictures_in(html)[0][..., 0].max() == 255
        assert "<script" not in html and "<img src=x" not in html
    assert "0 images" in ds[:0]._repr_html_()


def test_the_audit_report_needs_no_other_file(data, tmp_path):
    mnistlab.audit(mnistlab.load(data / "breastmnist")).save(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "train row 115" in html and "test row 700" in html and "identical" in html
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', html))


def test_a_contact_sheet_labels_every_class_and_takes_an_ax(sample):
    ax = Figure().subplots(1, 2)[1]
    assert mnistlab.contact_sheet(sample, 20, ax=ax) is ax.figure
    assert [text.get_text() for text in ax.texts] == [str(digit // 2) for digit in range(20)]
    np.testing.assert_array_equal(ax.images[0].get_array()[:56:2, :56:2, 0], sample.images[0])
    [ax] = mnistlab.contact_sheet(Recipe(classes=[3, 8], max_per_class=4, renumber=True).plan(sample)).axes
    assert [text.get_text() for text in ax.texts] == list("33338888")
    odd = mnistlab.from_arrays(sample.images[:2], [r"$\nonsense$", "数"])
    assert png(mnistlab.contact_sheet(odd)).startswith(b"\x89PNG")


def test_before_after_shows_the_plans_own_output(sample):
    [ax] = mnistlab.before_after(Recipe(pad=2, invert=True).plan(sample), [7]).axes
    np.testing.assert_array_equal(
        ax.images[1].get_array()[:64:2, :64:2, 0], np.pad(255 - sample.images[7], 2)
    )


def test_histograms(digits, expected):
    counts = list(expected["mnist/test"]["class_counts"].values())
    figure = mnistlab.label_histogram(digits)
    assert list(figure.data[0].y) == counts and figure.layout.xaxis.type == "category"
    np.testing.assert_allclose(
        mnistlab.label_histogram(digits, shares=True).data[0].y, np.divide(counts, 10_000)
    )
    np.testing.assert_array_equal(
        mnistlab.pixel_histogram(digits).data[0].y, np.bincount(np.ravel(digits.images))
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x,
        lambda x: np.where(x == 7, np.nan, x / 127.5 - 1),
        lambda x: np.stack([x, x // 2, 255 - x], -1),
    ],
)
def test_class_means_and_deviations_equal_numpy(sample, convert):
    pixels = convert(sample.images[:])
    found = pixel_statistics(mnistlab.from_arrays(pixels, sample.labels), [9, 2])
    np.testing.assert_allclose(found.means[1], np.nanmean(pixels[sample.labels == 2], 0), atol=1e-9)
    np.testing.assert_allclose(found.deviations[0], np.nanstd(pixels[sample.labels == 9], 0), atol=1e-6)
    assert found.counts.sum() == np.isfinite(pixels).sum()


def test_balance_in_words():
    names = {0: "cat", 1: "dog"}
    assert balance({"train": {0: 5, 1: 5}}, names) == (True, ["The classes are balanced: each has 5 images."])
    is_well, (first, second) = balance({"train": {0: 40, 1: 5}, "test": {0: 10}}, names)
    assert (
        not is_well
        and "imbalanced" in first
        and "10.0 times" in first
        and second == "Missing from test: dog."
    )


def test_orders_and_filters(sample):
    grid = FilteredGrid(sample)

    def rows(wanted):
        grid.filter = wanted
        grid.arrange()
        return grid.rows

    assert sample.labels[rows(first_filter(sample))[:20]].tolist() == list(range(10)) * 2
    assert rows(Filter(classes=(3,))).tolist() == list(range(1500, 2000))
    ink = sample.images[rows(Filter(classes=(1, 8), order="light"))].sum((1, 2), np.int64)
    assert len(ink) == 1000 and (np.diff(ink) <= 0).all()


def test_the_grid_applies_a_repeated_event_once(sample):
    grid, turn = Grid(sample), {"type": "page", "by": 1}
    list(grid.receive({"sender": "a", "events": [turn | {"number": 1}]}))
    list(grid.receive({"sender": "a", "events": [turn | {"number": 1}, turn | {"number": 2}]}))
    assert grid.page == 2
