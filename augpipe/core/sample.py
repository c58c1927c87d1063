"""One sample in flight: transforms draw on it, and it hands each step to the fields it concerns."""

import copy
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core.boxes import Outlines
from augpipe.core.errors import located
from augpipe.core.occlusion import cut_objects
from augpipe.core.params import Rng
from augpipe.core.points import Points
from augpipe.core.raster import Raster
from augpipe.core.spec import Spec
from augpipe.core.steps import (
    ColorMatrix,
    Displace,
    Erase,
    Frames,
    Function,
    KeepCentres,
    Kernel,
    Pointwise,
    Step,
    SwapDepth,
    Warp,
)
from augpipe.core.targets import InstanceMasks, Mask
from augpipe.core.transform import Transform
from augpipe.core.view import View
from augpipe.kernels.buffers import Array
from augpipe.kernels.limits import limits
from augpipe.kernels.resample import BORDERS, INTERPOLATIONS


class Entry(NamedTuple):
    """A step of a trace, with the picture's extent before and after it."""

    step: Step
    before: tuple[int, ...]
    after: tuple[int, ...]


class Sample(View):
    def __init__(self, spec: Spec, parts: list[Any], extent: tuple[int, ...]) -> None:
        self.spec = spec
        self.size = (extent[-2], extent[-1])
        self.depth = extent[0] if len(extent) == 3 else None
        self.log: list[Entry] | None = None
        self.parts = parts
        """For each field, its Raster, Outlines, Points or plain array."""
        self.rasters: list[Raster] = []
        self.images: list[Raster] = []
        self.marks: list[Outlines | Points] = []
        for part in parts:
            if type(part) is Raster:
                self.rasters.append(part)
                if part.is_image:
                    self.images.append(part)
            elif type(part) in (Outlines, Points):
                self.marks.append(part)

    def copy(self) -> "Sample":
        """An independent sample. Pending steps run first, so that they run only once."""
        parts = [part if isinstance(part, np.ndarray) else part.copy() for part in self.parts]
        twin = Sample(self.spec, parts, self.extent)
        twin.log = None if self.log is None else list(self.log)
        return twin

    @property
    def extent(self) -> tuple[int, ...]:
        return self.size if self.depth is None else (self.depth, *self.size)

    @property
    def channels(self) -> int:
        if not self.images:
            return 1
        image = self.images[0]
        count = image.pixels.shape[-1]
        count = 3 if count == 4 and getattr(image.field.target, "alpha", False) else count
        for step in image.pending:
            if isinstance(step, ColorMatrix) and len(step.matrix) != len(step.matrix[0]):
                count = len(step.matrix)
        return count

    @property
    def boxes(self) -> Array:
        found = [np.empty((0, 4))]
        for mark in self.marks:
            if isinstance(mark, Outlines):
                corners = mark.corners()
                found.append(corners[mark.kept(corners, final=False)])
        return np.concatenate(found)

    @property
    def image(self) -> Array | None:
        return self.images[0].lend() if self.images else None

    @property
    def mask(self) -> Array | None:
        for raster in self.rasters:
            if isinstance(raster.field.target, Mask):
                return raster.lend()
        for raster in self.rasters:
            if isinstance(raster.field.target, InstanceMasks):
                return np.logical_or.reduce(raster.render(), axis=0)
        return None

    def run(self, transform: Transform, rng: Rng) -> None:
        if transform.p < 1 and (not transform.p or rng.random() >= transform.p):
            return
        before, name = self.size, type(transform).__name__
        try:
            drawn = transform.draw(rng, self)
            if isinstance(drawn, Step):
                self.push(drawn, name)
            elif drawn is not None:
                self._run_all((drawn,) if isinstance(drawn, Transform) else drawn, name, rng)
            if not transform._builtin and not transform._children():
                _check_promise(transform, before, self.size)
        except ValueError as error:
            raise located(error, self.spec.subject, name) from error.__cause__ or error

    def _run_all(self, drawn: Iterable[Step | Transform], name: str, rng: Rng) -> None:
        for item in drawn:
            if isinstance(item, Step):
                self.push(item, name)
            elif isinstance(item, Transform):
                self.run(item, rng)
            else:
                raise TypeError(
                    f"{name}.draw must give steps, such as ap.Warp or ap.Curve, or transforms. "
                    f"It gave {type(item).__name__}."
                )

    def push(self, step: Step, origin: str) -> None:
        step.origin = origin
        before = self.extent if self.log is not None else ()
        if isinstance(step, Warp):
            step = self._warp(step)
            receivers = self.rasters
        elif isinstance(step, (Pointwise, Kernel, Function)):
            receivers = self.images
        elif isinstance(step, Displace):
            self._displace(step)
            receivers = self.rasters
        elif isinstance(step, (Frames, SwapDepth)):
            self._reslice(step)
            receivers = self.rasters
        elif isinstance(step, Erase):
            if self.marks and step.occlude and step.depths is None:
                cut_objects(self.parts if step.masks else self.marks, step.covered(self.size))
            receivers = self.rasters if step.masks else self.images
        else:
            assert isinstance(step, KeepCentres)
            for mark in self.marks:
                if isinstance(mark, Outlines):
                    mark.keep_centres(step.rect)
            receivers = []
        for raster in receivers:
            raster.pending.append(step)
        if isinstance(step, Function):
            self._measure()
        if self.log is not None:
            self.log.append(Entry(step, before, self.extent))

    def _warp(self, step: Warp) -> Warp:
        if step.size is None:
            # A transform may hand out one step for pictures of many sizes.
            step = copy.copy(step)
            step.size = self.size
        height, width = step.size = int(step.size[0]), int(step.size[1])
        if height < 1 or width < 1:
            raise ValueError(f"the output would be empty ({height}x{width}).")
        if (pixels := height * width * (self.depth or 1)) > limits.output_pixels:
            limits.check("output_pixels", pixels, f"an output of {height}x{width} pixels")
        if not 1e-18 < abs(mx.determinant(step.matrix)) < math.inf:
            raise ValueError(f"{step} flattens the picture. Keep scales away from zero.")
        _check_sampling(step)
        for mark in self.marks:
            mark.move(step.matrix, step.size)
        self.size = step.size
        return step

    def _displace(self, step: Displace) -> None:
        if step.offsets.shape != (*self.size, 2):
            raise ValueError(f"offsets must be {(*self.size, 2)}, got {step.offsets.shape}.")
        _check_sampling(step)
        for mark in self.marks:
            mark.bend(step.offsets)

    def _reslice(self, step: Frames | SwapDepth) -> None:
        assert self.depth is not None
        if isinstance(step, Frames):
            self.depth = len(step.indices)
            limits.check("output_pixels", math.prod(self.extent), f"an output of {self.extent}")
        elif step.axis == 1:
            self.depth, self.size = self.size[0], (self.depth, self.size[1])
        else:
            self.depth, self.size = self.size[1], (self.size[0], self.depth)

    def _measure(self) -> None:
        """Run user code now: only its result tells the size."""
        sizes = {image.render().shape[-3:-1] for image in self.images}
        if sizes - {self.size}:
            if len(sizes) > 1 or len(self.images) < len(self.rasters) or self.marks:
                raise ValueError(
                    "the function changes the image's size, and the other targets cannot follow. "
                    "Subclass ap.Transform and return an ap.Warp."
                )
            self.size = sizes.pop()


def _check_sampling(step: Warp | Displace) -> None:
    if step.interpolation not in INTERPOLATIONS or step.border not in BORDERS:
        raise ValueError(
            f"interpolation is one of {list(INTERPOLATIONS)} and border one of {list(BORDERS)}, "
            f"got {step.interpolation!r} and {step.border!r}."
        )


def _check_promise(transform: Transform, before: tuple[int, int], after: tuple[int, int]) -> None:
    promised = transform.output_size(*before)
    if any(side not in (None, real) for side, real in zip(promised, after, strict=True)):
        raise ValueError(
            f"it made a picture of {after}, but its output_size says {tuple(promised)}. "
            "Define output_size(self, height, width) to match."
        )
