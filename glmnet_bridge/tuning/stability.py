"""Selection stability: how often each predictor is chosen when the rows and the folds change."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Unpack

import pandas as pd

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Ints
from glmnet_bridge.core.choice import RULES
from glmnet_bridge.core.crossval import CVPlan
from glmnet_bridge.core.engine import Engine
from glmnet_bridge.data.design import Encoder
from glmnet_bridge.engines.choose import get_engine
from glmnet_bridge.models.cv_fit import Choice
from glmnet_bridge.models.fitting import cross_validate
from glmnet_bridge.models.options import CVOptions, refuse_unknown
from glmnet_bridge.models.specification import Specification, specify
from glmnet_bridge.tuning.parallel import spread
from glmnet_bridge.tuning.resampling import FoldDrawer, folds_for_repeats, plan_shuffles, prepared_on
from glmnet_bridge.tuning.summary import Summarised, seed_phrase
from glmnet_bridge.tuning.sweep import Sweep

_SHOWN = 20


class _Used(NamedTuple):
    """A column in one fit. With several classes or responses it can have both signs."""

    name: str
    source: str
    positive: bool
    negative: bool


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Summarised):
    """The result of `selection_stability`.

    Attributes
    ----------
    table : for each coded column (`predictor`), most often chosen first: the share of fits that use it
        (`frequency`), the shares in which it is `positive` and `negative`, its `source` column or term,
        and the share of fits that use any column of that source (`source_frequency`)
    choices : the alpha and lambda that each repeat selected
    fits : how many fits were counted: repeats × folds
    """

    table: pd.DataFrame
    choices: pd.DataFrame
    fits: int
    seed: int | None
    engine: str
    engine_version: str

    def _summary(self) -> tuple[str, pd.DataFrame, list[str]]:
        title = (
            f"selection_stability: {self.fits} fits in {len(self.choices)} repeats{seed_phrase(self.seed)}, "
            f"engine {self.engine} ({self.engine_version})"
        )
        sentences = []
        if len(self.table) > _SHOWN:
            sentences.append(f"... and {len(self.table) - _SHOWN:,} more in .table")
        if ridge := int((self.choices["alpha"] == 0).sum()):
            sentences.append(f"Ridge, which keeps every predictor, was selected in {ridge} of the repeats.")
        return title, self.table[["predictor", "frequency", "positive", "negative"]].head(_SHOWN), sentences


def selection_stability(
    x: Any,
    y: Any = None,
    alphas: Sequence[float] = (1.0,),
    rule: str = "min",
    *,
    repeats: int = 10,
    family: Any = "gaussian",
    n_jobs: int | None = None,
    **options: Unpack[CVOptions],
) -> Stability:
    """Count how often each predictor is chosen over folds and repeats.

    Each repeat selects an alpha and a lambda on its own folds, then fits that choice on each fold's
    training rows. The arguments are those of `repeated_sweep`, but the default is the lasso alone.
    """
    refuse_unknown(options, CVOptions)
    spec, draw = specify(x, y, family, options), folds_for_repeats(options, repeats)
    return run_stability(spec, alphas, rule, options, draw, repeats, n_jobs)


def run_stability(
    spec: Specification,
    alphas: Sequence[float],
    rule: str,
    options: CVOptions,
    draw: FoldDrawer,
    repeats: int,
    n_jobs: int | None = None,
    encoder_on: Callable[[Ints], Encoder] | None = None,
) -> Stability:
    """`selection_stability` on a problem that is already checked, with folds from `draw`.

    `encoder_on(train)` names the columns of `spec.prepare(train)`, where those depend on the rows.
    """
    alphas, rule = checks.mixing_values("alphas", alphas), checks.one_of("rule", rule, RULES)
    plans, engine = plan_shuffles(spec, options, draw, repeats), options.get("engine", "auto")
    task = partial(_select, spec, alphas, rule, encoder_on or (lambda train: spec.encoder))
    choices, by_repeat = zip(*spread("Repeats", task, plans, engine, n_jobs), strict=True)
    chosen = pd.DataFrame(choices).rename(columns={"lambda_": "lambda"})[["alpha", "lambda", "cvm", "nzero"]]
    fits = [used for repeat in by_repeat for used in repeat]
    table = _tabulate(spec.encoder, fits)
    return Stability(table, chosen, len(fits), plans[0].folds.seed, *get_engine(engine).info)


def _select(
    spec: Specification,
    alphas: Sequence[float],
    rule: str,
    encoder_on: Callable[[Ints], Encoder],
    plan: CVPlan,
    engine: Engine,
) -> tuple[Choice, list[list[_Used]]]:
    """A repeat's choice, and the columns that it uses on each fold's training rows."""
    sweep = Sweep(dict(zip(alphas, cross_validate(spec, alphas, plan, engine), strict=True)), rule)
    # A few larger lambdas lead the solver to the chosen one.
    lambdas = sweep.best_fit.lambdas[sweep.best.position :: -8][::-1].copy()
    fits = []
    for fold in range(len(plan.folds)):
        train = plan.folds.train_rows(fold)
        problem = prepared_on(spec, train).rows(train).with_settings(lambdas=lambdas, relax=False)
        slopes = engine.fit_paths(problem, [sweep.best.alpha])[0].coefs[:, 1:, -1]
        encoder, high, low = encoder_on(train), slopes.max(axis=0), slopes.min(axis=0)
        columns = zip(encoder.names, encoder.sources, high > 0, low < 0, strict=True)
        fits.append([_Used(*column) for column in columns if any(column[2:])])
    return sweep.best, fits


def _tabulate(encoder: Encoder, fits: list[list[_Used]]) -> pd.DataFrame:
    used = [column for fit in fits for column in fit]
    sources = dict(zip(encoder.names, encoder.sources, strict=True)) | {c.name: c.source for c in used}
    counts = {
        "frequency": Counter(column.name for column in used),
        "positive": Counter(column.name for column in used if column.positive),
        "negative": Counter(column.name for column in used if column.negative),
    }
    by_source = Counter(source for fit in fits for source in {column.source for column in fit})
    table = pd.DataFrame({"predictor": list(sources)})
    for heading, count in counts.items():
        table[heading] = [count[name] / len(fits) for name in sources]
    table["source"] = list(sources.values())
    table["source_frequency"] = [by_source[source] / len(fits) for source in sources.values()]
    return table.sort_values("frequency", ascending=False, kind="stable", ignore_index=True)
