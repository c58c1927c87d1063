"""Warps that distort or cut up the image. Masks, boxes and keypoints follow."""

import math
from typing import Literal

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.params import Border, Interpolation, Rng, Size, Span
from augpipe.core.spec import Spec
from augpipe.core.steps import Displace
from augpipe.core.target import Event
from augpipe.core.view import View
from augpipe.engine.transform import Transform
from augpipe.geometry.tiles import Tiles
from augpipe.transforms.geometry.kernels import fields

_MOST_SPLINE_POINTS = 16


class _Distorting(Transform, init=False):
    interpolation: Interpolation = params.choice(default="linear", kw_only=True)
    border: Border = params.choice(default="constant", kw_only=True)

    geometry_events = (Event.DISTORT,)

    def _displace(self, offsets: Array) -> Displace:
        return Displace(offsets, interpolation=self.interpolation, border=self.border)


class GridDistortion(_Distorting):
    """Randomly stretch and squeeze each row and each column of a grid.

    Args:
        distortion: A row or a column shows `1 + distortion` times as much of the image as before. A
            range to draw from; a number x means (-x, x).
        grid: Number of cells, as (rows, columns) or one int.
        keep_frame: Whether to rescale the result so that the image's edges stay in place.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `GridDistortion(distortion=0.5)`
    """

    distortion: Span = params.span(default=0.3, around=0, low=-0.99, high=1000, kw_only=True)
    grid: Size = params.size(default=5, high=100_000, kw_only=True)
    keep_frame: bool = params.flag(default=True, kw_only=True)

    def may_overhang(self, spec: Spec) -> bool:
        return not self.keep_frame and self.distortion[1] > 0

    def draw(self, rng: Rng, view: View) -> Drawn:
        down = self._offsets(rng, view.height, self.grid[0])
        across = self._offsets(rng, view.width, self.grid[1])
        return self._displace(fields.separable(across, down))

    def _offsets(self, rng: Rng, side: int, cells: int) -> Array:
        reads = np.cumsum([0, *(1 + params.uniform(rng, self.distortion) for _ in range(cells))])
        lines = np.arange(cells + 1) * (side / cells)
        reads = reads * (side / (reads[-1] if self.keep_frame else cells))
        return np.interp(fields.centers(side), lines, reads - lines)


class MeshDistortion(_Distorting):
    """Distort the image by randomly moving the points of a regular mesh.

    Args:
        std: Standard deviation of the movements, as a fraction of the width and of the height. A
            range to draw from, or a fixed number.
        points: Number of points, as (rows, columns) or one int.
        smooth: Whether to interpolate with a thin-plate spline. False is linear within each cell.
        keep_frame: Whether the points on the edges stay in place.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `MeshDistortion(0.04)`
    """

    std: Span = params.span(default=0.03, low=0, high=1)
    points: Size = params.size(default=4, low=2, high=1024)
    smooth: bool = params.flag(default=False, kw_only=True)
    keep_frame: bool = params.flag(default=False, kw_only=True)

    def _validate(self) -> None:
        if self.keep_frame and min(self.points) < 3:
            raise ValueError(
                f"keep_frame leaves none of {self.points} points free. Give 3 or more."
            )
        if self.smooth and max(self.points) > _MOST_SPLINE_POINTS:
            raise ValueError(
                f"a spline takes at most {_MOST_SPLINE_POINTS} points a side, got {self.points}. "
                "Elastic makes finer distortions."
            )

    def may_overhang(self, spec: Spec) -> bool:
        # A point is not expected to move by eight standard deviations in any training run.
        stays_inside = 8 * self.std[1] <= 1 / (max(self.points) - 1)
        return self.std[1] > 0 and not (self.keep_frame and stays_inside and not self.smooth)

    def draw(self, rng: Rng, view: View) -> Drawn:
        std = params.uniform(rng, self.std)
        moves = rng.standard_normal((*self.points, 2)) * (std * view.width, std * view.height)
        if self.keep_frame:
            moves[[0, -1]] = moves[:, [0, -1]] = 0
        return self._displace((fields.thin_plate if self.smooth else fields.mesh)(moves, view.size))


class OpticalDistortion(_Distorting):
    """Apply a random barrel or pincushion distortion, as a lens does.

    Args:
        strength: Positive values give a barrel, and negative ones a pincushion. A range to draw
            from; a number x means (-x, x).
        model: With "camera", a pixel shows what was farther from the center by the fraction
            `strength * (r**2 + r**4)`, where `r` is its distance in widths and heights. With
            "fisheye" the fraction is `strength * r**2`, where `r` is 1 in the corners.
        interpolation: "nearest", "linear", "cubic", "lanczos" or "area". Masks use "nearest".
        border: Padding mode: "constant", "reflect", "mirror", "replicate" or "wrap".
        p: Probability of applying the transform.

    Example: `OpticalDistortion(0.5)`
    """

    strength: Span = params.span(around=0, low=-1000, high=1000)
    model: Literal["camera", "fisheye"] = params.choice(default="camera", kw_only=True)

    uses_rng = False

    def may_overhang(self, spec: Spec) -> bool:
        # Below -2 a pixel reads across the center, and out on the other side.
        return self.strength[1] > 0 or self.strength[0] < -2

    def draw(self, rng: Rng, view: View) -> Drawn:
        strength = params.uniform(rng, self.strength)
        if self.model == "camera":
            return self._displace(fields.radial(view.size, view.size, strength, strength))
        corner = math.hypot(*view.size) / 2
        return self._displace(fields.radial(view.size, (corner, corner), strength, 0))


class GridShuffle(Transform):
    """Cut the image into equal tiles, and shuffle them at random.

    Leftover pixels at the bottom and on the right stay in place. A keypoint moves with its tile,
    and a bounding box that is cut grows to enclose all its pieces.

    Args:
        grid: Number of tiles, as (rows, columns) or one int.
        p: Probability of applying the transform.

    Example: `GridShuffle(3)`
    """

    grid: Size = params.size(default=3)

    geometry_events = (Event.DISTORT,)

    def draw(self, rng: Rng, view: View) -> Drawn:
        unit = view.grid
        tile = view.height // self.grid[0] // unit * unit, view.width // self.grid[1] // unit * unit
        if not all(tile):
            raise ValueError(
                f"a grid of {self.grid} does not fit an image of {view.size}. Use fewer tiles."
            )
        order = rng.permutation(math.prod(self.grid))
        return Displace.of_tiles(Tiles(view.size, self.grid, tile, order))
