"""One sample's pixels. They collect steps, which are merged and run when pixels are needed."""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np

from augpipe.codecs.jpeg import Jpeg
from augpipe.codecs.source import Source, whole
from augpipe.core.buffers import Array, read_only, with_channels
from augpipe.core.errors import AFTER_NORMALIZE, UNPLANNED, located
from augpipe.core.levels import Levels, fill_values
from augpipe.core.limits import check_growth
from augpipe.core.steps import (
    ColorMatrix,
    Displace,
    Erase,
    Function,
    Kernel,
    Measured,
    Pointwise,
    Step,
    Warp,
)
from augpipe.core.volume_steps import Windowing
from augpipe.render import records, sampling
from augpipe.render.fusion import NONE, WarpChain, chains
from augpipe.render.instances import move_instances
from augpipe.render.opencv import resample, stacks, warping
from augpipe.render.opencv.erasing import erase
from augpipe.render.opencv.filtering import run_kernel
from augpipe.render.opencv.recoloring import measure, recolor
from augpipe.render.opencv.windowing import windowed
from augpipe.render.overlay import Superimpose
from augpipe.render.program import Program, Ready, suits, suits_floats, within_reach
from augpipe.render.reading import jpeg_reduction, read_for
from augpipe.render.stretches import conversion_start, in_place, shrinks_first
from augpipe.render.style import Style
from augpipe.render.volume import moves
from augpipe.render.volume.filtering import filter_stack

_FLOAT32 = np.dtype(np.float32)


