import io
import os
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from making import assert_holds, notes, picture, refusal, some_digits, some_photos, table, write
from PIL import Image

import mnistlab
from mnistlab.formats.imaging.pixels import decode_picture, encode_png
from mnistlab.formats.imaging.plain import decode_alike, plain_jpeg

SIDES = st.integers(1, 9)


def folders(root, names):
    """A different digit under each name."""
    images = some_digits(len(names))[0]
    write(root, {name: picture(image) for name, image in zip(names, images, strict=True)})
    return images


def described(dataset):
    """Each file's split and class."""
    labels = [None] * len(dataset) if dataset.labels is None else dataset.labels.tolist()
    rows = zip(dataset.table["file"], dataset.table["split"], labels, strict=True)
    return {file: (split, dataset.class_names.get(label)) for file, split, label in rows}


@given(arrays(np.uint8, st.tuples(SIDES, SIDES) | st.tuples(SIDES, SIDES, st.just(3))))
def test_png_agrees_with_pillow_both_ways(image):
    assert np.array_equal(Image.open(io.BytesIO(encode_png(image))), image)
    assert np.array_equal(decode_picture(picture(image)), image)


@given(arrays(np.uint8, st.tuples(SIDES, SIDES, SIDES) | st.tuples(SIDES, SIDES, SIDES, st.just(3))))
def test_pngs_decoded_together_do_not_affect_each_other(images):
    assert np.array_equal(decode_alike([picture(image, optimize=True) for image in images]), images)
    assert np.array_equal(decode_alike([encode_png(image) for image in images]), images)


def test_a_damaged_png_is_never_read_as_another_picture():
    image = some_digits(1)[0][0]
    content = picture(image)
    for position in range(8, len(content) - 12):
        for spoilt in (
            content[:position],
            content[:position] + bytes([content[position] ^ 4]) + content[position + 1 :],
        ):
            with pytest.raises(ValueError):
                decode_picture(spoilt)


@pytest.mark.parametrize(
    "layout",
    [
        {"2/a.png": ("train", "2"), "10/a.png": ("train", "10")},
        {
            "train/cat/a.png": ("train", "cat"),
            "train/dog/a.png": ("train", "dog"),
            "val/dog/a.png": ("validation", "dog"),
        },
        {
            "apple/a.png": ("train", "apple"),
            "train/a.png": ("train", "train"),
            "test_tube/a.png": ("train", "test_tube"),
            "emu/a.png": ("train", "emu"),
        },
        {
            "train/ant/a.png": ("train", "ant"),
            "train/train/a.png": ("train", "train"),
            "test/train/a.png": ("test", "train"),
        },
        {
            "trainingSet/trainingSet/0/a.png": ("train", "0"),
            "trainingSet/trainingSet/1/a.png": ("train", "1"),
            "testSet/testSet/a.png": ("test", None),
        },
        {
            "train/cat/images/a.png": ("train", "cat"),
            "train/dog/images/a.png": ("train", "dog"),
            "test/images/a.png": ("test", None),
        },
        {"train/a.png": ("train", None), "test/a.PNG": ("test", None)},
        {"scans/a.png": ("train", None), "scans/b.png": ("train", None)},
        {"a.png": ("train", None)},
    ],
)
def test_folder_layouts(layout, tmp_path):
    images = dict(zip(layout, folders(tmp_path, list(layout)), strict=True))
    dataset = mnistlab.load(tmp_path)
    assert described(dataset) == layout
    assert np.array_equal(dataset.images, [images[name] for name in dataset.table["file"]])


def test_numeric_folders_are_the_labels_and_numbered_files_give_the_order(tmp_path):
    images = folders(
        tmp_path,
        ["10/1.png", "2/2.png", "10/10.png", "02/.x.png", ".ipynb_checkpoints/0.png", "__MACOSX/2/3.png"],
    )
    write(tmp_path, {"2/Thumbs.db": b"\xd0\xcf", "2/notes.txt": "hello"})
    assert_holds(mnistlab.load(tmp_path), images[:3], [10, 2, 10])


