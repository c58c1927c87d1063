"""When a run fails: naming the sample, and continuing without unreadable files."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from augpipe.codecs import references
from augpipe.core import mask_files
from augpipe.core.base_transform import Switches
from augpipe.core.buffers import Array
from augpipe.core.errors import AugpipeWarning, Refusal
from augpipe.core.params import Rng
from augpipe.core.spec import Spec, agree
from augpipe.core.target import ImageKind, Output
from augpipe.engine.batch import Outputs, rows_of
from augpipe.engine.plan import Plan, RunOptions
from augpipe.engine.planner import Planner
from augpipe.engine.structure import Leaf, is_text, shape_of
from augpipe.engine.values import is_tensor
from augpipe.targets.pixels.base import Pixels

FileNames: TypeAlias = Sequence[object] | Array | None
"""What `file_names` gives, or the same as an array of text."""

_FILE_KEYS = ("path", "file_name", "filename", "file_path", "image_path", "image/filename")


def file_names(leaves: Sequence[Leaf], spec: Spec) -> list[object]:
    """The field of each sample's file name, in a list that is empty if there is no such field.

    If any field has a file name of its own, such as "mask_path" for "mask", the list continues with
    the names for each field.
    """
    texts = {
        path: value
        for path, value, _ in leaves
        if path and (is_text(value) or not hasattr(value, "dtype"))
        if len(shape_of(value) or ()) == len(spec.batch)
    }
    names = [value for key in _FILE_KEYS for path, value in texts.items() if path[-1] == key][:1]
    paths = [(*f.path[:-1], f"{f.path[-1]}_path") if f.path else () for f in spec.fields]
    if not any(path in texts for path in paths):
        return names
    names = names or [next(texts[path] for path in paths if path in texts)]
    return names + [texts.get(path, names[0]) for path in paths]


def with_rows(value: Any, rows: Array, batch: object) -> object:
    """Keep only `rows` of a field that was passed through, if it is as long as `batch`."""
    if isinstance(value, Mapping):
        return {key: with_rows(each, rows, batch) for key, each in value.items()}
    if isinstance(value, tuple):
        items = [with_rows(each, rows, batch) for each in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    shape = shape_of(value)
    if shape is not None and not (shape and agree(shape[:1], (shape_of(batch) or (None,))[:1])):
        return value
    if is_tensor(value) or is_tensor(rows):
        from augpipe.tfdata.bridge import gather

        return gather(value, rows, batch)
    return [value[row] for row in rows] if isinstance(value, list) else value[rows]


def explained(error: Refusal, plan: Plan, values: Sequence[Output], names: FileNames) -> Refusal:
    """`error`, ending with the sample's row and its file as far as they are known."""
    batched = bool(plan.before.batch)
    if batched and error.row is None and error.transform == "Decode":
        # A JPEG is decoded late, during whichever step first needs its pixels.
        error = next(_unreadable(plan, values), error)
    place = _place(error, plan, values, names)
    if plan.skips and not batched and error.transform == "Decode":
        place += " A lone sample cannot be skipped: batch before this pipeline."
    result = Refusal(f"{error}{place}")
    result.row, result.transform, result.__cause__ = error.row, error.transform, error.__cause__
    return result


def run_skipping(
    planner: Planner,
    values: Sequence[Output],
    rng: Rng,
    names: FileNames,
    options: RunOptions,
    switches: Switches | None,
) -> tuple[Outputs, Array]:
    """The output for the rows of a batch that can be read, and those rows."""
    plan, rows, state = planner.plan_for(values), np.arange(len(values[0])), rng.bit_generator.state
    try:
        return plan.run(values, rng, options, switches), rows
    except Refusal as error:
        faults = list(_unreadable(plan, values, "skip")) if error.transform == "Decode" else []
        if not faults:
            raise
    for fault in faults:
        # `warnings.warn` would show a repeated warning only once. Without a registry, this does
        # not.
        message = f"A sample is skipped. {fault}{_place(fault, plan, values, names)}"
        warnings.warn_explicit(message, AugpipeWarning, __file__, 0, __name__)
    rows = np.delete(rows, [fault.row or 0 for fault in faults])
    if not len(rows):
        # An empty batch would make the statistics of a BatchNormalization NaN.
        raise Refusal(
            'Decode(errors="skip"): no file of this batch can be read, and map cannot drop a '
            "batch. Remove the files, which `augpipe check` lists, or add .ignore_errors() after "
            "the map."
        )
    rng.bit_generator.state = state
    switches = switches and {key: each[rows] for key, each in switches.items()}
    try:
        return plan.run([rows_of(value, rows) for value in values], rng, options, switches), rows
    except Refusal as error:
        error.row = None if error.row is None else int(rows[error.row])
        raise


def _unreadable(plan: Plan, values: Sequence[Output], errors: str = "") -> Iterator[Refusal]:
    """The first decoding error of each row that has one, in the fields read with `errors`."""
    for row in range(len(values[0])):
        faults = (
            inlet.field.target_as(Pixels).decoding_error(inlet, values[index][row], row)
            for index, inlet in plan.inlets
            if inlet.final.reader and errors in ("", inlet.final.reader.errors)
        )
        if fault := next(filter(None, faults), None):
            yield fault


def _place(error: Refusal, plan: Plan, values: Sequence[Output], names: FileNames) -> str:
    """A sentence that names the row and the file that `error` is about."""
    batched = bool(plan.before.batch)
    row, count = (error.row, len(values[0])) if batched else (0, 1)
    if row is None:
        return ""
    parts = [f"row {row} of the batch"] * batched
    table = np.asarray([] if names is None else names, object)
    files = table.reshape(-1, count)[:, row].tolist() if count and not table.size % count else []
    if files and all(isinstance(file, str | bytes | os.PathLike) for file in files):
        sample = [value[row] for value in values] if batched else values
        parts.append(_file(error, plan.before, sample, list(map(os.fsdecode, files))))
    return f" This is {', '.join(parts)}." if parts else ""


def _file(error: Refusal, spec: Spec, sample: Sequence[object], files: list[str]) -> str:
    """The file that could not be read, which need not be the image's."""
    image, *own = files
    index = next((i for i, field in enumerate(spec.fields) if field.name == error.field), None)
    first = next(
        (i for i, field in enumerate(spec.fields) if isinstance(field.target, ImageKind)), index
    )
    if index is None or error.transform != "Decode":
        return f"the file {image!r}"
    file: str | None = own[index] if own else image
    if file == image and index != first:
        data = np.asarray(sample[index], object).item()
        referred = spec.fields[index].referred
        file = references.file_of(data)[0] if referred else mask_files.find(image, data)
    return f"the file {file!r}" if file else f"the sample whose image is {image!r}"
