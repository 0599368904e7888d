"""CSV and its relatives, .amat and LIBSVM."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from making import assert_holds, notes, pixel_names, refusal, some_digits, some_photos, table, write

import mnistlab
from mnistlab.formats.tables import numerals, text_rows

KAGGLE = ["label", *pixel_names()]
ROWS = np.arange(1000, 1060)


def load(folder, text, name="a.csv", **hints):
    return mnistlab.load(write(folder, {name: text}), **hints)


def frame(images, labels):
    return pd.DataFrame(np.column_stack([labels, images.reshape(len(images), -1)]))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(text_rows, "_BLOCK_CELLS", 12_000)


SAVED = {
    "kaggle": lambda x, y: table(y, x, header=KAGGLE),
    "label first": lambda x, y: table(y, x),
    "label last": lambda x, y: table(x, y),
    "label named": lambda x, y: table(x, y, header=[*pixel_names(), "emotion"]),
    "label in the middle": lambda x, y: table(
        x[:, :1], y, x[:, 1:], header=[*KAGGLE[1:29], "Class", *KAGGLE[29:]]
    ),
    "one-hot last": lambda x, y: table(x, np.eye(10, dtype=int)[y]),
    "one-hot first": lambda x, y: table(np.eye(10, dtype=int)[y], x),
    "index": lambda x, y: table(ROWS, y, x),
    "shuffled index, label last": lambda x, y: table(ROWS[::-1], x, y),
    "unnamed index": lambda x, y: table(ROWS, y, x, header=["", *KAGGLE]),
    "two indices": lambda x, y: table(ROWS, ROWS, y, x, header=["", "Unnamed: 0", *KAGGLE]),
    "row names from R": lambda x, y: table([f'"{row}"' for row in ROWS], y, x, header=KAGGLE),
    "numbered header": lambda x, y: frame(x, y).to_csv(index=False),
    "numbered header and index": lambda x, y: frame(x, y).to_csv(),
    "V1 to V785": lambda x, y: table(y, x, header=[f"V{i}" for i in range(1, 786)]),
    "label and numbers": lambda x, y: table(y, x, header=["label", *map(str, range(784))]),
    "too few names": lambda x, y: table(y, x, header=KAGGLE[:-1]),
    "unnamed label": lambda x, y: table(y, x, header=pixel_names()),
    "file names": lambda x, y: table([f"{row}.png" for row in ROWS], y, x),
    "columns sorted by name": lambda x, y: frame(x, y).set_axis(KAGGLE, axis=1).sort_index(axis=1).to_csv(),
    "units": lambda x, y: ",".join(KAGGLE) + "\n" + table(y, x, header=["-"] * 785),
    "an image in one cell": lambda x, y: table(
        y,
        [" ".join(map(str, one.ravel())) for one in x],
        ["Training"] * 60,
        header=["emotion", "pixels", "Usage"],
    ),
    "tabs": lambda x, y: table(y, x, delimiter="\t"),
    "padded": lambda x, y: table(y, x, header=KAGGLE, delimiter=" , "),
    "aligned": lambda x, y: table(
        np.char.rjust(y.astype(str), 3), np.char.rjust(x.astype(str), 3), delimiter=" "
    ),
    "savetxt": lambda x, y: (
        "# digits\n" + table(*(np.char.mod("%.18e", one) for one in (y, x)), delimiter=" ")
    ),
    "decimal commas": lambda x, y: table(y + 0.0, x + 0.0, delimiter=";").replace(".", ","),
    "quoted": lambda x, y: frame(x, y).to_csv(header=KAGGLE, index=False, quoting=1),
    "spreadsheet": lambda x, y: (
        "\ufeffDigits, 2024;;\r\n;;\r\n" + table(y, x, header=KAGGLE, delimiter=";", end=";\r\n;;\r\n")
    ),
    "old Mac": lambda x, y: table(y, x, header=KAGGLE, end="\r"),
    "blank rows": lambda x, y: "\n" + table(y, x, end="\n\n").rstrip(),
    "joined files": lambda x, y: table(y[:9], x[:9], header=KAGGLE) + table(y[9:], x[9:], header=KAGGLE),
}


@pytest.mark.parametrize("style", SAVED)
def test_as_people_save_it(style, tmp_path):
    assert_holds(load(tmp_path, SAVED[style](*some_digits())), *some_digits())


def test_the_inferred_label_column_is_recorded_and_can_be_given(tmp_path):
    images, labels = some_digits()
    for style, answer in {"label last": "last", "label named": "emotion", "one-hot last": "one-hot"}.items():
        assert load(tmp_path, SAVED[style](images, labels)).info.understood["label_column"] == answer
        assert_holds(mnistlab.load(tmp_path, label_column=answer), images, labels)


def test_text_labels_and_other_columns(tmp_path):
    images, labels = some_digits()
    titles = np.array(['"a,b"', "#", "=1+1", "../x", "é", "NA", '"q""t"', "7", "![](x)", "two words"])
    dataset = load(tmp_path, table(titles[labels], images, ROWS, header=[*KAGGLE, "writer"]))
    wanted = np.array(["a,b", *titles[1:6], 'q"t', *titles[7:]])
    assert [dataset.class_names[label] for label in dataset.labels] == wanted[labels].tolist()
    assert dataset.table["writer"].tolist() == ROWS.tolist()


def test_unlabelled_rows_with_an_index(tmp_path):
    images, _ = some_digits(150)
    assert_holds(load(tmp_path, table(np.arange(150), images)), images, None)


def test_a_column_that_is_always_zero_is_not_the_label(tmp_path):
    images, _ = some_digits()
    rare = (np.arange(60) == 31).astype(int)
    assert_holds(load(tmp_path, table(images, rare)), images, rare)
    error = refusal(write(tmp_path, {"a.csv": table(images, 0 * rare)}), "--label-column")
    assert (error.hint, error.choices) == ("label_column", ("first", "last"))
    assert_holds(mnistlab.load(tmp_path, label_column="last"), images, 0 * rare)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_colour(axes, tmp_path):
    images, labels = some_photos(40, 12)
    assert_holds(load(tmp_path, table(images.transpose(axes), labels)), images, labels)


def test_other_shapes_need_the_hint(tmp_path):
    images, labels = some_digits()
    assert refusal(write(tmp_path, {"a.csv": table(labels, images[:, :, 4:24])}), "--shape").hint == "shape"
    assert_holds(mnistlab.load(tmp_path, shape=(28, 20)), images[:, :, 4:24], labels)


@pytest.mark.parametrize(
    ("value", "dtype"), [(256, "i2"), (-1, "i2"), (70000, "i4"), (0.5, "f4"), (0.1, "f8")]
)
def test_one_late_value_widens_the_type(value, dtype, tmp_path):
    images, labels = some_digits()
    text, images = table(labels, images), images.astype(dtype)
    images[-1, -1, -1] = value
    assert_holds(load(tmp_path, f"{text[:-2]}{value}\n"), images, labels)


def test_a_second_copy_and_a_class_map_do_no_harm(tmp_path):
    text = SAVED["kaggle"](*some_digits())
    files = {
        "sign_train.csv": text,
        "sign_train/sign_train.csv": text,
        "classmap.csv": "index,code,char\n0,U+3,a\n",
    }
    assert_holds(mnistlab.load(write(tmp_path, files)), *some_digits())


def test_tiny_images_open_with_hints(tmp_path):
    dataset = load(tmp_path, "1 2 3 4 9\n", "a.txt", shape=(2, 2), label_column="last")
    assert_holds(dataset, np.array([[[1, 2], [3, 4]]], np.uint8), [9])


def test_a_kaggle_download(tmp_path):
    images, labels = some_digits()
    files = {
        "train.csv": table(labels[:40], images[:40], header=KAGGLE),
        "test.csv": table(images[40:], header=pixel_names()),
        "sample_submission.csv": table(np.arange(1, 21), np.zeros(20, int), header=["ImageId", "Label"]),
    }
    dataset = mnistlab.load(write(tmp_path, files))
    assert_holds(dataset["train"], images[:40], labels[:40])
    assert_holds(dataset["test"], images[40:], None)
    assert "sample_submission.csv" in notes(dataset)
    for column in ("label", "first"):
        assert mnistlab.load(tmp_path, label_column=column).fingerprint == dataset.fingerprint
    assert refusal(tmp_path, "no label 'digit'", label_column="digit").hint == "label_column"


@pytest.mark.parametrize(
    ("images_name", "labels_name", "save"),
    [
        ("X_{}.csv", "y_{}.csv", table),
        ("csv{}Images 60k x 784.csv", "csv{}Label 60k x 1.csv", table),
        ("{}.csv", "{}_labels.txt", lambda y: table(y, header=["label"])),
        ("{}/images.csv", "{}/labels.csv", lambda y: table(np.eye(26, dtype=int)[y])),
        ("{}_x.csv", "{}_y.csv", lambda y: pd.Series(y).to_csv()),
        ("{}_x.csv", "{}_y.csv", lambda y: table([y])),
    ],
)
def test_images_and_labels_in_two_files(images_name, labels_name, save, tmp_path):
    images, labels = some_digits()
    for split, rows in {"Train": slice(40), "Test": slice(40, 60)}.items():
        write(
            tmp_path,
            {images_name.format(split): table(images[rows]), labels_name.format(split): save(labels[rows])},
        )
    assert_holds(mnistlab.load(tmp_path), images, labels)


def test_a_leading_zero_is_a_header_only_where_pandas_wrote_the_images(tmp_path):
    images, labels = some_digits()
    write(tmp_path, {"x.csv": table(images), "y.csv": pd.Series(labels).to_csv(index=False)})
    refusal(tmp_path, "counts differ")
    write(tmp_path, {"x.csv": pd.DataFrame(images.reshape(60, -1)).to_csv(index=False)})
    assert_holds(mnistlab.load(tmp_path), images, labels)


def test_spellings_of_a_class(tmp_path):
    dataset = load(tmp_path, table(["caf\u00e9", "cafe\u0301", "Cat", "cat.", "A", "a"], some_digits(6)[0]))
    assert list(dataset.class_names.values()) == ["A", "Cat", "a", "café", "cat."]
    assert "kept apart: 'Cat' and 'cat.'." in notes(dataset)
    refusal(write(tmp_path, {"a.csv": table(['"c\nat"', "dog"], some_digits(2)[0])}), "line 2: .*line break")


def test_two_files_are_matched_by_identifier(tmp_path):
    images, labels = some_digits()
    order = np.random.default_rng(0).permutation(60)
    files = {
        "x.csv": table(ROWS, images, header=["id", *pixel_names()]),
        "y.csv": table(ROWS[order], labels[order], header=["id", "kind"]),
    }
    assert_holds(mnistlab.load(write(tmp_path, files)), images, labels)
    refusal(write(tmp_path, {"y.csv": table(labels[:50])}), "counts differ")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("line", "spoil", "message"),
    [
        (2, lambda row: row[:-2], "784 values, but other rows have 785"),
        (41, lambda row: row + ",0", "786 values"),
        (61, lambda row: row[:100], "cut short"),
        (50, lambda row: row[:2] + "x" + row[3:], "column 2 holds 'x'"),
        (50, lambda row: row[:2] + row[3:], "column 2 is empty"),
        (50, lambda row: row[1:], "label is empty"),
        (61, lambda row: "Total" + row[1:], "row of totals"),
    ],
)
def test_a_bad_row_is_named(line, spoil, message, end, tmp_path):
    rows = SAVED["kaggle"](*some_digits()).splitlines()
    rows[line - 1] = spoil(rows[line - 1])
    refusal(write(tmp_path, {"a.csv": end.join(rows)}), f"a.csv, line {line}: .*{message}")


def test_a_missing_label_is_not_a_class(tmp_path):
    images, labels = some_digits()
    refusal(write(tmp_path, {"a.csv": table([*labels[:-2], "NA", "NA"], images)}), "Sample 58 .* no label")
    refusal(write(tmp_path, {"a.csv": table([*labels[:-1], "#REF!"], images)}), "row 60 has '#REF!'")
    assert "#REF!" in mnistlab.load(tmp_path, label_column="first").class_names.values()


def test_a_lost_column_does_not_turn_the_label_into_a_pixel(tmp_path):
    images, labels = some_digits()
    refusal(write(tmp_path, {"a.csv": table(labels, images.reshape(60, -1)[:, :-1])}), "a pixel short")


def test_multi_label_tables(tmp_path):
    images, flags = some_digits()[0], np.tri(60, 3, dtype=int)
    for header in (
        (),
        [*pixel_names(), "label_a", "label_b", "label_c"],
        [*pixel_names(), "cat", "dog", "emu"],
    ):
        refusal(write(tmp_path, {"a.csv": table(images, flags, header=header)}), "Multi-label")


@pytest.mark.parametrize("width", [4, 25, 64])
@pytest.mark.parametrize("kind", ["measures", "counts", "correlated"])
def test_tables_that_are_not_images(width, kind, tmp_path):
    random = np.random.default_rng(0)
    values = random.integers(0, 100, (200, width))
    if kind != "counts":
        values = (values + (kind == "correlated") * random.normal(0, 90, (200, 1))) * random.uniform(
            1, 9, width
        )
    header = [*(f"feature_{i}" for i in range(width)), "species"]
    text = table(values, random.choice(["setosa", "virginica"], 200), header=header)
    refusal(write(tmp_path, {"a.csv": text}), "not a table of images|not images")


def test_utf_16_is_named(tmp_path):
    refusal(write(tmp_path, {"a.csv": SAVED["kaggle"](*some_digits()).encode("utf-16")}), "UTF-16")


@pytest.mark.parametrize("end", ["\n", " \n", "\r\n"])
def test_binarized_amat(end, tmp_path):
    images = (some_digits(90)[0] > 127).astype(np.uint8)
    for index, split in enumerate(("train", "valid", "test")):
        text = table(images[30 * index : 30 * index + 30], delimiter=" ", end=end)
        write(tmp_path, {f"binarized_mnist_{split}.amat": text})
    dataset = mnistlab.load(tmp_path)
    assert_holds(dataset, images, None)
    assert (dataset.splits, dataset.value_range) == (("train", "validation", "test"), (0, 1))


def test_amat_with_labels(tmp_path):
    images, labels = some_digits()
    assert_holds(
        load(tmp_path, table(images / 255, labels + 0.0, delimiter="  "), "a.amat"), images / 255, labels
    )
    binary = (images > 127).astype(np.uint8)
    assert_holds(load(tmp_path, table(binary, labels, delimiter=" "), "a.amat"), binary, labels)


def test_libsvm(tmp_path):
    dump = pytest.importorskip("sklearn.datasets").dump_svmlight_file
    images, labels = some_digits()
    for name, rows in {"digits": slice(40), "digits.t": slice(40, 60)}.items():
        dump(
            images[rows].reshape(-1, 784) + 0.0,
            labels[rows],
            str(tmp_path / name),
            zero_based=False,
            comment="a",
        )
    assert refusal(tmp_path, "highest index").hint == "shape"
    dataset = mnistlab.load(tmp_path, shape=(28, 28))
    assert_holds(dataset, images, labels)
    assert dataset.split_sizes == {"train": 40, "test": 20}
    refusal(tmp_path, "does not suit", shape=(16, 16))


@pytest.mark.parametrize("zero_based", [False, True])
def test_dense_libsvm_needs_no_hint(zero_based, tmp_path):
    dump = pytest.importorskip("sklearn.datasets").dump_svmlight_file
    images, labels = some_photos(20, 16)
    images = images[..., 0] / np.float32(256)
    dump(images.reshape(20, -1), labels, str(tmp_path / "usps"), zero_based=zero_based)
    assert_holds(mnistlab.load(tmp_path), images, labels)


@pytest.mark.parametrize(
    ("row", "message"), [("1 3:4 5", "cut short"), ("1 3:", "cut short"), ("1,2 3:4", "Multi-label")]
)
def test_bad_libsvm_rows(row, message, tmp_path):
    refusal(write(tmp_path, {"a.txt": f"1 1:2 3:4\n\n{row}"}), f"line 3: .*{message}", shape=(5, 5))


@given(
    st.lists(st.text("0123456789,,,-", min_size=1, max_size=12), min_size=1, max_size=4), st.integers(1, 4)
)
def test_the_quick_parsers_agree_with_python(rows, width):
    try:
        wanted = (
            np.array([[int(cell) for cell in row.split(",")] for row in rows])
            .reshape(len(rows), width)
            .tolist()
        )
    except ValueError:
        wanted = None
    parsed = numerals.parse_rows([row.encode() for row in rows], b",", width)
    assert (None if parsed is None else parsed.tolist()) == wanted
    digits = numerals.single_digits(memoryview("".join(f"{row}\n" for row in rows).encode()), b",", width)
    assert digits is None or digits.tolist() == wanted


@given(
    st.lists(
        hnp.arrays(st.sampled_from(["u1", "i1", "u2", "i8", "u8", "f2", "f4", "f8"]), (3, 2)),
        min_size=1,
        max_size=3,
    )
)
def test_written_numbers_read_back_exactly_in_python(pieces):
    lines = numerals.format_rows(pieces, b",").decode().splitlines()
    for line, *rows in zip(lines, *(piece.tolist() for piece in pieces), strict=True):
        for cell, value in zip(line.split(","), [one for row in rows for one in row], strict=True):
            assert repr(type(value)(cell)) == repr(value)


NUMERALS = st.integers(0, 1200).map(str) | st.floats(allow_nan=False).map(repr)


@given(
    st.lists(st.tuples(st.text("a7.", max_size=5), NUMERALS, NUMERALS), min_size=1, max_size=4),
    st.sampled_from(["\n", "\r\n"]),
    st.tuples(st.integers(0, 60), st.integers(0, 1), st.sampled_from(["", "\r", "\n", ";", "x"])),
)
def test_lines_are_parsed_as_python_does_or_not_at_all(rows, ending, damage):
    clean = "".join(";".join(row) + ending for row in rows)
    place, removed, added = damage
    for text in (clean, clean[:place] + added + clean[place + removed :]):
        parsed = numerals.parse_lines(text.encode(), b";", 3, range(1, 3))
        assert parsed or text != clean
        if parsed:
            lines = [line.split(";") for line in text.splitlines()]
            assert parsed[0].tolist() == [list(map(float, cells[1:])) for cells in lines]
            assert parsed[1].tolist() == [cells[0].encode() for cells in lines]


def test_every_small_number_is_parsed():
    rows = [f"{value},{999 - value},{value:03}".encode() for value in range(1000)]
    assert numerals.parse_rows(rows, b",", 3).tolist() == [
        [value, 999 - value, value] for value in range(1000)
    ]
