"""Cross-validation of Dask frames and arrays."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints
from glmnet_bridge.core.errors import InputError, listing
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.folds import Folds
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.core.r_random import resolve_seed
from glmnet_bridge.data.columns import labelled_rows
from glmnet_bridge.data.design import Design, fingerprint, refuse_missing
from glmnet_bridge.data.partitions import (
    Part,
    Survey,
    hashed_folds,
    reduce_delayed,
    scramble,
    split_partitions,
)
from glmnet_bridge.data.response import read_response
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.models.cv_plan import read_plan
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.models.options import read_family, read_penalty, read_settings
from glmnet_bridge.models.specification import Specification, read_offset, read_weights

if TYPE_CHECKING:
    from glmnet_bridge.engines.python.partitioned import PartitionedData

_MOST_FOLDS = 100


def cross_validate_dask(
    x: Any, y: Any, family: Any, alphas: Sequence[float], options: Mapping[str, Any]
) -> list[CVFit]:
    """A `CVFit` for each alpha, from passes over the partitions on Dask's current scheduler."""
    from glmnet_bridge.engines.python.engine import PythonEngine
    from glmnet_bridge.engines.python.partitioned import PartitionedData

    family = read_family(family, options)
    _refuse_unsupported(family, y, options)
    parts = split_partitions(
        x, {"y": y, **{role: options.get(role) for role in ("weights", "offset", "foldid")}}
    )
    partitions = DaskPartitions.survey(parts, family, options)
    coder = partitions.coder
    sizes, digest = partitions.count_folds()
    folds = replace(Folds.from_codes(np.arange(len(sizes)), coder.fold_labels, coder.seed), digest=digest)
    folds = replace(folds, group=np.empty(0, dtype=np.intp))
    plan = read_plan(coder.template, folds, sizes.mean(), options)
    if not plan.grouped or plan.keep or plan.measure == "auc":
        raise InputError(
            "AUC, keep=True and grouped=False need all rows at once. Leave them out for Dask data."
        )
    data = PartitionedData(coder.template, partitions, sizes)
    _check_training_sets(data, folds)
    spec = Specification(coder.template, coder.design, coder.classes, np.empty(0))
    fits = []
    for alpha, result in zip(alphas, data.cross_validate(alphas, plan), strict=True):
        fit = replace(
            Fit.of(spec, alpha, result.path, PythonEngine.info), nobs=int(sizes.sum()), training=None
        )
        fits.append(CVFit(fit, plan, result.curve, result.relaxed))
    return fits


@dataclass(frozen=True)
class Coder:
    """Turns a partition into a problem and its fold codes. `template` is the problem without rows."""

    template: Problem
    design: Design
    classes: tuple[Any, ...]
    fold_labels: tuple[Any, ...]
    #: None if the folds come from a column.
    seed: int | None

    def problem(self, part: Part) -> Problem:
        x, family = self.design.transform(part["x"]), self.template.family
        refuse_missing(x, fingerprint(x), self.design, part["x"])
        response = read_response(part["y"], family, x.shape[0], labels=self.classes)
        offset = read_offset("offset", part.get("offset"), x.shape[0], family, 1)
        weights = read_weights(part.get("weights"), response, may_be_zero=True)
        return replace(self.template, x=x, y=response.y, weights=weights, offset=offset)

    def folds(self, part: Part, rows: range) -> Ints:
        if self.seed is not None:
            return hashed_folds(np.arange(rows.start, rows.stop), len(self.fold_labels), self.seed) - 1
        labels, codes = labelled_rows("foldid", part["foldid"], len(rows))
        return np.array([self.fold_labels.index(label) for label in labels])[codes]


