"""Choosing a fraction of a dataset that has the same fraction of each class.

Rare classes choose first, as in Sechidis et al., "On the stratification of multi-label data".
"""

import numpy as np

from augpipe.core.buffers import Array

_OPEN, _REST, _PART = -1, 0, 1


def stratified(owners: Array, labels: Array, groups: Array, fraction: float, seed: int) -> Array:
    """Whether each sample goes into the part.

    Sample `owners[i]` has an object of the class `labels[i]`. `groups` numbers the samples that
    stay together, from 0.
    """
    rng = np.random.default_rng(seed)
    groups = rng.permutation(groups.max() + 1)[groups]
    # Samples without any class are divided like one more class.
    bare = np.flatnonzero(np.bincount(owners, minlength=len(groups)) == 0)
    names, labels = np.unique(labels, return_inverse=True)
    owners, labels = np.append(owners, bare), np.append(labels, np.full(len(bare), len(names)))
    division = _Division(groups[owners], labels, np.bincount(groups), fraction)
    classes = rng.permutation(len(division.totals))
    classes = classes[np.diff(division.starts)[classes].argsort(kind="stable")].tolist()
    real = [label for label in classes if label < len(names)]
    for label in real:
        division.reserve(label)
    for label in classes:
        division.distribute(label)
    division.count()
    for label in real:
        division.complete(label)
    division.resize()
    return division.sides[groups] == _PART


class _Division:
    """A sparse table of how much of each class each group holds, and the side of each group."""

    def __init__(self, groups: Array, labels: Array, sizes: Array, fraction: float) -> None:
        keys, self.weights = np.unique(labels * len(sizes) + groups, return_counts=True)
        self.labels, self.groups = np.divmod(keys, len(sizes))
        self.totals, self.sizes, self.fraction = np.bincount(labels), sizes, fraction
        self.starts = np.searchsorted(self.labels, np.arange(len(self.totals) + 1))
        self._by_group = self.groups.argsort(kind="stable")
        self._group_starts = np.append(0, np.bincount(self.groups).cumsum())
        self.sides = np.full(len(sizes), _OPEN)

    def _holders(self, label: int) -> tuple[Array, Array]:
        entries = slice(*self.starts[label : label + 2])
        return self.groups[entries], self.weights[entries]

    def _contents(self, group: int) -> tuple[Array, Array]:
        entries = self._by_group[slice(*self._group_starts[group : group + 2])]
        return self.labels[entries], self.weights[entries]

    def reserve(self, label: int) -> None:
        """Give each side a group with this class. If only one has it, it goes to the rest."""
        groups, weights = self._holders(label)
        for side, fraction in ((_REST, 1 - self.fraction), (_PART, self.fraction)):
            free = np.flatnonzero(self.sides[groups] == _OPEN)
            if len(free) and side not in self.sides[groups]:
                excess = np.maximum(weights[free] - fraction * self.totals[label], 0)
                self.sides[groups[free[excess.argmin()]]] = side

    def distribute(self, label: int) -> None:
        groups, weights = self._holders(label)
        lacking = self.fraction * self.totals[label] - weights[self.sides[groups] == _PART].sum()
        free = np.flatnonzero(self.sides[groups] == _OPEN)
        # Large groups go first, so that small ones can make up for their rounding.
        free = free[np.argsort(-np.log2(weights[free]).astype(int), kind="stable")]
        rate, owed = lacking / max(weights[free].sum(), 1), 0.0
        for group, weight in zip(groups[free].tolist(), weights[free].tolist(), strict=True):
            owed += rate * weight
            self.sides[group] = side = _PART if owed >= weight / 2 else _REST
            owed -= weight * side

    def count(self) -> None:
        inside = np.bincount(self.labels, self.weights * self.sides[self.groups])
        self._held = np.stack([self.totals - inside, inside])

    def _can_move(self, group: int) -> bool:
        """Whether its side keeps each of its classes without it."""
        labels, weights = self._contents(group)
        return bool((self._held[self.sides[group], labels] > weights).all())

    def _move(self, group: int) -> None:
        labels, weights = self._contents(group)
        self._held[self.sides[group], labels] -= weights
        self.sides[group] = 1 - self.sides[group]
        self._held[self.sides[group], labels] += weights

    def complete(self, label: int) -> None:
        """Other classes may have taken all the groups of this one to one side."""
        if not self._held[:, label].all():
            for group in filter(self._can_move, self._holders(label)[0].tolist()):
                return self._move(group)

    def resize(self) -> None:
        """Bring the part to its size, by the moves that disturb the classes' fractions least."""
        wanted = self.fraction * self.totals
        size = np.clip(round(self.fraction * self.sizes.sum()), 1, self.sizes.sum() - 1)
        for tolerance in (np.ones_like(wanted), np.maximum(wanted / 10, 2)):
            lacking = int(size - self.sizes[self.sides == _PART].sum())
            sign, source = (1, _REST) if lacking > 0 else (-1, _PART)
            errors = (sign * (self._held[_PART] - wanted))[self.labels] + self.weights
            costs = np.full(len(self.sizes), -np.inf)
            np.maximum.at(costs, self.groups, errors / tolerance[self.labels])
            movable = np.flatnonzero((self.sides == source) & (costs < 1))
            for group in movable[costs[movable].argsort(kind="stable")].tolist():
                if sign * lacking <= 0:
                    break
                labels, weights = self._contents(group)
                after = sign * (self._held[_PART, labels] - wanted[labels]) + weights
                fits = self.sizes[group] < 2 * abs(lacking) and (after < tolerance[labels]).all()
                if fits and self._can_move(group):
                    self._move(group)
                    lacking -= sign * self.sizes[group]
