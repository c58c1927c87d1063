"""Adding, shuffling, dropping and selecting channels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.errors import Refusal, located
from augpipe.core.levels import Levels
from augpipe.core.params import Param, Rng, WholeSpan
from augpipe.core.spec import Field, Spec
from augpipe.core.steps import ColorMatrix, Function, Kernel
from augpipe.core.view import View
from augpipe.engine.transform import Photometric, Transform
from augpipe.targets.pixels.image import Image
from augpipe.transforms.containers import Compose, Transforms, read_transforms
from augpipe.transforms.kernels.channels import blank, gray_to_rgb


class ToRGB(Transform):
    """Convert a grayscale image to three equal channels. RGB and RGBA are unchanged.

    Args:
        p: Probability of applying the transform.

    Example: `ToRGB()`
    """

    geometric = False
    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Function(gray_to_rgb)

    def output_spec(self, spec: Spec) -> Spec:
        def widen(field: Field) -> Field:
            if field.colors not in (1, 3, None):
                raise Refusal(
                    f"ToRGB on {field.name}: it needs gray, RGB or RGBA, got {field.channels} "
                    "channels. Choose three with a Lambda."
                )
            return replace(field, tail=(3,)) if field.channels == 1 else field

        return spec.with_images(widen)


class ChannelShuffle(Photometric):
    """Put the channels in a random order, which may be the original one.

    Args:
        p: Probability of applying the transform.

    Example: `ChannelShuffle()`
    """

    needs_white = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return ColorMatrix(rng.permutation(np.eye(view.channels)))


class ChannelDropout(Photometric):
    """Set randomly chosen channels to a constant.

    Args:
        count: Number of channels. At least one must be left. A range to draw from, or a fixed
            number.
        fill: The constant, as a fraction of the value range.
        p: Probability of applying the transform.

    Example: `ChannelDropout()`
    """

    count: WholeSpan = params.span(default=1, low=0, whole=True)
    fill: float = params.number(default=0, low=0, high=1, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        dropped = rng.permutation(view.channels) < params.between(rng, *self.count)
        takes = (np.uint8, np.uint16, np.float32)
        return Kernel(blank, takes, dropped=dropped.tolist(), fill=self.fill)

    def output_spec(self, spec: Spec) -> Spec:
        for field in spec.images:
            if field.colors and field.colors <= self.count[1]:
                raise Refusal(
                    f"ChannelDropout on {field.name}: dropping {self.count[1]} of {field.colors} "
                    "channel(s) would leave nothing. Lower count, or leave this transform out."
                )
        return spec


def _read_channels(value: object) -> tuple[int, ...]:
    given = value if params.is_sequence(value) else (value,)
    channels = tuple(params.read_number(each, 0, whole=True) for each in given)
    if not channels or len(set(channels)) < len(channels):
        raise ValueError(f"must name at least one channel, and each only once. Got {value!r}.")
    return channels


class OnChannels(Photometric):
    """Apply transforms to some of the channels, and leave the others unchanged.

    The transforms get those channels as an image with a black fill, without the other targets. So
    an erased region does not hide a bounding box.

    Args:
        transforms: A list of transforms that change neither the geometry, the dtype nor the number
            of channels.
        channels: A channel index from 0, or a list of them. Alpha is not counted.
        p: Probability of applying the transform.

    Example: `OnChannels([Invert(), GaussianBlur(sigma=1)], channels=[0, 2])`
    """

    transforms: Transforms = params.custom(read_transforms)
    channels: Param[int | Sequence[int], tuple[int, ...]] = params.custom(_read_channels)

    def draw(self, rng: Rng, view: View) -> Drawn:
        takes = (np.uint8, np.uint16, np.float32)
        return Kernel(self._on_channels, takes=takes, seed=params.new_seed(rng))

    def _on_channels(self, pixels: Array, seed: int) -> Array:
        self._check_count(pixels.shape[2])
        result = pixels.copy()
        chosen = self._inner(pixels.take(self.channels, axis=2), seed=seed)
        for place, channel in enumerate(self.channels):
            result[..., channel] = chosen[..., place]
        return result

    def _check_count(self, count: int | None) -> None:
        if count and max(self.channels) >= count:
            raise ValueError(
                f"there is no channel {max(self.channels)} among {count}. "
                "They count from 0, and alpha is not one of them."
            )

    @cached_property
    def _inner(self) -> Compose:
        return Compose(self.transforms, Image(channels=len(self.channels), alpha=False))

    def sub_transforms(self) -> Sequence[Transform]:
        return self.transforms

    def output_spec(self, spec: Spec) -> Spec:
        for field in spec.images:
            try:
                self._check_count(field.colors)
            except ValueError as error:
                raise located(error, field.name, "OnChannels") from None
            tail, levels = (len(self.channels),), Levels.full(field.dtype)
            part = Field(field.name, self._inner.targets, field.dtype, tail, levels)
            after = self._inner.infer_spec(Spec((part,), spec.size))
            if after.moved_by or after.fields != (part,):
                raise Refusal(
                    f"OnChannels on {field.name}: {after.moved_by or 'a transform in it'} changes "
                    "the geometry, the dtype or the channels. Move it outside OnChannels."
                )
        return spec