@dataclass(frozen=True)
class DaskPartitions:
    """The partitions that have rows, with those rows' positions."""

    parts: list[tuple[Any, range]]
    coder: Coder

    @classmethod
    def survey(cls, parts: list[Any], family: Family, options: Mapping[str, Any]) -> "DaskPartitions":
        """One pass, for the partitions' lengths and all levels and labels."""
        import dask

        settings, has_folds = read_settings(family, options), options.get("foldid") is not None
        labelled = ["y"] * family.has_classes + ["foldid"] * has_folds
        coding = options.get("coding", "treatment")
        found = reduce_delayed(
            [dask.delayed(Survey.of)(part, coding, labelled) for part in parts], Survey.join
        )
        if found.design is None:
            raise InputError("x has no rows.")
        width = len(found.design.names)
        offset = None if options.get("offset") is None else np.empty((0, 1))
        penalty = read_penalty(found.design, width, options)
        template = Problem(
            np.empty((0, width)), np.empty((0, 1)), np.empty(0), offset, family, penalty, settings
        )
        classes = found.labels.get("y", ())
        if family.has_classes:
            classes = read_response(
                np.array(classes, dtype=object), family, len(classes), options.get("event")
            ).labels
        count = len(found.labels["foldid"]) if has_folds else options.get("nfolds", 10)
        count = checks.whole_number("With Dask data, the number of folds", count, 3, _MOST_FOLDS)
        seed = None if has_folds else resolve_seed(options.get("seed"))
        coder = Coder(
            template, found.design, classes, found.labels.get("foldid", tuple(range(1, count + 1))), seed
        )
        stops = np.cumsum(found.rows).tolist()
        return cls(
            [pair for pair in zip(parts, map(range, [0, *stops], stops), strict=False) if pair[1]], coder
        )

    def total(self, function: Callable[..., tuple[Any, ...]], *arguments: Any) -> tuple[Any, ...]:
        return self._sum(_Job(self.coder, function, arguments).on_rows)

    def count_folds(self) -> tuple[Ints, str]:
        """The folds' sizes, and a hash of the folds that does not depend on the partitioning."""
        sizes, checksum = self._sum(_Job(self.coder, _count, ()).on_folds, reads_rows=self.coder.seed is None)
        return sizes, f"{checksum % 2**64:016x}"

    def _sum(self, job: Callable[[Any, range], tuple[Any, ...]], reads_rows: bool = True) -> tuple[Any, ...]:
        import dask

        # As one node of the graph, the job's arrays are sent once to each worker.
        shared = dask.delayed([job], traverse=False)
        tasks = [dask.delayed(_run)(shared, part if reads_rows else {}, rows) for part, rows in self.parts]
        return reduce_delayed(tasks, _add)


@dataclass(frozen=True)
class _Job:
    coder: Coder
    function: Callable[..., tuple[Any, ...]]
    arguments: tuple[Any, ...]

    def on_rows(self, part: Part, rows: range) -> tuple[Any, ...]:
        try:
            problem = self.coder.problem(part)
        except InputError as error:
            raise InputError(f"In the partition that starts at row {rows.start:,}: {error}") from None
        return self.function(problem, self.coder.folds(part, rows), *self.arguments)

    def on_folds(self, part: Part, rows: range) -> tuple[Any, ...]:
        return self.function(self.coder.folds(part, rows), rows, len(self.coder.fold_labels))


def _run(job: list[Callable[[Part, range], tuple[Any, ...]]], part: Part, rows: range) -> tuple[Any, ...]:
    return job[0](part, rows)


def _add(*results: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(reduce(operator.add, items) for items in zip(*results, strict=True))


def _count(codes: Ints, rows: range, folds: int) -> tuple[Ints, int]:
    checksum = scramble(np.arange(rows.start, rows.stop) * folds + codes, 0).sum()
    return np.bincount(codes, minlength=folds), int(checksum)


def _refuse_unsupported(family: Family, y: Any, options: Mapping[str, Any]) -> None:
    if y is None:
        raise InputError("y is missing. Pass the outcome after x.")
    if family.multivariate or not family.separable:
        raise InputError(f"Family {family} needs its data in memory. Call compute() on them first.")
    if callable(options.get("exclude")) or options.get("data") is not None:
        raise InputError("Formulas and exclude functions need their data in memory. Call compute() first.")
    checks.one_of("With Dask data, engine", options.get("engine", "auto"), ("auto", "python"))


def _check_training_sets(data: "PartitionedData", folds: Folds) -> None:
    """The checks of `core.validation`, as far as sums can make them."""
    from glmnet_bridge.engines.python.data import LARGEST_GRAM

    problem, width = data.problem, data.width
    if not 0 < width < LARGEST_GRAM:
        raise InputError(f"x has {width:,} coded columns; with Dask data the limit is {LARGEST_GRAM - 1:,}.")
    if empty := [
        label for label, weight in zip(folds.labels, data.moments.weight, strict=True) if not weight
    ]:
        raise InputError(f"Fold {listing(empty)} has no row with a positive weight. Use fewer folds.")
    penalised = (problem.penalty.factor > 0) & ~problem.penalty.excluded
    for label, variance in zip(folds.labels, data.moments.merge(folds.train).variance, strict=True):
        if not (variance[width] and variance[:width][penalised].any()):
            raise InputError(
                f"Without fold {label!r}, y or else every penalised predictor is constant. "
                "Give a foldid that spreads the rare rows over the folds, or add data."
            )
