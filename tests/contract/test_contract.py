"""Every registered transform, through every promise."""

import dataclasses
import pickle

import cv2
import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.engine import structure
from augpipe.engine.transform import Forking, Mixing
from tests.cases import HEIGHT, PHOTO, WIDTH, assert_same, case
from tests.catalogue import EXAMPLES
from tests.images import as_dtype, difference, noise, read_photo

every_transform = pytest.mark.parametrize("transform", EXAMPLES.values(), ids=EXAMPLES)


def every(wanted):
    chosen = {name: each for name, each in EXAMPLES.items() if wanted(each)}
    return pytest.mark.parametrize("transform", chosen.values(), ids=chosen)


def mapped(aug, sample, seed):
    return tf.data.Dataset.from_tensors(sample).map(lambda sample: aug(sample, seed=seed))


def assert_fits(result, specs):
    for value, spec in zip(tf.nest.flatten(result), tf.nest.flatten(specs), strict=True):
        assert spec.shape.rank == value.ndim
        assert spec.shape.is_compatible_with(value.shape)
        assert spec.dtype == value.dtype


@every_transform
@pytest.mark.parametrize("batch", [False, True], ids=["single", "batch"])
def test_arrays_tensors_and_map_agree_with_the_predicted_spec(transform, batch):
    aug, sample = case(transform, batch=batch)
    dataset = mapped(aug, sample, 7)
    expected = aug(sample, seed=7)
    assert_same(next(iter(dataset)), expected)
    assert_same(aug(tf.nest.map_structure(tf.constant, sample), seed=7), expected)
    for seed in range(4):
        assert_fits(aug(sample, seed=seed), dataset.element_spec)


@every_transform
def test_unknown_sizes_give_the_same_result(transform):
    aug, sample = case(transform)

    def vague(value):
        shape = [None] * (value.ndim - 1) + [
            side if side < 5 else None for side in value.shape[-1:]
        ]
        return tf.TensorSpec(shape[: value.ndim], value.dtype)

    function = tf.function(lambda sample: aug(sample, seed=3), autograph=False)
    assert_same(
        function.get_concrete_function(tf.nest.map_structure(vague, sample))(sample),
        aug(sample, seed=3),
    )


@every_transform
def test_inputs_are_neither_written_to_nor_shared(transform):
    aug, frozen = case(transform)
    sample = {key: value.copy() for key, value in frozen.items()}
    for seed in range(3):
        result = aug(sample, seed=seed)
        declared = [result[key] for key, target in aug.targets.items() if target != ap.Keep()]
        for output in tf.nest.flatten(declared):
            assert output.flags.writeable
            assert not any(np.shares_memory(output, value) for value in sample.values())
    assert_same(sample, frozen)


