"""Which samples each batch of a run has, computed from the batch's number."""

import secrets
from dataclasses import dataclass, field

import numpy as np

from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.datasets.table import Table
from augpipe.engine.call import setting
from augpipe.engine.seeds import generator, seed_words
from augpipe.engine.transform import Transform

_ORDER, _CLASS = -1, -2
"""Words of a seed that keep the order's random numbers apart from the pipeline's."""
UNBALANCED = np.zeros(0, np.int64), np.zeros(1, np.int64)


def whole_number(name: str, value: object, low: int, high: float = np.inf) -> int:
    try:
        return int(params.read_number(value, low, high, whole=True))
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} {error}") from None


@dataclass
class Order:
    count: int
    batch_size: int
    shard: tuple[int, int] | None = None
    repeats: int = 1
    drop_remainder: bool = False
    seed: tuple[int, ...] | None = None
    """None for one pass in order."""
    _epochs: dict[int, Array] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.batch_size = whole_number("batch_size", self.batch_size, 1)
        self.drop_remainder = bool(self.drop_remainder)
        self.repeats = whole_number("repeats", self.repeats, 1)
        shard = (0, 1) if self.shard is None else self.shard
        if not params.is_sequence(shard) or len(shard) != 2:
            raise TypeError(f"shard must be (index, count), got {shard!r}.")
        self.shards = whole_number("shard's count", shard[1], 1)
        self.index = whole_number("shard's index", shard[0], 0, self.shards - 1)
        self.shard = self.index, self.shards
        least, most = self.count // self.shards, -(-self.count // self.shards)
        self.steps = (
            least * self.repeats // self.batch_size
            if self.drop_remainder
            else -(-most * self.repeats // self.batch_size)
        )
        """The number of batches in an epoch, which is the same in every shard."""
        if not self.steps or not least:
            raise ValueError(
                f"{self.count:,} samples in {self.shards} shard(s) fill no batch of "
                f"{self.batch_size}. Use more samples, fewer shards or smaller batches."
            )
        own = len(range(self.index, self.count, self.shards)) * self.repeats
        self.is_even = own >= self.steps * self.batch_size
        """Whether every batch is full."""

    def begin(
        self, aug: Transform, epochs: int | None, seed: int | None, start: int, balance: bool
    ) -> range:
        """Choose the seed, and return the numbers of the run's batches."""
        if not isinstance(aug, Transform):
            raise TypeError(f"batches: the pipeline comes first, then the batch size. Got {aug!r}.")
        if epochs is None and (aug.is_stochastic() or balance):
            raise ValueError(
                f"batches: {'balance' if balance else 'the pipeline'} is random, so every pass "
                "would repeat its draws. Give epochs=, and fit with steps_per_epoch=steps(...)."
            )
        total = self.steps * whole_number("epochs", 1 if epochs is None else epochs, 1)
        start = whole_number("start", start, 0, total)
        if epochs is not None:
            seed = setting(aug, "seed") if seed is None else seed
            if seed is None and (start or self.shards > 1):
                what = "shard= needs the same seed= in every worker"
                raise ValueError(
                    f"batches: {'start= needs the seed= of the run' if start else what}."
                )
            self.seed = seed_words(secrets.randbits(63) if seed is None else seed)
        return range(start, total)

    def positions(self, batch: int, members: Array, starts: Array) -> Array:
        """The samples of a batch. To balance, class `c` has `members[starts[c] : starts[c+1]]`."""
        epoch, step = divmod(batch, self.steps)
        if (own := self._epochs.get(epoch)) is None:
            own = self._all(epoch, members, starts)[self.index :: self.shards].repeat(self.repeats)
            # Threads may be in two neighboring epochs at once, so both are kept.
            self._epochs = {k: v for k, v in self._epochs.items() if abs(k - epoch) == 1} | {
                epoch: own
            }
        start, last = step * self.batch_size, (self.steps - 1) * self.batch_size
        if len(own) > last:
            return own[start : start + self.batch_size].copy()
        # This shard is a sample short of its last batch, which takes one from the batch before.
        lacking = last + 1 - len(own)
        if self.batch_size <= lacking:
            return own.take(range(start, start + self.batch_size), mode="wrap")
        end = min(start + self.batch_size, len(own) - 1)
        return own[-1:].copy() if start == last else own[start:end].copy()

    def _all(self, epoch: int, members: Array, starts: Array) -> Array:
        if self.seed is None:
            return np.arange(self.count)
        order = generator((*self.seed, _ORDER, epoch)).permutation(self.count)
        if not len(members):
            return order
        # The classes alternate, and each goes through all its samples before it repeats one.
        classes, drawn = len(starts) - 1, np.empty(self.count, np.int64)
        rng = generator((*self.seed, _CLASS, epoch))
        for index, label in enumerate(rng.permutation(classes)):
            own, places = members[starts[label] : starts[label + 1]], drawn[index::classes]
            places[:] = np.resize(rng.permutation(own), len(places))
        return drawn[order]


def by_class(table: Table, rows: Array) -> tuple[Array, Array]:
    """The positions among `rows` sorted by class, and where each class starts.

    A sample belongs to each class that it shows, and those that show none are a class too.
    """
    if (labels := table.values.get("label")) is not None:
        own = labels[rows]
        members, classes = own.nonzero() if own.ndim > 1 else (np.arange(len(own)), own)
    elif table.objects is not None:
        firsts, counts = table.objects.starts[rows], np.diff(table.objects.starts)[rows]
        members = np.arange(len(rows)).repeat(counts)
        places = np.arange(len(members)) + (firsts - counts.cumsum() + counts)[members]
        classes = table.objects.columns["label"][places]
    else:
        raise ValueError("batches: balance=True needs a class for each sample or object.")
    pairs = (classes.astype(np.int64) + 1) * len(rows) + members
    pairs = np.union1d(pairs, np.setdiff1d(np.arange(len(rows)), members))
    starts = np.unique(pairs // len(rows), return_index=True)[1]
    return pairs % len(rows), np.append(starts, len(pairs))