@given(
    arrays(np.uint8, st.tuples(SIDES, SIDES) | st.tuples(SIDES, SIDES, st.just(3))),
    st.sets(st.sampled_from(["progressive", "optimize", "keep_rgb", "restart_marker_blocks"])),
)
def test_plain_jpeg_agrees_with_pillow(image, options):
    content = picture(image, "jpeg", comment="A digit", **dict.fromkeys(options, 1))
    assert plain_jpeg(content)
    assert np.array_equal(decode_picture(content), Image.open(io.BytesIO(content)))


def test_a_damaged_jpeg_is_refused_or_decoded_as_pillow_does():
    sound, random, refused = picture(some_photos(1)[0][0], "jpeg"), np.random.default_rng(0), 0
    for place in range(len(sound)):
        for content in (sound[:place], sound[:place] + random.bytes(1) + sound[place + 1 :]):
            try:
                pixels = decode_picture(content)
            except ValueError:
                refused += 1
            else:
                assert np.array_equal(pixels, Image.open(io.BytesIO(content)))
    assert len(sound) < refused < 2 * len(sound)


def test_pictures_outside_the_class_folders_are_named(tmp_path):
    images = folders(tmp_path, ["a/1.png", "b/2.png", "preview.png"])
    dataset = mnistlab.load(tmp_path)
    assert_holds(dataset, images[:2], [0, 1])
    assert "preview.png" in notes(dataset)


@pytest.mark.parametrize("kind", ["bmp", "tiff", "webp", "ppm", "gif", "jpeg", "avif"])
def test_other_formats(kind, tmp_path):
    content = picture(some_photos(1)[0][0], kind)
    dataset = mnistlab.load(write(tmp_path, {f"a.{kind}": content}))
    assert_holds(dataset, np.array([Image.open(io.BytesIO(content)).convert("RGB")]), None)


def test_grey_stays_grey_unless_one_picture_has_colour(tmp_path):
    grey = some_digits(400)[0]
    colour = np.stack([grey] * 3, axis=-1)
    write(tmp_path, {f"{index}.png": picture((grey, colour)[index % 2][index]) for index in range(400)})
    assert_holds(mnistlab.load(tmp_path), grey, None)
    colour[-1, 0, 0] = (1, 2, 3)
    assert_holds(mnistlab.load(write(tmp_path, {"399.png": picture(colour[-1])})), colour, None)


def test_as_a_viewer_shows_it():
    image = some_digits(1)[0][0][:, :20]
    ink = np.dstack([0 * image] * 3 + [image])
    assert np.array_equal(decode_picture(picture(ink))[..., 0], 255 - image)
    assert np.array_equal(decode_picture(picture(image, transparency=0)), np.where(image, image, 255))
    paletted = Image.fromarray(image)
    paletted.putpalette([level for value in range(256) for level in (value, 255 - value, 7)])
    assert np.array_equal(decode_picture(picture(paletted))[..., 1], 255 - image)
    assert np.array_equal(decode_picture(picture(image > 99)), 255 * (image > 99))
    assert np.array_equal(decode_picture(picture(image * np.uint16(257))), image * np.uint16(257))
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(decode_picture(picture(image, exif=exif)), np.rot90(image, -1))
    assert decode_picture(picture(image, "jpeg", exif=exif)).shape == image.T.shape
    turning = b'<rdf:Description tiff:Orientation="6"/>'
    assert decode_picture(picture(image, "jpeg", xmp=turning)).shape == image.T.shape


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_pictures_in_a_zip_are_checked_against_its_checksums(compression, tmp_path):
    images, path = some_digits(3)[0], tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w", compression) as archive:
        for index, image in enumerate(images):
            archive.writestr(f"{index}.bmp", picture(image, "bmp"))
    assert_holds(mnistlab.load(path), images, None)
    content = bytearray(path.read_bytes())
    content[archive.getinfo("2.bmp").header_offset - 20] ^= 1
    (tmp_path / "b.zip").write_bytes(content)
    refusal(tmp_path / "b.zip", "1.bmp is cut short")