@every_transform
def test_it_does_something_and_is_random_only_if_it_says_so(transform):
    aug, sample = case(transform, PHOTO // 2 + 40)
    results = [tf.nest.flatten(aug(sample, seed=seed)) for seed in range(12)]

    def same(first, second):
        return len(first) == len(second) and all(
            a.dtype == b.dtype and np.array_equal(a, b) for a, b in zip(first, second, strict=True)
        )

    if not isinstance(transform, ap.Decode | ap.ToDtype) and type(transform).__name__ != "ToRGB":
        assert not all(same(result, tf.nest.flatten(sample)) for result in results)
    # A transform that wrongly claims to be fixed would be run with an unseeded generator.
    forced = dataclasses.replace(aug, transforms=[ap.OneOf([ap.Compose([])] * 2), transform])
    if not transform.is_stochastic():
        assert all(same(tf.nest.flatten(forced(sample, seed=s)), results[0]) for s in range(6))


@every(lambda transform: not isinstance(transform, Forking))
def test_p_0_changes_nothing(transform):
    aug, sample = case(dataclasses.replace(transform, p=0))
    result = aug(sample, seed=0)
    result.pop("label", None), sample.pop("label", None)
    assert_same(result, sample)


def test_a_function_has_no_json():
    with pytest.raises(ValueError, match="Lambda: fn is a function"):
        EXAMPLES["Lambda"].to_json()


@every(lambda transform: not isinstance(transform, ap.Lambda))
def test_json_pickle_and_repr_rebuild_it(transform):
    aug, sample = case(transform)
    copies = ap.from_json(aug.to_json()), pickle.loads(pickle.dumps(aug)), eval(repr(aug), vars(ap))
    for copy in copies:
        assert copy == aug
        assert hash(copy) == hash(aug)
        assert_same(copy(sample, seed=5), aug(sample, seed=5))


@every_transform
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_each_dtype_and_channel_count(transform, dtype):
    for channels in (1, 2, 3, 4, 7, *[None] * (not isinstance(transform, Mixing))):
        planes = np.dstack([PHOTO, noise(HEIGHT, WIDTH, 4)])
        image = as_dtype(planes[..., 0] if channels is None else planes[..., :channels], dtype)
        aug, sample = case(transform, image)
        try:
            result = aug(sample, seed=1)
        except ValueError as error:
            assert channels not in (3, 4)
            assert any(type(each).__name__ in str(error) for each in transform.walk_tree())
            assert "RGB" in str(error) or "channel" in str(error)
            continue
        plan = aug.bound_pipeline.planner_for(slots_of(aug, sample)).plan_for(list(sample.values()))
        for output, spec in zip(tf.nest.flatten(result["image"]), plan.after, strict=True):
            field = spec.fields[0]
            assert output.dtype == field.dtype
            assert tf.TensorShape(spec.shape(field)).is_compatible_with(output.shape)
            assert np.isfinite(output).all()
        recolors = transform.needs_range and not transform.geometric
        if channels == 4 and recolors and result["image"].dtype == dtype == "uint8":
            np.testing.assert_array_equal(result["image"][..., 3], sample["image"][..., 3])


def slots_of(aug, sample):
    return structure.slots_of(structure.bind(sample, aug.targets, False))[0]


@every(lambda transform: not isinstance(transform, ap.Window))
def test_one_pipeline_serves_every_dtype(transform):
    """Strengths, but for a window's, are shares of the value range. So each image is alike."""
    results = []
    for dtype in ("uint8", "uint16", "float32"):
        aug, sample = case(transform, as_dtype(PHOTO, dtype))
        image = tf.nest.flatten(aug(sample, seed=2)["image"])[0]
        results.append(image / (np.iinfo(image.dtype).max if image.dtype.kind == "u" else 1))
    assert difference(results[1], results[2]).mean() < 0.01
    # Noise is drawn with other bits for uint8, so only its strength can be compared.
    assert abs(results[0].mean() - results[2].mean()) < 0.02
    assert abs(results[0].std() - results[2].std()) < 0.02


@every_transform
def test_tiny_images_work_or_are_refused_by_name(transform):
    for size in ((1, 1), (2, 9), (5, 3)):
        aug, sample = case(transform, noise(*size, 3))
        try:
            result = aug(sample, seed=0)
        except ValueError as error:
            assert any(type(each).__name__ in str(error) for each in transform.walk_tree())
        else:
            assert all(image.size for image in tf.nest.flatten(result["image"]))


@every_transform
def test_opencvs_thread_count_does_not_change_the_bits(transform):
    large, threads = read_photo(size=(301, 403)), cv2.getNumThreads()
    for dtype in ("uint8", "float32"):
        (aug, sample), results = case(transform, as_dtype(large, dtype)), []
        for count in (1, 4):
            cv2.setNumThreads(count)
            results.append(aug(sample, seed=1))
        cv2.setNumThreads(threads)
        assert_same(*results)


def test_every_registered_transform_is_public():
    assert all(getattr(ap, name) is type(transform) for name, transform in EXAMPLES.items())
    assert set(EXAMPLES) <= set(ap.__all__) <= set(vars(ap))