class Raster:
    """Pixels `[H,W,C]`, or a stack `[T,H,W,C]` of frames or instances, and their pending steps.

    Each run of steps that the fused kernel supports is one program, and OpenCV runs the others.
    Writable pixels belong to this raster, and may be changed in place.
    """

    __slots__ = ("checked", "levels", "pending", "pixels", "style")

    def __init__(self, style: Style, pixels: Array | Source, levels: Levels) -> None:
        self.style = style
        self.pixels = pixels
        self.levels = levels
        self.pending: list[Step] = []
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
        unread = isinstance(self.pixels, Source) and not isinstance(self.pixels, Jpeg)
        if unread and all(step.origin == "Decode" for step in self.pending):
            twin = Raster(self.style, self.pixels, self.levels)
            twin.pending = list(self.pending)
            return twin
        # Converting uint8 twice takes less time than keeping the floats in memory.
        start = conversion_start(self.pending, self.levels)
        self.pending, rest = self.pending[:start], self.pending[start:]
        twin = Raster(self.style, self.lend(), self.levels)
        twin.checked, twin.pending, self.pending = self.checked, list(rest), rest
        return twin

    def overlay(self, step: Superimpose) -> None:
        """Mix another image in. If a conversion to floats is pending, mix as it is written out."""
        waits = conversion_start(self.pending, self.levels) < len(self.pending)
        self.pending.append(step)
        if not waits:
            self.render()

    def peek(self) -> "Raster":
        """A rendered copy. The steps stay pending here, so they still merge with later ones."""
        pixels = read_only(self.pixels) if isinstance(self.pixels, np.ndarray) else self.pixels
        twin = Raster(self.style, pixels, self.levels)
        twin.pending = list(self.pending)
        twin.render()
        return twin

    @property
    def colors(self) -> int:
        """The channels after the pending steps, not counting alpha."""
        count = self.pixels.shape[-1]
        count = 3 if count == 4 and self.style.alpha else count
        for step in self.pending:
            if isinstance(step, ColorMatrix) and len(step.matrix) != len(step.matrix[0]):
                count = len(step.matrix)
        return count

    def measured(self, step: Measured) -> Pointwise:
        """The step that `step` gives for the pixels as they are now."""
        pixels = self.render()
        self.check_range()
        tall = pixels.reshape(-1, *pixels.shape[-2:])[..., : self.colors]
        found = measure(step, np.ascontiguousarray(tall), self.levels)
        found.origin = step.origin
        return found

    def fill(self, channels: int) -> Array:
        return fill_values(self.levels.fill, self.levels.dtype, channels)

    def check_range(self) -> None:
        if self.levels.normalized:
            raise ValueError(AFTER_NORMALIZE)
        if isinstance(self.pixels, Source):
            return  # What is recolored is checked once it has been read.
        if not self.checked:
            self.levels.check(self.pixels)
        self.checked = True

    def render(self, out: Array | None = None) -> Array:
        """Run the pending steps, into `out` if it is given.

        With `style.reformed`, `out` may be a view of planes, or of 16-bit floats.
        """
        steps, self.pending = self.pending, []
        start = end = 0
        plain = not self.style.reformed
        stack = len(self.pixels.shape) > 3 and not self.style.instances
        try:
            if isinstance(self.pixels, Source) and not isinstance(self.pixels, Jpeg):
                self.pixels, steps = read_for(self.pixels, steps, self.style)
            while start < len(steps):
                end = start + 1
                done = stack and self._run_stacked(steps, start, out if plain else None)
                if done := done or self._run_fused(steps, start, out):
                    start = done
                    continue
                end = self._end_of_group(steps, start)
                last = plain and in_place(steps[end:])
                self.pixels = self._run(steps[start:end], out if last else None)
                start = end
            pixels = self.pixels if type(self.pixels) is np.ndarray else self._array()
        except ValueError as error:
            origin = " or ".join(dict.fromkeys(step.origin for step in steps[start:end]))
            if isinstance(self.pixels, Source):
                origin = "Decode"
            raise located(error, self.style.name, origin) from error
        if out is not None and pixels is not out:
            if pixels.shape != out.shape or (plain and pixels.dtype != out.dtype):
                raise located(_unplanned(pixels, out), self.style.name)
            if not (pixels.flags.writeable and np.may_share_memory(pixels, out)):
                out[...] = pixels
            self.pixels = pixels = out
        return pixels

    def _run_stacked(self, steps: list[Step], start: int, out: Array | None) -> int:
        """Run the steps from `start` that act across frames or slices. Returns their end, or 0."""
        result = moves.render(self._array(), steps, start, self.style, self.levels, out)
        if result is None:
            return 0
        self.pixels, self.levels, end = result
        return end

    def ready(self) -> Ready | None:
        """The pending steps as one call for any image like this, if the kernel knows them all."""
        program, end, shape = self._program(self.pending, 0)
        return Ready(program, shape) if program and end == len(self.pending) else None

    def _program(self, steps: list[Step], start: int) -> tuple[Program | None, int, Any]:
        """The steps from `start` that the fused kernel supports, their end, and the shape after."""
        style, end = self.style, start
        *frames, height, width, channels = self.pixels.shape
        given = style, self.levels.dtype, channels
        usable = (suits(*given) or suits_floats(*given)) and within_reach(height, width)
        if style.instances or not usable:
            return None, end, None
        program, sizes, warps = Program(style, self.levels, channels), [(height, width)], 0
        program.checked = self.checked
        # A clip's frames are warped one by one, but measured together.
        kinds = (Warp if isinstance(steps[start], Warp) else Pointwise) if frames else Step
        for step in steps[start:]:
            if not (isinstance(step, kinds) and program.add(step)):
                merging = warps and isinstance(step, Warp)
                if merging and not shrinks_first(steps[end - warps : end + 1]):
                    end -= warps  # OpenCV has to do this warp, and so all that may merge with it.
                    del program.parts[-warps:], sizes[-warps:]
                break
            end += 1
            if isinstance(step, Warp):
                sizes.append(step.size)
                warps += 1
            else:
                warps = 0
        if program.floats and all(type(step) is Erase for step in steps[start:end]):
            # A uint8 image that is erased after `Normalize` is not worth compiling the float kernel
            # for.
            end = start
        return program if end > start else None, end, (*frames, *sizes[-1], channels)

    def _run_fused(self, steps: list[Step], start: int, out: Array | None) -> int:
        """Run as many steps from `start` as the fused kernel can. Returns their end, or 0."""
        program, end, shape = self._program(steps, start)
        if program is None:
            return 0
        pixels = self.pixels if isinstance(self.pixels, (np.ndarray, Jpeg)) else self._array()
        dtype = program.levels.dtype
        if (
            out is None
            or (end < len(steps) and (self.style.reformed or not in_place(steps[end:])))
            or out.shape != shape
            or not (out.dtype == dtype or self.style.reformed)
        ):
            check_growth(shape, pixels.shape)
            out = np.empty(shape, dtype)
        if isinstance(pixels, Jpeg):
            pixels = self._decode_for(pixels, steps[start:end], program)
        if len(shape) == 3:
            program.run(pixels[None], out[None])
        elif isinstance(steps[start], Warp):
            program.run(pixels, out)
        else:
            program.run(*(each.reshape(1, -1, *each.shape[2:]) for each in (pixels, out)))
        self.pixels, self.levels = out, program.levels
        return end

    def _decode_for(self, jpeg: Jpeg, steps: list, program: Program) -> Array:
        """Decode only at the resolution that the first resample needs, and tell the program."""
        warps = list(takewhile(lambda step: isinstance(step, Warp), steps))
        if not warps:
            return jpeg.decode()
        reduction = jpeg_reduction(warps, jpeg.shape[:2])
        program.write(records.FILE, 0, *jpeg.shape[:2], reduction)
        program.parts.insert(0, program.parts.pop())
        return jpeg.decode(reduction)

    def _end_of_group(self, steps: list[Step], start: int) -> int:
        """Where the steps end that OpenCV runs together with the one at `start`."""
        kind: Any = Warp if isinstance(steps[start], Warp) else Pointwise
        kind, end = (Warp, Displace) if self.style.instances else kind, start + 1
        if (self.style.fused or self.style.instances) and isinstance(steps[start], kind):
            while end < len(steps) and isinstance(steps[end], kind):
                end += 1
        return end

    def _array(self) -> Array:
        if isinstance(self.pixels, Source):
            sides = self.pixels.shape[:-1]
            self.pixels = self.pixels.read(whole(sides), sides)
        return self.pixels

    def _run(self, steps: list, out: Array | None) -> Array:
        step = steps[0]
        if self.style.instances and isinstance(step, (Warp, Displace)):
            return move_instances(self._array(), steps, self.style)
        if isinstance(step, Warp):
            return self._warp(steps, out)
        pixels = self._array()
        if isinstance(step, Pointwise):
            return self._recolor(pixels, steps, out)
        if isinstance(step, Erase):
            if self.style.colors and step.fill not in (None, "mean") and not self.levels.normalized:
                self.levels.require_known()
                self.check_range()
            return erase(pixels, step, self.levels, self.style, self._has_alpha(pixels))
        if isinstance(step, Superimpose):
            return step.onto(pixels)
        if isinstance(step, Windowing):
            pixels, self.levels = windowed(pixels, step, self.levels, self._has_alpha(pixels), out)
            self.checked = True
            return pixels
        if isinstance(step, Kernel):
            if step.takes:
                self.levels.require_known()
                self.check_range()
            alpha = self._has_alpha(pixels)
            if pixels.ndim == 4:
                return filter_stack(pixels, step, self.levels, alpha, self.style, out)
            return run_kernel(pixels, step, self.levels, alpha, self.style.fused)
        if isinstance(step, Function):
            result = _each(pixels, lambda plane: self._call(step, plane))
            self.checked = False
            if result.dtype != pixels.dtype:
                self.levels = self.levels.retyped(result.dtype)
            return result
        assert isinstance(step, Displace)
        return self._displace(pixels, step)

    def _call(self, step: Function, plane: Array) -> Array:
        """Call user code. It sees an image that came as `[H,W]` in that shape."""
        flat = self.style.flat and plane.shape[2] == 1
        return with_channels(step.fn(plane[..., 0] if flat else plane))

    def _has_alpha(self, pixels: Array) -> bool:
        return pixels.shape[-1] == 4 and self.style.alpha

    def _recolor(self, pixels: Array, steps: list[Pointwise], out: Array | None) -> Array:
        self.check_range()
        alpha = self.style.alpha
        if pixels.ndim == 3:
            pixels, self.levels = recolor(pixels, steps, self.levels, alpha, out)
            return pixels
        tall = None if out is None else out.reshape(-1, *out.shape[2:])
        stacked = pixels.reshape(-1, *pixels.shape[2:])
        stacked, self.levels = recolor(stacked, steps, self.levels, alpha, tall)
        return stacked.reshape(*pixels.shape[:-1], -1)

    def _warp(self, warps: list[Warp], out: Array | None) -> Array:
        lazy = self.pixels if self.style.fused else None
        pixels = lazy if isinstance(lazy, Jpeg) else self._array()
        resamples = chains(pixels.shape[-3:-1], warps)
        for chain in resamples:
            source, into = pixels, out if chain is resamples[-1] else None
            if into is None:
                check_growth((*pixels.shape[:-3], *chain.size, pixels.shape[-1]), pixels.shape)
            if isinstance(pixels, Jpeg) or (self.style.colors and pixels.ndim == 3):
                fill = self.fill(pixels.shape[-1])
                pixels = warping.render(pixels, chain, fill, False, into, self.style.fused)
            else:
                pixels = self._warp_planes(pixels, chain, into)
            if self.style.colors and chain.interpolation in (resample.CUBIC, resample.LANCZOS):
                pixels = self.levels.contain(pixels, None if isinstance(source, Jpeg) else source)
        assert not isinstance(pixels, Jpeg)
        return pixels

    def _warp_planes(self, pixels: Array, chain: WarpChain, out: Array | None) -> Array:
        a, b, x, d, e, y, *_ = chain.matrix
        if pixels.ndim == 4 and chain.interpolation == NONE and (a, b, d, e) == (1, 0, 0, 1):
            left, top, right, bottom = sampling.pixels_of(chain.window)
            part, fill = pixels[:, top:bottom, left:right], self.fill(pixels.shape[-1])
            border = list(resample.BORDERS)[max(chain.border, 0)]
            return stacks.windows(part, -int(y) - top, -int(x) - left, chain.size, border, fill)
        plain, fill, nearest = self._plain(pixels)
        if out is None or pixels.dtype == np.float16:
            result = np.empty((*plain.shape[:-3], *chain.size, len(fill)), fill.dtype)
        else:
            result = resample.as_words(out) if nearest else out
        pairs = zip(plain, result, strict=True) if plain.ndim == 4 else [(plain, result)]
        for plane, into in pairs:
            if (moved := warping.render(plane, chain, fill, nearest, into)) is not into:
                into[...] = moved
        return self._restored(result)

    def _displace(self, pixels: Array, step: Displace) -> Array:
        if step.shortcut is not None:
            return step.shortcut(pixels)
        plain, fill, nearest = self._plain(pixels)
        interpolation = "nearest" if nearest else step.interpolation
        offsets, border = step.offsets, step.border
        result = self._restored(
            _each(plain, lambda p: resample.displace(p, offsets, interpolation, border, fill))
        )
        overshoots = self.style.colors and interpolation in ("cubic", "lanczos")
        return self.levels.contain(result, pixels) if overshoots else result

    def _plain(self, pixels: Array) -> tuple[Array, Array, bool]:
        """The pixels and the fill in a dtype that OpenCV moves, and whether they are ids."""
        fill = self.fill(pixels.shape[-1])
        if not self.style.smooth:
            return resample.as_words(pixels), resample.as_words(fill), True
        if pixels.dtype == np.float16:
            return pixels.astype(_FLOAT32), fill.astype(_FLOAT32), False
        return pixels, fill, False

    def _restored(self, plain: Array) -> Array:
        if self.style.smooth:
            return plain.astype(self.levels.dtype, copy=False)
        return plain.view(self.levels.dtype)


def _each(pixels: Array, run: Callable[[Array], Array]) -> Array:
    if pixels.ndim == 3:
        return run(pixels)
    return np.stack([run(plane) for plane in pixels]) if len(pixels) else pixels


def _unplanned(pixels: Array, out: Array) -> ValueError:
    return ValueError(
        f"the transforms made {pixels.dtype} {pixels.shape}, but they declare "
        f"{out.dtype} {out.shape}. {UNPLANNED}"
    )
