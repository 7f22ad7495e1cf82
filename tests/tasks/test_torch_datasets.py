"""Datasets and Pillow images reach a learner as they would reach a loop."""

import io
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier
from torch import nn, optim
from torch.utils.data import ConcatDataset, Dataset, Subset

import fcvscnn_utils as fc

NAMES = np.repeat(["ant", "bee", "cow"], 20)
X = torch.tensor(np.repeat([0, 10, 20], 20) + np.linspace(0, 1, 60))[:, None].float()
PIXELS = np.random.default_rng(0).integers(2, size=(12, 5, 7, 3), dtype=np.uint8) * 255


class Folder(Dataset):
    """Numbers the classes that it holds."""

    def __init__(self, rows, transform=None):
        self.rows, self.transform = list(rows), transform or nn.Identity()
        self.class_to_idx = {name: k for k, name in enumerate(np.unique(NAMES[self.rows]))}

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        row = self.rows[index]
        return self.transform(X[row]), self.class_to_idx[NAMES[row]]


LACKS_ANTS = Folder(range(21, 60, 2))


@pytest.mark.parametrize(
    "test",
    [LACKS_ANTS, Subset(LACKS_ANTS, range(5, 15)), ConcatDataset([LACKS_ANTS, Folder([1, 41])])],
)
def test_classes_are_matched_by_name(test):
    task = fc.DataTask(Folder(range(0, 60, 2)), test=test)
    assert fc.learning_curve(KNeighborsClassifier(1), task, [30], 1).test_error[0] == 0


def test_a_wrapper_that_may_hide_another_numbering_is_refused():
    class Wrapper(Dataset):
        def __init__(self, inner):
            self.inner = inner

        def __len__(self):
            return len(self.inner)

        def __getitem__(self, index):
            return self.inner[index]

    with pytest.raises(ValueError, match="number their classes differently"):
        fc.DataTask(Wrapper(Folder(range(0, 60, 2))), test=Wrapper(LACKS_ANTS))


def jitter(x):
    return x + torch.rand(1)


def test_a_random_transform_is_drawn_anew_at_each_step_of_training():
    seen = set()

    class Spy(nn.Linear):
        def forward(self, x):
            seen.update(x.flatten().tolist() if self.training else ())
            return super().forward(x)

    task = fc.DataTask(Folder(range(0, 60, 2), jitter), test=Folder(range(1, 60, 2)))
    recipe = fc.Recipe(partial(Spy, 1, 3), optim.Adam, 20)
    first, second = (fc.learning_curve(recipe, task, [5], 1) for _ in range(2))
    assert len(seen) >= 5 * 20 and first.equals(second)


def test_what_would_freeze_a_random_transform_is_refused():
    task = fc.DataTask(Folder(range(0, 60, 2), jitter), test=Folder(range(1, 60, 2)))
    with pytest.raises(ValueError, match="only a Recipe reads it anew"):
        fc.learning_curve(KNeighborsClassifier(1), task, [5])
    with pytest.raises(ValueError, match="scrambling would freeze"):
        fc.learning_curve(fc.Recipe(nn.Identity, optim.Adam), fc.scrambled(task), [5])
    with pytest.raises(ValueError, match="pass test=, a Dataset without"):
        fc.DataTask(Folder(range(60), jitter))


def reopened(image, kind, **options):
    image.save(content := io.BytesIO(), kind, **options)
    return Image.open(content)


def sideways(image):
    exif = Image.Exif()
    exif[274] = 6
    return reopened(image.transpose(Image.Transpose.ROTATE_90), "PNG", exif=exif)


@pytest.mark.parametrize(
    "save",
    [partial(reopened, kind="GIF"), sideways, lambda image: image.convert("CMYK")],
    ids=["palette", "EXIF", "CMYK"],
)
@pytest.mark.parametrize("share", [1, 2], ids=["all", "half"])
def test_pillow_images_are_upright_and_in_true_colors(save, share):
    images = [Image.fromarray(each) for each in PIXELS]
    images[::share] = map(save, images[::share])
    y = np.arange(12) % 2
    expected = fc.DataTask(PIXELS, y).sample(8)
    torch.testing.assert_close(fc.DataTask(images, y).sample(8), expected)
    torch.testing.assert_close(fc.DataTask(list(zip(images, y, strict=True))).sample(8), expected)
    assert fc.RedGreenTask(images).sample(3)[0].equal(fc.RedGreenTask(PIXELS).sample(3)[0])
