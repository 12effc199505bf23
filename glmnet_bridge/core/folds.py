"""Which rows each fold trains on and is scored on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints, Mask
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.r_random import RStream


@dataclass(frozen=True)
class Folds:
    """Rows fall into groups, and each fold trains on some groups and is scored on others.

    In ordinary cross-validation the groups are the folds. Forward-only folds need the general form.

    Attributes
    ----------
    group : (n,) codes from 0
    train, test : (folds, groups)
    labels : what the user calls each fold, for messages
    seed : the seed that drew the folds, if one did
    digest : stands for `hash` where the rows are too many to list, and `group` is empty
    """

    group: Ints
    train: Mask
    test: Mask
    labels: tuple[object, ...]
    seed: int | None = None
    digest: str | None = None

    @classmethod
    def from_codes(cls, codes: Ints, labels: Sequence[object] = (), seed: int | None = None) -> "Folds":
        """Ordinary folds from codes 0 … K − 1."""
        held_out = np.eye(int(codes.max()) + 1, dtype=bool)
        if len(held_out) < 3:
            raise InputError(f"Cross-validation needs at least 3 folds; foldid has {len(held_out)}.")
        return cls(codes, ~held_out, held_out, tuple(labels or range(1, len(held_out) + 1)), seed)

    @classmethod
    def draw(cls, n: int, nfolds: int, seed: int, stream: RStream | None = None) -> "Folds":
        """The folds of R's `set.seed(seed); cv.glmnet(...)`, or the next ones from `stream`."""
        nfolds = checks.whole_number("nfolds", nfolds, 3)
        if nfolds > n:
            raise InputError(f"nfolds is {nfolds}, but there are only {n} rows. Use at most {n} folds.")
        return cls.from_codes((stream or RStream(seed)).permutation(n) % nfolds, seed=seed)

    @classmethod
    def from_splits(cls, n: int, splits: Sequence[tuple[Ints, Ints]], seed: int | None = None) -> "Folds":
        """Folds from (training rows, scored rows) pairs. No row may be scored twice."""
        group = np.zeros(n, dtype=np.intp)
        roles = np.zeros((len(splits), n), dtype=np.int8)
        for role, (train, test) in zip(roles, splits, strict=True):
            role[train], role[test] = 1, 2
            group = np.unique(3 * group + role, return_inverse=True)[1]
        roles = roles[:, np.unique(group, return_index=True)[1]]
        return cls(group, roles == 1, roles == 2, tuple(range(1, len(splits) + 1)), seed)

    def __len__(self) -> int:
        return len(self.train)

    def train_rows(self, fold: int) -> Ints:
        return np.flatnonzero(self.train[fold][self.group])

    def test_rows(self, fold: int) -> Ints:
        return np.flatnonzero(self.test[fold][self.group])

    @cached_property
    def foldid(self) -> Ints:
        """The fold, from 1, in which each row is scored; 0 for a row that is only trained on."""
        return np.where(self.test.any(axis=0), self.test.argmax(axis=0) + 1, 0)[self.group]

    @property
    def is_partition(self) -> bool:
        """Whether `foldid` says it all, as R's `cv.glmnet` assumes."""
        return len(self) >= 3 and bool((self.train != self.test).all() and self.test.any(axis=0).all())

    @cached_property
    def hash(self) -> str:
        """Equal for equal folds, so that results can be shown to be comparable."""
        if self.digest:
            return self.digest
        digest = hashlib.sha256(self.foldid.astype("<i4").tobytes())
        if not self.is_partition:
            digest.update(np.packbits(self.train[:, self.group]).tobytes())
        return digest.hexdigest()[:16]
