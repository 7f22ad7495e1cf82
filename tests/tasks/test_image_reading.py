"""A reader's images give the same task however they were saved, or an error that names them."""

import struct

import numpy as np
import pytest
import torch
from PIL import Image

import fcvscnn_utils as fc

# Eight images of 4 x 4 flat blocks: few enough colors for a palette, and exact under resizing.
BLOCKS = np.random.default_rng(0).integers(256, size=(8, 4, 4, 3), dtype=np.uint8)
CLEAN = BLOCKS.repeat(8, axis=1).repeat(8, axis=2)


def assert_same_task(images, tolerance=1e-5):
    task, clean = fc.RedGreenTask(images), fc.RedGreenTask(CLEAN)
    for method in ("sample", "test_sample"):
        (x, y), (clean_x, clean_y) = (getattr(each, method)(12, 3) for each in (task, clean))
        torch.testing.assert_close(x, clean_x, atol=tolerance, rtol=0)
        assert torch.equal(y, clean_y)
    return task


@pytest.fixture
def folder(tmp_path):
    for index, image in enumerate(CLEAN):
        Image.fromarray(image).save(tmp_path / f"{index}.png")
    return tmp_path


def turned(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6  # A viewer must turn it clockwise.
    image.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)


def widened(image, path):
    canvas = Image.new("RGB", (52, 32), "red")
    canvas.paste(image, (10, 0))
    canvas.save(path)


def resized(side):
    return lambda image, path: image.resize((side, side), Image.Resampling.NEAREST).save(path)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("rgba.png", lambda image, path: image.convert("RGBA").save(path)),
        ("palette.png", lambda image, path: image.quantize(16).save(path)),
        ("palette.gif", lambda image, path: image.quantize(16).save(path)),
        ("cmyk.tif", lambda image, path: image.convert("CMYK").save(path)),
        ("lossless.webp", lambda image, path: image.save(path, lossless=True)),
        ("UPPER.PNG", Image.Image.save),
        ("mislabeled.jpg", lambda image, path: image.save(path, format="png")),
        ("deep/er/été 1.bmp", Image.Image.save),
        ("album.png/inside.png", Image.Image.save),
        ("turned.png", turned),
        ("wide.png", widened),
        ("large.png", resized(96)),
        ("small.png", resized(8)),
    ],
)
def test_file_variants(folder, name, save):
    (folder / "0.png").unlink()
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    save(Image.fromarray(CLEAN[0]), folder / name)
    assert_same_task(folder)


def test_jpeg(folder):
    (folder / "0.png").unlink()
    Image.fromarray(CLEAN[0]).save(folder / "IMG_0.JPG", quality=100, subsampling=0)
    assert_same_task(str(folder), tolerance=0.02)


def test_sixteen_bit_color(folder):
    import tifffile

    (folder / "0.png").unlink()
    tifffile.imwrite(folder / "0.tif", CLEAN[0].astype(np.uint16) * 257, photometric="rgb")
    assert_same_task(folder)


def test_sixteen_bit_channels_that_pillow_would_garble(folder):
    import tifffile

    planes = CLEAN[0].transpose(2, 0, 1)
    layout = {"photometric": "rgb", "planarconfig": "separate"}
    (folder / "0.png").unlink()
    tifffile.imwrite(folder / "0.tif", planes, **layout)
    assert_same_task(folder)
    tifffile.imwrite(folder / "0.tif", planes.astype(np.uint16) * 257, compression="zlib", **layout)
    assert_same_task(folder)
    tifffile.imwrite(folder / "0.tif", planes.astype(np.uint16) * 257, **layout)
    with pytest.raises(ValueError, match=r"0\.tif: its 16-bit channels"):
        fc.RedGreenTask(folder)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bit_gray_images_are_counted_one_by_one(folder, suffix):
    for index, image in enumerate(CLEAN[:3, :, :, 0]):
        # Older versions of Pillow write a 16-bit PGM only from int32.
        levels = (image | 1).astype(np.int32 if suffix == "pgm" else np.uint16) * 257
        Image.fromarray(levels).save(folder / f"gray{index}.{suffix}")
    with pytest.warns(UserWarning, match="3 of the 11 images"):
        assert_same_task(folder)


def test_colors_under_transparent_pixels_do_not_count(tmp_path):
    alpha = np.full((8, 32, 32, 1), 255, dtype=np.uint8)
    alpha[:, :16] = 0
    for index, image in enumerate(np.concatenate([CLEAN, alpha], axis=3)):
        Image.fromarray(image).save(tmp_path / f"{index}.png")
    x = fc.RedGreenTask(tmp_path).sample(6)[0].view(6, 3, 32, 32)
    assert not x[:, :, :16].any() and x[:, :, 16:].any()


def test_stray_hidden_and_copied_files_change_nothing(folder):
    (folder / ".thumbnails").mkdir()
    for name in ("notes.txt", "Thumbs.db", "a.pdf", ".DS_Store", "._0.png", ".thumbnails/0.png"):
        (folder / name).write_bytes(b"no image")
    (folder / "raw.cr2").touch()
    (folder / "0 copy.png").write_bytes((folder / "0.png").read_bytes())
    with pytest.warns(UserWarning) as heard:
        assert assert_same_task(folder).counts == {"train": 6, "test": 2, "ties": 0}
    assert str(heard[0].message).endswith("1 files of other formats, or linked folders: 'raw.cr2'")
    assert "1 of the 9 images are copies" in str(heard[1].message)


@pytest.mark.parametrize("place", ["@eaDir/0.png", "a/@__thumb", "#recycle", "__MACOSX"])
def test_the_thumbnails_of_a_network_drive_are_no_photographs(folder, place):
    (folder / place).mkdir(parents=True)
    Image.fromarray(CLEAN[0]).resize((20, 20)).save(folder / place / "THUMB_M.png")
    assert_same_task(folder)


