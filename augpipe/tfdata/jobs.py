"""Jobs: the JSON text that tells an op what to run, and the callable for each such text."""

import dataclasses
import hashlib
import itertools
import json
import secrets
import uuid
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from augpipe.core.base_transform import REGISTRY, BaseTransform
from augpipe.core.version import VERSION
from augpipe.datasets import derived
from augpipe.datasets.formats.coco_segmentation import decode_batch, decode_masks
from augpipe.datasets.order import Order
from augpipe.engine.call import execute
from augpipe.engine.describe import Slot
from augpipe.engine.plan import RunOptions
from augpipe.engine.planner import Planner
from augpipe.engine.undeclared import check_values
from augpipe.saving import json_format
from augpipe.targets.target import KINDS, Target
from augpipe.tfdata import ragged
from augpipe.tfdata.fingerprint import fingerprint, users_parts

Job = Callable[..., object]

FRESH, GIVEN, COUNTED, ANY_EPOCH, ONE_EPOCH = range(5)
"""An op's seed is a vector of integers, called words. The first says how the call is seeded.

FRESH: by the system. GIVEN: by the other words. COUNTED: by those and a count of calls. ANY_EPOCH
and ONE_EPOCH: by the words that `seeded` made, without and with its `epoch`.
"""

COCO_MASKS = json.dumps({"augpipe": VERSION, "decode": "masks"}).encode()
"""The job that turns one sample's packed polygons and RLE into masks, in any process."""

DERIVED = json.dumps({"augpipe": VERSION, "decode": "derived"}).encode()
"""The job that makes a field's bytes from a path and a derivation."""

BATCH_MASKS = json.dumps({"augpipe": VERSION, "decode": "batch of masks"}).encode()

PROBE = json.dumps({"augpipe": VERSION, "probe": True}).encode()
"""The job that is given the text of another, and raises if this process cannot run that."""

_FOR_TENSORFLOW = RunOptions(for_tensorflow=True)

_local: dict[bytes, Job] = {}
"""Jobs with users' code. A dataset can outlive all that refers to it, so none is removed."""
_local_texts: dict[Hashable, bytes] = {}
_counters: dict[bytes, "itertools.count[int]"] = {}
_worker: list[int] = []
"""In a service worker, a random seed word that no other worker has."""


class PipelineJob:
    """Runs a pipeline on the arrays of one call."""

    def __init__(
        self,
        planner: Planner,
        partitions: Sequence[tuple[int, Sequence[int]]],
        named: bool,
        checks: Sequence[str],
    ) -> None:
        self.planner = planner
        self.partitions = partitions
        """For each field, how many of its axes are ragged going in, and in each view coming out."""
        self.dense = not any(rank for rank, _ in partitions)
        self.named = named
        """Whether an input names the samples' files. It follows the fields that `Switch` reads."""
        self.checks = checks
        """The error for each undeclared field whose values are checked. They follow the names."""

    def __call__(self, *inputs: Any) -> list[Any]:
        planner, words, names, switches = self.planner, None, None, {}
        if planner.random:
            words, inputs = _words(inputs[0]), inputs[1:]
        for message in reversed(self.checks):
            check_values(inputs[-1], message)
            inputs = inputs[:-1]
        if self.named:
            inputs, names = inputs[:-1], inputs[-1]
        for key in reversed(planner.reads):
            inputs, switches[key] = inputs[:-1], inputs[-1]
        values = inputs if self.dense else ragged.unpack(inputs, [r for r, _ in self.partitions])
        plan, rng = planner.plan_for(values), planner.generator(words)
        views, rows = execute(planner, plan, values, switches, rng, lambda: names, _FOR_TENSORFLOW)
        if self.dense and len(views) == 1 and rows is None:
            return views[0]
        return [
            array
            for number, view in enumerate(views)
            for value, (_, ranks) in zip(view, self.partitions, strict=True)
            for array in ragged.pack(value, ranks[number])
        ] + [rows] * (rows is not None)


def become_worker() -> None:
    """Every service worker rebuilds the dataset for each epoch, and would get the same seeds."""
    _worker.append(secrets.randbits(63))


def _words(seed: np.ndarray) -> list[int] | np.ndarray | None:
    mode = seed.item(0)
    if mode == FRESH:
        return None
    if _worker and mode != GIVEN:
        return [*seed[1:].tolist(), *_worker] if mode == ONE_EPOCH else None
    if mode != COUNTED:
        return seed[1:]
    # The last word tells apart ops that have the same seed; each counts its own calls.
    key = seed.tobytes()
    counter = _counters.get(key) or _counters.setdefault(key, itertools.count())
    return [*seed[1:-1].tolist(), next(counter)]


