"""Jobs: the texts by which an op says what to run, and the callables that they stand for."""

import hashlib
import itertools
import json
import types
import uuid
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from augpipe.core import serial
from augpipe.core.intake import Slot
from augpipe.core.program import Program
from augpipe.core.transform import Transform
from augpipe.core.version import VERSION
from augpipe.tfdata import ragged

Job = Callable[..., Any]

FRESH, GIVEN, COUNTED = 0, 1, 2
"""How a call is seeded: by the system, by the words that follow, or by those and a count."""

_local: dict[bytes, Job] = {}
"""Code that has no JSON. A dataset can outlive all that refers to it, so entries stay for good."""
_local_texts: dict[Hashable, bytes] = {}
_counters: dict[bytes, "itertools.count[int]"] = {}


class PipelineJob:
    """Runs a pipeline on the arrays of one call."""

    def __init__(self, program: Program, partitions: Sequence[tuple[int, Sequence[int]]]) -> None:
        self.program = program
        self.partitions = partitions
        """For each field, how many of its axes are ragged going in, and in each view coming out."""
        self.dense = not any(rank for rank, _ in partitions)

    def __call__(self, *inputs: Any) -> list[Any]:
        words = None
        if self.program.random:
            words, inputs = _words(inputs[0]), inputs[1:]
        values = inputs if self.dense else ragged.unpack(inputs, [r for r, _ in self.partitions])
        plan = self.program.plan_for(values)
        views = plan.run(values, self.program.generator(words), for_tensorflow=True)
        if self.dense:
            return views[0] if len(views) == 1 else [each for view in views for each in view]
        return [
            array
            for number, view in enumerate(views)
            for value, (_, ranks) in zip(view, self.partitions, strict=True)
            for array in ragged.pack(value, ranks[number])
        ]


def _words(seed: np.ndarray) -> Any:
    if seed[0] == GIVEN:
        return seed[1:]
    if seed[0] == FRESH:
        return None
    # The last word tells apart ops that have the same seed; each counts its own calls.
    key = seed.tobytes()
    counter = _counters.get(key) or _counters.setdefault(key, itertools.count())
    return [*seed[1:-1].tolist(), next(counter)]


def for_pipeline(program: Program, partitions: Sequence[tuple[int, Sequence[int]]]) -> bytes:
    """The job that runs `program`: one that any process can run, if the pipeline has a JSON."""
    transform = program.transform
    try:
        if not any("<locals>" in each._name for each in transform._walk()):
            document = {
                "augpipe": VERSION,
                "pipeline": serial.encode(transform),
                "slots": serial.encode(program.slots),
                "partitions": partitions,
                "code": _fingerprint(transform),
            }
            text = json.dumps(document, separators=(",", ":")).encode()
            if _parse(text).program.transform == transform:
                return text
    except (ValueError, TypeError):
        pass
    key = (id(transform), program.slots, json.dumps(partitions))
    return for_local_code(key, PipelineJob(program, partitions), "a Lambda or other local code")


def for_local_code(key: Hashable, job: Job, what: str) -> bytes:
    """A job that only this process can run. Equal keys get the same one."""
    if key not in _local_texts:
        text = json.dumps({"local": uuid.uuid4().hex, "what": what}).encode()
        _local[text] = job
        _local_texts[key] = text
    return _local_texts[key]


def find(text: bytes) -> Job:
    return _local.get(text) or _parse(text)


def were_run() -> bool:
    return bool(_local or _parse.cache_info().currsize)


@lru_cache(64)
def _parse(text: bytes) -> PipelineJob:
    document = json.loads(text)
    if "local" in document:
        raise ValueError(
            f"augpipe: this dataset holds {document['what']}, which exists only in the process "
            "that built it. Subclass ap.Transform in a module that the workers import, or map it "
            "after distribute()."
        )
    if document["augpipe"] != VERSION:
        raise ValueError(
            f"augpipe: this dataset was built with version {document['augpipe']}, and this process "
            f"has {VERSION}. Install the same version everywhere."
        )
    transform = serial.decode(document["pipeline"])
    if _fingerprint(transform) != document["code"]:
        names = sorted({each._name for each in transform._walk() if not each._builtin})
        raise ValueError(
            f"augpipe: the code of {', '.join(names)} differs from the code that this dataset was "
            "built with. Use the same module and Python version everywhere, or rebuild the dataset."
        )
    slots = [Slot(*slot) for slot in serial.decode(document["slots"])]
    return PipelineJob(Program(transform, slots), document["partitions"])


def _fingerprint(transform: Transform) -> str:
    """A digest of the methods of users' transforms, so that an edit makes another job."""
    digest = hashlib.blake2b(digest_size=8)

    def add(code: types.CodeType) -> None:
        digest.update(code.co_code + repr(code.co_names).encode())
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                add(constant)
            else:
                ordered = sorted(map(repr, constant)) if type(constant) is frozenset else constant
                digest.update(repr(ordered).encode())

    for each in transform._walk():
        for kind in type(each).__mro__:
            if not getattr(kind, "_builtin", True):
                for name, member in sorted(vars(kind).items()):
                    if isinstance(member, types.FunctionType) and not name.startswith("__"):
                        add(member.__code__)
    return digest.hexdigest()