def test_an_odd_exif_tag_does_not_stop_an_image_from_being_turned(folder):
    # The orientation, and then a resolution that is text where a fraction belongs.
    entries = struct.pack("<HHIIHHI4s", 0x0112, 3, 1, 6, 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    sideways = Image.fromarray(CLEAN[0]).transpose(Image.Transpose.ROTATE_90)
    sideways.save(folder / "0.png", exif=exif)
    assert_same_task(folder)


def test_a_folder_inside_a_hidden_one(tmp_path):
    inside = tmp_path / ".cache" / "images"
    inside.mkdir(parents=True)
    for index, image in enumerate(CLEAN):
        Image.fromarray(image).save(inside / f"{index}.png")
    assert_same_task(inside)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "I;16", "F"])
def test_gray_images_are_left_out_and_counted(folder, mode):
    Image.fromarray(CLEAN[0, :, :, 0]).convert(mode).save(folder / "gray.tif")
    with pytest.warns(UserWarning, match="1 of the 9 images"):
        assert assert_same_task(folder).counts == {"train": 6, "test": 2, "ties": 1}


def test_only_gray_images():
    with pytest.raises(ValueError, match="8 in which the two tie"):
        fc.RedGreenTask(CLEAN[..., [0, 0, 0]])


def test_a_tint_is_a_tie_once_means_are_removed():
    tinted = (CLEAN[..., [0, 0, 0]] / 255 + [0.3, 0, 0]).astype(np.float32)
    assert fc.RedGreenTask(tinted).counts["ties"] == 0
    with pytest.raises(ValueError, match="8 in which the two tie"):
        fc.RedGreenTask(tinted, remove_mean=True)


@pytest.mark.parametrize("kept", [0, 20, 60])
def test_a_damaged_file_is_named(folder, kept):
    (folder / "cut.png").write_bytes((folder / "0.png").read_bytes()[:kept])
    with pytest.raises(ValueError, match=r"cannot read the image .*cut\.png"):
        fc.RedGreenTask(folder)


def test_all_damaged_files_are_named_at_once(folder):
    for name in ("a.png", "b.jpg", "c.gif"):
        (folder / name).write_bytes(b"no image")
    with pytest.raises(ValueError, match=r"(?s)a\.png.*b\.jpg.*c\.gif"):
        fc.RedGreenTask(folder)


@pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")
def test_a_huge_photograph_is_never_held_at_its_full_size(folder, monkeypatch):
    (folder / "0.png").unlink()
    huge = Image.fromarray(CLEAN[0]).resize((4352, 4352), Image.Resampling.NEAREST)
    huge.save(folder / "0.jpg", quality=100, subsampling=0)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10**7)
    new, sizes = Image.core.new, []
    monkeypatch.setattr(Image.core, "new", lambda mode, size: sizes.append(size) or new(mode, size))
    assert_same_task(folder, tolerance=0.02)
    assert max(sizes) == (1088, 1088)


@pytest.mark.parametrize("size", [(7, 9), (45, 33), (70, 101)])
def test_a_file_gives_the_thumbnail_that_its_array_gives(tmp_path, size):
    images = np.random.default_rng(0).integers(256, size=(4, *size, 3), dtype=np.uint8)
    for index, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"{index}.png")
    assert fc.RedGreenTask(tmp_path).sample(3)[0].equal(fc.RedGreenTask(images).sample(3)[0])


def test_a_curve_that_would_repeat_images_is_refused():
    with pytest.raises(ValueError, match="larger than the data, which have 6 rows"):
        fc.learning_curve(fc.Convolutional(steps=1), fc.RedGreenTask(CLEAN), [7], 1, test_size=2)


def test_missing_and_empty_folders(tmp_path):
    with pytest.raises(ValueError, match="photos is no folder"):
        fc.RedGreenTask("photos")
    with pytest.raises(ValueError, match="holds no image files"):
        fc.RedGreenTask(tmp_path)


@pytest.mark.parametrize(
    "images",
    [
        CLEAN.transpose(0, 3, 1, 2),
        CLEAN[::-1],
        CLEAN / 255,
        CLEAN.astype(np.float16),
        CLEAN.astype(np.uint16) * 257,
        CLEAN.astype(np.int64),
        CLEAN.repeat(2, axis=1).repeat(2, axis=2),
        np.concatenate([CLEAN, CLEAN]),
        list(CLEAN),
        [Image.fromarray(image) for image in CLEAN],
        torch.from_numpy(CLEAN),
        torch.from_numpy(CLEAN).bfloat16(),
        (torch.from_numpy(CLEAN).permute(0, 3, 1, 2) / 255).requires_grad_(),
    ],
)
def test_array_variants(images):
    assert_same_task(images)


@pytest.mark.parametrize(
    "shape", [(5, 3, 32, 3), (32, 32, 3), (5, 32, 32), (5, 3072), (5, 32, 32, 4), (0, 32, 32, 3)]
)
def test_unclear_shapes_are_named(shape):
    with pytest.raises(ValueError) as caught:
        fc.RedGreenTask(np.ones(shape))
    assert str(shape) in str(caught.value)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (CLEAN * np.nan, "NaN"),
        (CLEAN > 0, "array of numbers"),
        ([CLEAN[0], CLEAN[1, :16]], r"number 1 has \(16, 32, 3\)"),
        (CLEAN[..., [0, 1, 2, 2]], "If the fourth channel is alpha"),
        (None, "one array of numbers"),
        (CLEAN[:1], "at least two"),
    ],
)
def test_bad_arrays(images, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fc.RedGreenTask(images)
