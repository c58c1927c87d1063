"""Random and degenerate programs for the fused kernel. `test_compiled` runs it, bounds checked."""

import sys

import ml_dtypes
import numba
import numpy as np

import augpipe as ap
from augpipe.codecs.source import Shrunk
from augpipe.core.levels import Levels
from augpipe.core.steps import ColorMatrix, Convert, Curve, Erase, Gain, Measured, Warp
from augpipe.render import measures
from augpipe.render.batch_program import BatchProgram
from augpipe.render.compiled import cubic, hsv, hue
from augpipe.render.opencv.resample import BORDERS
from augpipe.render.program import Program
from augpipe.render.reading import read_for
from augpipe.render.row_sources import RowSources
from augpipe.render.style import Style

ODD = [0, -0.0, 1e-300, 1e-9, 1e9, -1e9, 1e300, np.inf, -np.inf, np.nan, 2.0**31, 2.0**15, 0.5]
BYTES, FLOATS = np.dtype(np.uint8), np.dtype(np.float32)


def pick(rng, options):
    return options[rng.integers(len(options))]


def number(rng, usual):
    return float(pick(rng, ODD) if rng.random() < 0.06 else usual)


def size(rng):
    return tuple(int(pick(rng, [1, 2, 15, 16, 17, rng.integers(1, 70), 300])) for _ in "hw")


def warp(rng):
    scale, angle = np.exp(rng.normal(0, 1.2)), pick(rng, [0, np.pi / 2, np.pi, rng.normal()])
    cos, sin = np.round([np.cos(angle), np.sin(angle)], 12) * pick(rng, [1, scale])
    shift = pick(rng, [np.round, np.array])(rng.normal(0, 20, 2))
    tilt = rng.normal(0, 0.02, 2) * (rng.random() < 0.3)
    entries = (cos, sin, shift[0], -sin, cos * pick(rng, [1, 1, -1, 0]), shift[1], *tilt, 1)
    return Warp(
        tuple(number(rng, entry) for entry in entries),
        size(rng),
        interpolation=pick(rng, ["linear", "nearest"]),
        border=pick(rng, list(BORDERS)),
        antialias=rng.random() < 0.8,
    )


def resize(rng, before):
    after = size(rng)
    across, down = (
        pick(rng, [1, 1, -1]) * new / old
        for new, old in zip(after[::-1], before[::-1], strict=True)
    )
    entries = across, 0, after[1] * (across < 0), 0, down, after[0] * (down < 0)
    a, b, c, d, e, f = (number(rng, entry) if entry else 0.0 for entry in entries)
    matrix, after = pick(rng, [((a, b, c, d, e, f), after), ((d, e, f, a, b, c), after[::-1])])
    interpolation = pick(rng, ["linear", "cubic", "lanczos"])
    antialias = interpolation != "linear" or rng.random() < 0.5
    return Warp((*matrix, 0, 0, 1), after, interpolation=interpolation, antialias=antialias)


def region(rng):
    return Erase([tuple(number(rng, side) for side in rng.integers(-20, 80, 4))])


def color(rng):
    a, b, c, d = (number(rng, value) for value in rng.normal(1, 1, 4))
    options = [
        Gain(a, b),
        Curve(lambda values: np.nan_to_num(values * np.float32(a) + [0, 0.1, 0.2])),
        ColorMatrix(rng.normal(size=(3, 3)) * a, b),
        Measured(measures.jitter, brightness=a, contrast=b, saturation=c, hue=d),
        Measured(measures.contrast, factor=a),
        Measured(measures.auto_contrast, cutoff=0),
        Measured(measures.equalize),
    ]
    return pick(rng, options)


def source(rng, channels, dtype=BYTES):
    height, width = size(rng)
    whole = rng.integers(0, 256, (1, height + 2, width + 3, channels), np.uint8).astype(dtype)
    if dtype == FLOATS:
        whole = np.where(whole < pick(rng, [0, 3, 250]), np.nan, whole / 255)
    pixels = pick(rng, [np.array, np.asfortranarray, np.asarray])(whole[:, 1:-1, 2:-1])
    pixels = pick(rng, [pixels, pixels[:, ::-1], pixels[:, :, ::-1]])
    pixels.flags.writeable = False
    return pixels


