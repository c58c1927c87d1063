"""The benchmark recipes that native TensorFlow ops and Keras layers can express."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from keras import layers

from augpipe import IMAGENET_MEAN, IMAGENET_STD
from benchmarks.forms import Form, mapped

_SCALE = tf.constant([1 / (255 * std) for std in IMAGENET_STD])
_OFFSET = tf.constant([mean / std for mean, std in zip(IMAGENET_MEAN, IMAGENET_STD, strict=True)])


def normalize(images: tf.Tensor) -> tf.Tensor:
    return tf.cast(images, tf.float32) * _SCALE - _OFFSET


def _window(shape: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    start, size, _ = tf.image.sample_distorted_bounding_box(
        shape,
        tf.zeros([0, 0, 4]),
        min_object_covered=0,
        aspect_ratio_range=(3 / 4, 4 / 3),
        area_range=(0.08, 1),
        max_attempts=10,
        use_image_if_no_bounding_boxes=True,
    )
    return start, size


def crop(image: tf.Tensor) -> tf.Tensor:
    window = tf.ensure_shape(tf.slice(image, *_window(tf.shape(image))), [None, None, 3])
    return tf.image.resize(window, (224, 224))


def decode_and_crop(data: tf.Tensor) -> tf.Tensor:
    start, size = _window(tf.io.extract_jpeg_shape(data))
    window = tf.io.decode_and_crop_jpeg(data, tf.concat([start[:2], size[:2]], 0), channels=3)
    return tf.image.resize(window, (224, 224))


def jitter(image: tf.Tensor, strength: float = 0.4, hue: float = 0.1) -> tf.Tensor:
    image = tf.image.random_brightness(image, 127 * strength)
    image = tf.image.random_contrast(image, 1 - strength, 1 + strength)
    image = tf.image.random_saturation(image, 1 - strength, 1 + strength)
    return tf.clip_by_value(tf.image.random_hue(image, hue), 0, 255)


def _sometimes(p: float, change: Callable[[tf.Tensor], tf.Tensor], image: tf.Tensor) -> tf.Tensor:
    return tf.cond(tf.random.uniform([]) < p, lambda: change(image), lambda: image)


def _blur(image: tf.Tensor) -> tf.Tensor:
    weights = tf.nn.softmax(-0.5 * (tf.range(-4.0, 5.0) / tf.random.uniform([], 0.1, 2)) ** 2)
    image = image[None]
    for shape in ([9, 1, 1, 1], [1, 9, 1, 1]):
        kernel = tf.tile(tf.reshape(weights, shape), [1, 1, 3, 1])
        image = tf.nn.depthwise_conv2d(image, kernel, [1, 1, 1, 1], "SAME")
    return image[0]


def _simclr_view(image: tf.Tensor) -> tf.Tensor:
    image = tf.image.random_flip_left_right(crop(image))
    image = _sometimes(0.8, lambda x: jitter(x, 0.8, 0.2), image)
    image = _sometimes(0.2, lambda x: tf.tile(tf.image.rgb_to_grayscale(x), [1, 1, 3]), image)
    return normalize(_sometimes(0.5, _blur, image))


def _pad_and_crop(image: tf.Tensor) -> tf.Tensor:
    return tf.image.random_crop(tf.image.pad_to_bounding_box(image, 4, 4, 40, 40), (32, 32, 3))


def _gathered_crops(images: tf.Tensor) -> tf.Tensor:
    images = tf.image.pad_to_bounding_box(images, 4, 4, 40, 40)
    for axis in (1, 2):
        starts = tf.random.uniform([tf.shape(images)[0], 1], 0, 9, tf.int32)
        images = tf.gather(images, starts + tf.range(32), axis=axis, batch_dims=1)
    return images


def _flip_and_cutout(images: tf.Tensor) -> tf.Tensor:
    images = tf.image.random_flip_left_right(images)
    starts = tf.random.uniform([2, tf.shape(images)[0], 1], -4, 28, tf.int32)
    inside = (tf.range(32) >= starts) & (tf.range(32) < starts + 8)
    region = inside[0][:, :, None, None] & inside[1][:, None, :, None]
    return normalize(tf.where(region, tf.zeros([], images.dtype), images))


def _central(data: tf.Tensor) -> tf.Tensor:
    size = tf.io.extract_jpeg_shape(data)[:2]
    side = tf.reduce_min(size) * 224 // 256
    window = tf.concat([(size - side) // 2, [side, side]], 0)
    return normalize(tf.image.resize(tf.io.decode_and_crop_jpeg(data, window, 3), (224, 224)))


def central_at_an_eighth(data: tf.Tensor) -> tf.Tensor:
    """Right only for photos of this size, so not an ordinary form."""
    image = tf.image.resize(tf.io.decode_jpeg(data, 3, ratio=8), (256, 341))
    return normalize(tf.image.resize_with_crop_or_pad(image, 224, 224))


def _classify(first: Callable[[tf.Tensor], tf.Tensor]) -> dict[str, Form]:
    def each(source: tf.Tensor) -> tf.Tensor:
        return jitter(tf.image.random_flip_left_right(first(source)))

    color = layers.RandomColorJitter((0, 255), 0.2, 0.4, (0.3, 0.7), 0.1)
    return {
        "tf.image, per element": mapped(lambda source: normalize(each(source))),
        "tf.image, normalized by batch": mapped(each, normalize),
        "Keras, by batch": mapped(first, _keras(layers.RandomFlip("horizontal"), color)),
    }


def _keras(*steps: Any) -> Callable[[tf.Tensor], tf.Tensor]:
    def run(images: tf.Tensor) -> tf.Tensor:
        for step in steps:
            images = step(images)
        return normalize(images)

    return run


def forms(recipe: str) -> dict[str, Form]:
    """Keras has no RandomResizedCrop and no gamma, so `tf.image` does those for it."""
    flip = layers.RandomFlip("horizontal")
    if recipe in ("jpeg", "classify"):
        return _classify(decode_and_crop if recipe == "jpeg" else crop)
    if recipe == "geometric":
        warps = _keras(
            layers.RandomRotation(20 / 360, fill_mode="constant"),
            layers.RandomZoom(0.2, fill_mode="constant"),
            layers.RandomPerspective(scale=0.1),
            lambda images: tf.map_fn(crop, images),
            flip,
            layers.RandomBrightness(0.1),
            layers.RandomContrast(0.2),
            lambda images: tf.image.adjust_gamma(
                images / 255, tf.random.uniform([], 0.8, 1.2), 255
            ),
        )
        return {"Keras, by batch": mapped(None, warps)}
    if recipe == "small":
        shift = layers.RandomTranslation(4 / 32, 4 / 32, "constant", "nearest")
        return {
            "tf.image, cropped per element": mapped(_pad_and_crop, _flip_and_cutout),
            "tf.image, by batch": mapped(None, lambda x: _flip_and_cutout(_gathered_crops(x))),
            "Keras, by batch": mapped(
                None, _keras(shift, flip, layers.RandomErasing(1, (0.06, 0.06)))
            ),
        }
    if recipe == "randaugment":
        policy = _keras(flip, layers.RandAugment(factor=0.3), layers.RandomErasing(0.25))
        return {"Keras, by batch": mapped(crop, policy)}
    if recipe == "simclr":
        return {"tf.image, per element": mapped(lambda x: (_simclr_view(x), _simclr_view(x)))}
    if recipe == "large":
        return {"tf.image, per element": mapped(_central)}
    return {}
