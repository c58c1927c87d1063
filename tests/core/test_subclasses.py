"""A subclass of a built-in transform is as good as its parent."""

import dataclasses
import pickle

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.core.frozen import arguments
from tests.catalogue import EXAMPLES

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 40, 48, 3), np.uint8)


class Crop(ap.RandomCrop):
    note: str = ""

    def describe(self):
        return self.note


class Flip(ap.HorizontalFlip):
    pass


class Thumbnail(ap.Resize):
    size: int = 16
    note: str = ""


class Pipeline(ap.Compose):
    pass


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_empty_subclass_keeps_what_its_parent_declares(name):
    parent = EXAMPLES[name]
    child = type(f"My{name}", (type(parent),), {})(**arguments(parent))
    assert child.acts_as is type(parent)
    assert child.is_stochastic() == parent.is_stochastic()


def test_it_draws_alike_on_batches_and_saves():
    own = Pipeline([Crop(24, note="mine"), Flip()])
    expected = ap.Compose([ap.RandomCrop(24), ap.HorizontalFlip()])(IMAGES, seed=3)
    copies = ap.from_json(own.to_json()), ap.from_config(own.to_config())[0]
    for aug in (own, *copies, pickle.loads(pickle.dumps(own))):
        assert aug == own
        np.testing.assert_array_equal(aug(IMAGES, seed=3), expected)
    dataset = tf.data.Dataset.from_tensors(IMAGES).map(lambda images: own(images, seed=3))
    np.testing.assert_array_equal(next(iter(dataset)), expected)


def test_it_exports_with_new_fields_and_defaults():
    served = Pipeline([Thumbnail(note="mine"), Flip(p=1)]).to_tf()(IMAGES)
    plain = ap.Compose([ap.Resize(16), ap.HorizontalFlip(p=1)])
    np.testing.assert_array_equal(served, plain.to_tf()(IMAGES))
    with pytest.raises(ValueError, match="size must be at least 1"):
        Thumbnail(0)


def test_a_subclass_of_decode_skips_unreadable_files():
    own = type("Own", (ap.Decode,), {})(errors="skip")
    with pytest.warns(ap.AugpipeWarning, match="skipped"):
        out = own(images=[tf.io.encode_png(IMAGES[0]).numpy(), b"no image"])
    np.testing.assert_array_equal(out["images"][0], IMAGES[0])


def test_it_is_refused_where_its_parent_is():
    with pytest.raises(ValueError, match="Flip moves pixels"):
        ap.Only("image", [Flip()])


class Sometimes:
    def draw(self, rng, view):
        return super().draw(rng, view) if rng.random() < 0.5 else None


@pytest.mark.parametrize("mixed_in", [False, True])
def test_a_draw_of_ones_own_is_random_and_runs_for_each_sample(mixed_in):
    class Own(ap.HorizontalFlip):
        def draw(self, rng, view):
            return super().draw(rng, view) if rng.random() < 0.5 else None

    class Mixed(Sometimes, ap.HorizontalFlip):
        pass

    aug = (Mixed if mixed_in else Own)(p=1)
    flipped = (aug(IMAGES, seed=1) == IMAGES[:, :, ::-1]).all(axis=(1, 2, 3))
    assert 0 < flipped.sum() < len(IMAGES)
    with pytest.raises(ValueError, match="no native TensorFlow form"):
        aug.to_tf()


def test_an_override_is_held_to_its_promises():
    class Wrong(ap.HorizontalFlip):
        def output_size(self, height, width):
            return 8, 8

    with pytest.raises(ValueError, match="its output_size says"):
        Wrong(p=1)(IMAGES)


def test_a_container_with_a_draw_of_its_own_is_run_and_checked():
    class ThenFlip(ap.Compose):
        def draw(self, rng, view):
            return [*super().draw(rng, view), ap.HorizontalFlip(p=1)]

    np.testing.assert_array_equal(ThenFlip([ap.Invert()])(IMAGES), 255 - IMAGES[:, :, ::-1])
    with pytest.raises(ValueError, match="flip_pairs"):
        ThenFlip([ap.Invert()], (ap.Image(), ap.Keypoints()))(IMAGES[0], np.ones((2, 2)))


def test_a_draw_that_would_never_run_is_refused():
    with pytest.raises(TypeError, match="never called"):
        type("Own", (Sometimes, ap.MixUp), {})


@pytest.mark.parametrize("name", ["needs_range", "has_mixer", "output_size", "is_chain"])
def test_a_field_cannot_hide_a_member(name):
    with pytest.raises(TypeError, match=f"field named {name}"):
        type("Own", (ap.Transform,), {"__annotations__": {name: bool}, name: True})


def test_a_field_named_fuse_is_the_users_own():
    @dataclasses.dataclass(frozen=True)
    class Own(ap.Rotate):
        fuse: bool = False

    own, plain = (ap.Compose([kind(20), ap.Resize(30)]) for kind in (Own, ap.Rotate))
    np.testing.assert_array_equal(own(IMAGES, seed=0), plain(IMAGES, seed=0))


def test_another_default_is_read_as_the_parents_also_beside_a_draw():
    class Tilt(ap.Rotate):
        degrees: float = 7
        p = 0.5

        def draw(self, rng, view):
            return super().draw(rng, view)

    assert (Tilt().degrees, Tilt(3).degrees, Tilt(3).p) == ((-7, 7), (-3, 3), 0.5)
    image = np.arange(400, dtype=np.uint8).reshape(20, 20)
    assert np.array_equal(Tilt(p=1)(image, seed=1), ap.Rotate(7, p=1)(image, seed=1))