def run(seed):
    rng = np.random.default_rng(seed)
    ids = rng.random() < 0.2
    dtype = BYTES if ids else pick(rng, [BYTES, BYTES, FLOATS, np.dtype(np.uint16)])
    channels = int(pick(rng, [1, 2, 3, 4] if ids or dtype != BYTES else [1, 3, 4]))
    style = Style("x", smooth=not ids, colors=not ids, alpha=rng.random() < 0.5, reformed=not ids)
    pixels, program = source(rng, channels, dtype), Program(style, Levels.full(dtype), channels)
    shape, program.checked = pixels.shape[1:3], True
    for _ in range(rng.integers(1, 6)):
        make = pick(rng, [warp, warp, resize, region] + [color] * (not ids))
        step = resize(rng, shape) if make is resize else make(rng)
        if program.add(step) and isinstance(step, Warp):
            shape = step.size
    if not ids and rng.random() < 0.5:
        assert program.add(Convert(FLOATS)) and program.add(region(rng))
        dtype = pick(rng, [FLOATS, np.float16, ml_dtypes.bfloat16])
    parts, results = list(program.parts), []
    planar = not ids and rng.random() < 0.3
    for given, stale in ((pixels, 0), (np.array(pixels, order="C"), 99)):
        out = np.full((1, channels, *shape) if planar else (1, *shape, channels), stale, dtype)
        program.parts = list(parts)
        program.run(given, np.moveaxis(out, 1, -1) if planar else out)
        results.append(out.tobytes())
    assert results[0] == results[1], "the layout of the input, or stale memory, shows in the output"


def run_rows(seed):
    """Rows of different sizes, some of them packed or shrunk, give what each gives alone."""
    rng = np.random.default_rng(seed)
    ids, channels, count, shape = rng.random() < 0.3, pick(rng, [1, 3, 4]), 3, size(rng)
    style, levels = Style("x", smooth=not ids, colors=not ids), Levels.full(BYTES)
    sources, program = RowSources(count, channels), BatchProgram(style, levels, channels)
    expected = np.zeros((count, *shape, channels), BYTES)
    for row in range(count):
        pixels = source(rng, channels)[0]
        steps = [pick(rng, [warp, region] + [color] * (not ids))(rng), warp(rng)]
        steps[-1].size = shape
        steps = [step for step in steps if program.add(step, row)]
        if rng.random() < 0.5:
            sources.put(row, pixels)
        else:
            pack, sides = np.append(np.uint8([7]), pixels), np.array([pixels.shape[:2]])
            sources.put_packed(np.array([row]), pack, np.array([1]), sides)
        if not ids and rng.random() < 0.3:
            sources.frames[row] = full = size(rng)
            _, steps = read_for(Shrunk(pixels, (*full, channels)), steps, style)
        alone = Program(style, levels, channels)
        assert all(map(alone.add, steps))
        alone.run(pixels[None], expected[row : row + 1])
    program.run_rows(sources, out := np.full_like(expected, 99), np.arange(count))
    assert np.array_equal(out, expected)


def run_single_kernels(seed):
    """Those that are called on their own, for RGB bytes."""
    rng = np.random.default_rng(seed)
    pixels, step, fill = source(rng, 3)[0], warp(rng), np.uint8([200, 10, 90])
    turns, amounts = rng.normal(), [number(rng, each) for each in rng.normal(1, 1, 4)]
    for call in (
        lambda given: hsv.adjust_hsv(given, turns, *amounts),
        lambda given: hue.rotate_hue(given, turns),
        lambda given: cubic.warp(given, step.matrix, step.size, fill),
    ):
        assert np.array_equal(call(pixels), call(np.array(pixels, order="C")))


def main(count):
    assert numba.config.BOUNDSCHECK
    for seed in range(count):
        try:
            with np.errstate(all="ignore"):
                run(seed)
                if seed % 4 == 0:
                    run_rows(seed)
                    run_single_kernels(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    # This processor's own instructions may differ, so its pixels are compared too.
    image = np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8)
    for chain in (
        [ap.Resize(70), ap.Gamma(0.3)],
        [ap.Resize(70, interpolation="cubic")],
        [ap.Rotate(20), ap.ColorJitter(0.2, 0.2)],
    ):
        fused, plain = (ap.Compose(chain, fuse=fuse)(image, seed=1) for fuse in (True, False))
        assert np.abs(fused.astype(int) - plain).mean() < 1
    print(count, "programs")


if __name__ == "__main__":
    main(int(sys.argv[1]))
