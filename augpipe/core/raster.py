"""The executor for one field of pixels: it collects steps and runs them, merged, when asked."""

from collections.abc import Callable
from typing import Any

import numpy as np

from augpipe.core import geometry
from augpipe.core.errors import located
from augpipe.core.fusion import Chain, fuse
from augpipe.core.instances import move_instances
from augpipe.core.levels import Levels, fill_values
from augpipe.core.painting import erase, run_kernel
from augpipe.core.shading import shade
from augpipe.core.spec import Field
from augpipe.core.steps import (
    Displace,
    Erase,
    Frames,
    Function,
    Kernel,
    Pointwise,
    Step,
    SwapDepth,
    Warp,
)
from augpipe.core.targets import Heatmap, Image, InstanceMasks
from augpipe.core.transform import AFTER_NORMALIZE
from augpipe.kernels import resample, stacks
from augpipe.kernels.buffers import Array, paint, read_only, with_channels
from augpipe.kernels.jpeg import Jpeg

_SMOOTH = (Image, Heatmap)
_FLOAT32 = np.dtype(np.float32)


class Raster:
    """Pixels `[H,W,C]`, or a stack `[T,H,W,C]` of frames or instances, and the steps they await.

    Pixels that are writable belong to this raster, and may be changed in place.
    """

    __slots__ = ("checked", "field", "fused", "is_image", "levels", "pending", "pixels")

    def __init__(self, field: Field, pixels: Array | Jpeg, levels: Levels, fused: bool) -> None:
        self.field = field
        self.pixels = pixels
        self.levels = levels
        self.fused = fused
        self.pending: list[Step] = []
        self.is_image = isinstance(field.target, Image)
        self.checked = False
        """Whether the pixels are known to lie in the value range."""

    def lend(self) -> Array:
        """The pixels as they are now, which no later step will write to."""
        self.pixels = pixels = read_only(self.render())
        return pixels

    def writable(self) -> Array:
        """The pixels as they are now, to be changed in place."""
        pixels = self.render()
        self.pixels = pixels = pixels if pixels.flags.writeable else pixels.copy()
        return pixels

    def copy(self) -> "Raster":
        twin = Raster(self.field, self.lend(), self.levels, self.fused)
        twin.checked = self.checked
        return twin

    def fill(self, channels: int) -> Array:
        return fill_values(self.levels.fill, self.levels.dtype, channels)

    def check_range(self) -> None:
        if self.levels.normalized:
            raise ValueError(AFTER_NORMALIZE)
        if not self.checked and not isinstance(self.pixels, Jpeg):
            self.levels.check(self.pixels)
        self.checked = True

    def check_fill(self, step: Erase) -> None:
        if self.is_image and step.fill not in (None, "mean") and not self.levels.normalized:
            self.check_range()

    def render(self, out: Array | None = None) -> Array:
        """Run the pending steps, into `out` if it is given."""
        steps, self.pending = self.pending, []
        if not steps and out is None and type(self.pixels) is np.ndarray:
            return self.pixels
        # Erasing works in place, so the step before it can already write to `out`.
        last = len(steps)
        while last and type(steps[last - 1]) is Erase:
            last -= 1
        start, run, instances = 0, steps[:0], type(self.field.target) is InstanceMasks
        try:
            while start < len(steps):
                end = start + 1
                kind: Any = Warp if isinstance(steps[start], Warp) else Pointwise
                kind = (Warp, Displace) if instances else kind
                if (self.fused or instances) and isinstance(steps[start], kind):
                    while end < len(steps) and isinstance(steps[end], kind):
                        end += 1
                run = steps[start:end]
                self.pixels = self._run(run, out if end == last else None)
                start = end
            pixels = self._array()
        except ValueError as error:
            origin = " or ".join(dict.fromkeys(step.origin for step in run))
            if isinstance(self.pixels, Jpeg):
                origin = "Decode"
            raise located(error, self.field.name, origin) from error
        if out is not None and pixels is not out:
            if not (pixels.flags.writeable and np.may_share_memory(pixels, out)):
                out[...] = pixels
            self.pixels = pixels = out
        return pixels

    def _array(self) -> Array:
        if isinstance(self.pixels, Jpeg):
            self.pixels = self.pixels.decode()
        return self.pixels

    def _run(self, steps: list, out: Array | None) -> Array:
        step = steps[0]
        if type(self.field.target) is InstanceMasks and isinstance(step, (Warp, Displace)):
            return move_instances(self._array(), steps)
        if isinstance(step, Warp):
            return self._warp(steps, out)
        pixels = self._array()
        if isinstance(step, Pointwise):
            return self._shade(pixels, steps, out)
        if isinstance(step, Erase):
            self.check_fill(step)
            return erase(pixels, step, self.levels, self.is_image, self._has_alpha(pixels))
        if isinstance(step, Kernel):
            if step.takes is not None:
                self.check_range()
            alpha = self._has_alpha(pixels)
            return _each(pixels, lambda plane: run_kernel(plane, step, self.levels, alpha))
        if isinstance(step, Function):
            result = _each(pixels, lambda plane: self._call(step, plane))
            self.checked = False
            if result.dtype != pixels.dtype:
                self.levels = self.levels.retyped(result.dtype)
            return result
        if isinstance(step, Displace):
            return self._displace(pixels, step)
        if isinstance(step, SwapDepth):
            return np.ascontiguousarray(pixels.swapaxes(0, step.axis))
        assert isinstance(step, Frames)
        return self._frames(pixels, step.indices)

    def _call(self, step: Function, plane: Array) -> Array:
        """User code sees a picture that came as `[H,W]` in that form."""
        flat = not self.field.tail and plane.shape[2] == 1
        return with_channels(step.fn(plane[..., 0] if flat else plane))

    def _has_alpha(self, pixels: Array) -> bool:
        return pixels.shape[-1] == 4 and getattr(self.field.target, "alpha", False)

    def _shade(self, pixels: Array, steps: list[Pointwise], out: Array | None) -> Array:
        self.check_range()
        alpha = getattr(self.field.target, "alpha", False)
        if pixels.ndim == 3:
            pixels, self.levels = shade(pixels, steps, self.levels, alpha, out)
            return pixels
        tall = None if out is None else out.reshape(-1, *out.shape[2:])
        stacked = pixels.reshape(-1, *pixels.shape[2:])
        stacked, self.levels = shade(stacked, steps, self.levels, alpha, tall)
        return stacked.reshape(*pixels.shape[:-1], -1)

    def _warp(self, warps: list[Warp], out: Array | None) -> Array:
        pixels = self.pixels if self.fused else self._array()
        chains = fuse(pixels.shape[-3:-1], warps)
        for chain in chains:
            into = out if chain is chains[-1] else None
            if isinstance(pixels, Jpeg) or (self.is_image and pixels.ndim == 3):
                pixels = geometry.render(pixels, chain, self.fill(pixels.shape[-1]), False, into)
            else:
                pixels = self._warp_planes(pixels, chain, into)
        assert not isinstance(pixels, Jpeg)
        return pixels

    def _warp_planes(self, pixels: Array, chain: Chain, out: Array | None) -> Array:
        a, b, x, d, e, y, *_ = chain.matrix
        if pixels.ndim == 4 and chain.interpolation is None and (a, b, d, e) == (1, 0, 0, 1):
            left, top, right, bottom = chain.window
            part, fill = pixels[:, top:bottom, left:right], self.fill(pixels.shape[-1])
            border = chain.border or "constant"
            return stacks.windows(part, -int(y) - top, -int(x) - left, chain.size, border, fill)
        plain, fill, nearest = self._plain(pixels)
        if out is None or pixels.dtype == np.float16:
            result = np.empty((*plain.shape[:-3], *chain.size, len(fill)), fill.dtype)
        else:
            result = resample.as_words(out) if nearest else out
        pairs = zip(plain, result, strict=True) if plain.ndim == 4 else [(plain, result)]
        for plane, into in pairs:
            if (moved := geometry.render(plane, chain, fill, nearest, into)) is not into:
                into[...] = moved
        return self._restored(result)

    def _displace(self, pixels: Array, step: Displace) -> Array:
        if step._shortcut is not None:
            return step._shortcut(pixels)
        plain, fill, nearest = self._plain(pixels)
        interpolation = "nearest" if nearest else step.interpolation
        offsets, border = step.offsets, step.border
        return self._restored(
            _each(plain, lambda p: resample.displace(p, offsets, interpolation, border, fill))
        )

    def _plain(self, pixels: Array) -> tuple[Array, Array, bool]:
        """The pixels and the fill in a dtype that OpenCV moves, and whether they are ids."""
        fill = self.fill(pixels.shape[-1])
        if not isinstance(self.field.target, _SMOOTH):
            return resample.as_words(pixels), resample.as_words(fill), True
        if pixels.dtype == np.float16:
            return pixels.astype(_FLOAT32), fill.astype(_FLOAT32), False
        return pixels, fill, False

    def _restored(self, plain: Array) -> Array:
        if isinstance(self.field.target, _SMOOTH):
            return plain.astype(self.levels.dtype, copy=False)
        return plain.view(self.levels.dtype)

    def _frames(self, pixels: Array, indices: Array) -> Array:
        nearest = np.floor(indices + 0.5).astype(np.intp)
        if indices[0] >= 0 and np.array_equal(indices, np.arange(len(indices)) + nearest[0]):
            return pixels[nearest[0] : nearest[-1] + 1]
        if (nearest == indices).all() or not isinstance(self.field.target, _SMOOTH):
            result = pixels[nearest]
        else:
            before = np.floor(indices).astype(np.intp)
            share = (indices - before).astype(np.float32).reshape(-1, 1, 1, 1)
            mixed = pixels[before] * (1 - share) + pixels[np.ceil(indices).astype(np.intp)] * share
            result = (mixed if pixels.dtype.kind == "f" else np.rint(mixed)).astype(pixels.dtype)
        for empty in np.flatnonzero(indices < 0):
            paint(result[empty], self.fill(pixels.shape[-1]))
        return result


def _each(pixels: Array, run: Callable[[Array], Array]) -> Array:
    if pixels.ndim == 3:
        return run(pixels)
    return np.stack([run(plane) for plane in pixels]) if len(pixels) else pixels