def test_mixed_sizes_are_fitted(tmp_path):
    wide = np.full((400, 1600), 200, np.uint8)
    wide[100:300, 700:900] = 0
    write(
        tmp_path, {"1.png": picture(np.zeros((8, 8), np.uint8)), "2.png": picture(np.zeros((9, 8), np.uint8))}
    )
    assert refusal(tmp_path, "1.png is 8×8 but .*2.png is 9×8").hint == "size"
    write(tmp_path, {"2.png": picture(np.vstack([wide] * 2)), "3.jpg": picture(wide, "jpeg")})
    assert refusal(tmp_path, "800×1600 is too large").hint == "size"
    fitted = mnistlab.load(tmp_path, size=(40, 80)).images[2]
    rows, columns = np.nonzero(fitted < 100)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (15, 24, 35, 44)
    assert (fitted[:10] == 200).all()


def test_a_fitted_jpeg_does_not_depend_on_its_metadata():
    image, exif = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8), Image.Exif()
    exif[0x0112] = 1
    bare, tagged = picture(image, "jpeg"), picture(image, "jpeg", exif=exif)
    assert np.array_equal(decode_picture(bare, (28, 28)), decode_picture(tagged, (28, 28)))


def test_unreadable_pictures_are_skipped_and_named(tmp_path):
    images = folders(tmp_path, ["a/1.png", "b/4.png"])
    write(tmp_path, {"a/2.png": b"", "b/5.HEIC": b"\0\0\0\x18ftypheic", "b/3.png": picture(images[0])[:60]})
    dataset = mnistlab.load(tmp_path)
    assert_holds(dataset, images, [0, 1])
    assert "b/5.HEIC (not a picture in a known format)" in notes(dataset)
    assert "a/2.png (empty file), b/3.png (cut short" in notes(dataset)
    mnistlab.export(mnistlab.Recipe().plan(dataset), tmp_path / "out")
    assert "b/3.png" in (tmp_path / "out/manifest.json").read_text()
    refusal(tmp_path / "a/2.png", "No picture could be read")


@pytest.mark.parametrize(
    "text",
    [
        "filename,label\nb.png,dog\na.png,cat\n",
        "b.png;dog\na.png;cat\n",
        "kind,id\ndog,b\ncat,a\n",
        "path,width,class\n.\\images\\b.png,28,dog\n./images/a.png,28,cat\n",
        "file,cat,dog\nb.png,0,1\na.png,1,0\n",
    ],
)
def test_labels_from_a_table_of_file_names(text, tmp_path):
    folders(tmp_path, ["images/a.png", "images/b.png"])
    dataset = mnistlab.load(write(tmp_path, {"labels.csv": text}))
    assert described(dataset) == {"images/a.png": ("train", "cat"), "images/b.png": ("train", "dog")}


def test_a_table_for_each_split(tmp_path):
    folders(tmp_path, ["train/0.png", "train/1.png", "train/2.png", "train/3.png", "test/0.png"])
    files = {
        "train.csv": table([0, 1, 2, 7], [1, 0, 1, 1], header=["id", "label"]),
        "sample_submission.csv": "id,label\n0,0\n",
    }
    dataset = mnistlab.load(write(tmp_path, files))
    assert list(described(dataset).values()) == [
        ("train", "1"),
        ("train", "0"),
        ("train", "1"),
        ("test", None),
        ("unlabelled", None),
    ]
    assert "1 missing picture: 7" in notes(dataset)


def test_a_table_with_several_labels(tmp_path):
    folders(tmp_path, ["a.png", "b.png"])
    refusal(write(tmp_path, {"l.csv": "file,label\na.png,x\na.png,y\nb.png,x\n"}), "Multi-label")
    assert refusal(
        write(tmp_path, {"l.csv": "file,age,sex\na.png,3,f\nb.png,4,m\n"}), "--label-column"
    ).choices == ("age", "sex")
    assert mnistlab.load(tmp_path, label_column="age").labels.tolist() == [3, 4]


@pytest.mark.parametrize("changed", ["a.png", "c.png"])
def test_a_picture_changed_in_place_is_never_stale_even_with_its_size_and_time(changed, tmp_path):
    images = some_digits(4)[0]
    write(tmp_path, {f"3/{name}.png": picture(one, "bmp") for name, one in zip("abc", images, strict=False)})
    assert_holds(mnistlab.load(tmp_path), images[:3], [3] * 3)
    path = tmp_path / "3" / changed
    before = path.stat()
    path.write_bytes(picture(images[3], "bmp"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    images["abc".index(changed[0])] = images[3]
    assert_holds(mnistlab.load(tmp_path), images[:3], [3] * 3)
