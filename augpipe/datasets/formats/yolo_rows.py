"""The rows of YOLO's label files: a class, and then a box, a polygon, or a box and keypoints."""

import math
from array import array
from collections.abc import Sequence

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.datasets.finding import some
from augpipe.datasets.formats import foreign
from augpipe.targets.objects.padding import PADDING
from augpipe.targets.objects.units import LARGEST_RELATIVE

_SLACK = 0.01
"""How far rounding may put a coordinate outside 0..1."""
_PREDICTED = "as in a model's predictions. Keep the class and the four numbers of the box."


class Rows:
    """The objects of all files. `names` is in the order of the files' ids, `classes` of labels."""

    def __init__(
        self,
        names: Sequence[str],
        classes: Sequence[str] | None,
        pose: tuple[int, int],
        *,
        polygons: bool,
        oriented: bool,
        keypoints: bool,
    ) -> None:
        self._names, self._pose, self._oriented = names, pose, oriented
        self._order = None if classes is None else {name: at for at, name in enumerate(classes)}
        self.owners, self._labels, self._boxes = array("q"), array("i"), array("f")
        self.outlines: list[bytes] | None = [] if polygons else None
        self._points = array("f") if keypoints else None
        self._doubt = _Doubt(are_polygons=polygons or oriented)

    def add(self, sample: int, line: str, place: str) -> None:
        """`place` names the file and the line."""
        try:
            self._add(sample, line, place)
        except ValueError as error:
            raise ValueError(f"{place}: {error} The row is {line[:80]!r}.") from None

    def _add(self, sample: int, line: str, place: str) -> None:
        label, *numbers = _numbers(line)
        self._labels.append(self._label(label))
        numbers = self._without_extras(numbers)
        if self._pose[0]:
            numbers, points = numbers[:4], numbers[4:]
            if self._points is not None:
                step = self._pose[1]
                if max(*points[::step], *points[1::step]) > LARGEST_RELATIVE:
                    raise ValueError("keypoints are fractions of the image, 0 to 1.")
                self._points.extend(points)
        if not (math.isfinite(sum(numbers)) and max(map(abs, numbers)) <= LARGEST_RELATIVE):
            raise ValueError("coordinates are fractions of the image, 0 to 1.")
        if len(numbers) == 4:
            box, (x, y, width, height) = numbers, numbers
            if width < 0 or height < 0:
                raise ValueError("a box's width and height cannot be negative.")
            if not (-_SLACK <= x <= 1 + _SLACK and -_SLACK <= y <= 1 + _SLACK):
                raise ValueError("the box's center lies outside the image, which is 0 to 1.")
            left, top, right, bottom = x - width / 2, y - height / 2, x + width / 2, y + height / 2
            corners = [left, top, right, top, right, bottom, left, bottom]
        else:
            corners, xs, ys = numbers, numbers[::2], numbers[1::2]
            left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
            if max(left, top) > 1 or min(right, bottom) < 0:
                raise ValueError("the polygon lies outside the image, which is 0 to 1.")
            box = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
            self._doubt.add(numbers, place)
        self.owners.append(sample)
        self._boxes.extend(corners if self._oriented else box)
        if self.outlines is not None:
            self.outlines.append(array("f", corners).tobytes())

    def _label(self, number: float) -> int:
        if not (number.is_integer() and 0 <= number < len(self._names)):
            last = len(self._names) - 1
            raise ValueError(f"the class {number:g} is unknown. names has 0 to {last}.")
        if self._order is None:
            return int(number)
        if (name := self._names[int(number)]) not in self._order:
            raise ValueError(f"the class {name!r} is not in classes, {some(list(self._order))}.")
        return self._order[name]

    def _without_extras(self, numbers: list[float]) -> list[float]:
        """Drop a track id, and refuse a row of a length that has no meaning."""
        count = len(numbers)
        if self._pose[0]:
            fitting = [wanted := 4 + math.prod(self._pose)]
            fits = count == wanted
            rule = f"{wanted} numbers, for a box and {self._pose[0]} keypoints"
        elif self._oriented:
            fitting, fits = [8], count in (4, 8)
            rule = "8 numbers for four corners, or 4 for an axis-aligned box"
        else:
            if _has_visibilities(numbers) and (count % 2 or 2 in numbers[6::3]):
                raise ValueError(_needs_shape((count - 4) // 3, 3))
            if count == 6 and _is_id(numbers[5]) and numbers[5] > 1 >= max(numbers[:5]):
                raise ValueError(f"the box has a confidence and a track id, {_PREDICTED}")
            fitting, fits = [4, 8], count == 4 or (count >= 6 and not count % 2)
            rule = "4 numbers for a box, or an x and a y for each of 3 or more corners"
        if fits:
            return numbers
        if count - 1 in fitting and _is_id(numbers[-1]):
            return numbers[:-1]
        cause = " If the last is a confidence, remove it." * (count - 1 in fitting)
        raise ValueError(f"after the class come {rule}, but this row has {count}.{cause}")

    def columns(self) -> dict[str, Array]:
        self._doubt.check()
        boxes = np.asarray(self._boxes).reshape(-1, *((4, 2) if self._oriented else (4,)))
        columns = {"bbox": boxes, "label": np.asarray(self._labels, np.int32)}
        if self._points is not None:
            points = columns["keypoints"] = np.array(self._points).reshape(-1, *self._pose)
            if self._pose[1] == 2:
                # Without a visibility, a missing point is negative or (0, 0).
                points[(points < 0).any(axis=-1) | (points == 0).all(axis=-1)] = PADDING
        return columns


class _Doubt:
    """Detects rows that were read as polygons, but are boxes followed by keypoints or a track id.

    One row is seldom enough to tell. With real polygons, a row that cannot be a box soon appears.
    """

    def __init__(self, are_polygons: bool) -> None:
        self._readings = {"visible"} if are_polygons else {"visible", "points", "tracked"}
        self._place, self._count, self._is_unlike_polygon = "", 0, False

    def add(self, numbers: list[float], place: str) -> None:
        if not self._readings:
            return
        self._place, self._count = self._place or place, self._count or len(numbers)
        x, y, width, height = numbers[:4]
        reach = max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2)
        if len(numbers) != self._count or reach > 0.5 + _SLACK or not width * height:
            return self._readings.clear()

        def in_box(points: Sequence[float], step: int) -> bool:
            pairs = zip(points[::step], points[1::step], strict=True)
            return all(
                max(a, b) <= 0 or (abs(a - x) <= 0.6 * width and abs(b - y) <= 0.6 * height)
                for a, b in pairs
            )

        fits = {
            "visible": _has_visibilities(numbers) and in_box(numbers[4:], 3),
            "points": in_box(numbers[4:], 2),
            "tracked": len(numbers) == 6 and numbers[4] % 1 > 0 and _is_id(numbers[5]),
        }
        self._readings &= {name for name, is_so in fits.items() if is_so}
        ring = np.array(numbers, np.float32).reshape(-1, 2)
        is_tangled = cv2.contourArea(ring) <= cv2.contourArea(cv2.convexHull(ring)) / 2 + 1e-7
        self._is_unlike_polygon |= is_tangled or not in_box(numbers[2:4], 2)

    def check(self) -> None:
        otherwise = "If the rows are polygons, pass polygons=True."
        if not self._place:
            return
        if "visible" in self._readings:
            problem = _needs_shape((self._count - 4) // 3, 3)
        elif "tracked" in self._readings:
            problem = f"the box has a confidence and a track id, {_PREDICTED} {otherwise}"
        elif "points" in self._readings and self._is_unlike_polygon:
            problem = f"{_needs_shape((self._count - 4) // 2, 2)} {otherwise}"
        else:
            return
        raise ValueError(f"{self._place}: {problem}")


def _numbers(line: str) -> list[float]:
    words = line.split()
    try:
        return list(map(float, words))
    except ValueError:
        named = len(words) in (9, 10) and words[8][0].isalpha()
        if named or line.startswith(("imagesource:", "gsd:")):
            raise ValueError(f"this is {foreign.DOTA}") from None
        raise ValueError(
            "a row is numbers with spaces between them, as in '0 0.5 0.5 0.2 0.1'."
        ) from None


def _is_id(number: float) -> bool:
    return number.is_integer() and number >= -1


def _has_visibilities(numbers: Sequence[float]) -> bool:
    return len(numbers) > 6 and len(numbers) % 3 == 1 and set(numbers[6::3]) <= {0, 1, 2}


def _needs_shape(count: int, numbers: int) -> str:
    return (
        f"this looks like a box and {count} keypoint(s). Add the line "
        f"'kpt_shape: [{count}, {numbers}]' to the dataset's YAML file."
    )