def for_pipeline(
    planner: Planner,
    partitions: Sequence[tuple[int, Sequence[int]]],
    named: bool,
    checks: Sequence[str],
) -> bytes:
    """The job that runs `planner`: one that any process can run, if the pipeline has a JSON."""
    transform = planner.transform
    parts = users_parts(transform, planner.slots)
    own = sorted({each.saved_name for each in parts})
    try:
        if not any("<locals>" in name for name in own):
            code, constants = fingerprint(parts)
            document = {
                "augpipe": VERSION,
                "pipeline": json_format.encode(transform),
                "slots": json_format.encode(planner.slots),
                "partitions": partitions,
                "named": named,
                "checks": checks,
                "own": own,
                "own_targets": [name for name in own if name in KINDS],
                "code": code,
                # Only for `snapshot`'s hash. Not compared: a global may differ on a worker.
                "constants": constants,
            }
            text = json.dumps(document, separators=(",", ":")).encode()
            found = job.planner if isinstance(job := find(text), PipelineJob) else None
            if found and (found.transform, found.slots) == (transform, planner.slots):
                if own:
                    # A notebook may define the class again while the dataset is still in use.
                    _local.setdefault(text, job)
                return text
    except (ValueError, TypeError, RecursionError):
        pass
    key = (id(transform), planner.slots, json.dumps(partitions), named, *checks)
    return for_local_code(
        key, PipelineJob(planner, partitions, named, checks), _local_part(transform, parts)
    )


def for_order(order: Order, classes: Sequence[np.ndarray]) -> bytes:
    """The job that gives the positions of a batch's samples. It keeps the order of an epoch."""
    fields = [getattr(order, each.name) for each in dataclasses.fields(order) if each.init]
    digest = hashlib.blake2b(np.concatenate(classes).data, digest_size=16).hexdigest()
    return json.dumps({"augpipe": VERSION, "order": fields, "classes": digest}).encode()


def _local_part(transform: BaseTransform, parts: Sequence[BaseTransform | Target]) -> str:
    """Names the target or the innermost transform that keeps a pipeline in this process."""
    targets = [each for each in parts if isinstance(each, Target)]
    suspects: list[BaseTransform | Target] = [*transform.walk_tree(), *targets]
    for each in reversed(suspects):
        if "<locals>" in each.saved_name:
            return f"{type(each).__name__}, a class defined inside a function"
        try:
            json_format.encode(each)
        except ValueError:
            return f"a {type(each).__name__} that has no JSON"
    return "a transform that does not come back equal from its JSON"


def for_local_code(key: Hashable, job: Job, what: str) -> bytes:
    """A job that only this process can run. Equal keys get the same one."""
    if key not in _local_texts:
        text = json.dumps({"local": uuid.uuid4().hex, "what": what}).encode()
        _local[text] = job
        _local_texts[key] = text
    return _local_texts[key]


def find(text: bytes) -> Job:
    return _local.get(text) or _parse(text)


def holds_users_code(text: bytes) -> bool:
    """Whether another process with the same augpipe may be unable to run this job."""
    document = json.loads(text)
    return "local" in document or bool(document.get("own"))


def were_made() -> bool:
    return bool(_local or _parse.cache_info().currsize)


@lru_cache(64)
def _parse(text: bytes) -> Any:
    document = json.loads(text)
    if "local" in document:
        raise ValueError(
            f"augpipe: this dataset holds {document['what']}, so it runs only in the process that "
            "built it. Subclass ap.Transform, or the target, in a module that the workers import, "
            "or map this part after distribute()."
        )
    if document["augpipe"] != VERSION:
        raise ValueError(
            f"augpipe: this dataset was built with version {document['augpipe']}, and this process "
            f"has {VERSION}. Install the same version everywhere."
        )
    if text == COCO_MASKS:
        return decode_masks
    if text == DERIVED:
        return derived.for_tensorflow
    if text == BATCH_MASKS:
        return decode_batch
    if "order" in document:
        order = Order(*document["order"])
        return lambda batch, *classes: [order.positions(int(batch), *classes)]
    if text == PROBE:
        return lambda other: [np.array(callable(find(other)))]
    for name in document["own"]:
        if name not in REGISTRY and name not in KINDS:
            what = "target" if name in document["own_targets"] else "transform"
            raise ValueError(_unknown(what, name))
    transform = json_format.decode(document["pipeline"])
    slots = [Slot(*slot) for slot in json_format.decode(document["slots"])]
    if fingerprint(users_parts(transform, slots))[0] != document["code"]:
        raise ValueError(
            f"augpipe: the code of {', '.join(document['own'])} differs from the code that this "
            "dataset was built with. Use the same module and Python version everywhere, and "
            "restart the workers after an edit."
        )
    return PipelineJob(
        Planner(transform, slots), document["partitions"], document["named"], document["checks"]
    )


def _unknown(what: str, name: str) -> str:
    module = name.rpartition(".")[0]
    fix = f'Start the workers with --import {module}, or local_service(imports=["{module}"]).'
    if module == "__main__":
        fix = "Workers never run your main script or notebook. Move it to a module, for --import."
    return f"augpipe: the {what} {name} is unknown to this worker. {fix}"
