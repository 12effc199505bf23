"""Cross-validated loss against lambda."""

from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from glmnet_bridge.core.choice import RULES
from glmnet_bridge.core.display import shown
from glmnet_bridge.core.measures import LABELS, higher_is_better
from glmnet_bridge.models.cv_fit import Choice, CVFit
from glmnet_bridge.report.plots import style
from glmnet_bridge.study.study import Study
from glmnet_bridge.tuning.sweep import Sweep

_COUNTS_SHOWN = 6


def plot_loss(result: CVFit | Sweep | Study) -> p9.ggplot:
    """The cross-validated measure with a band of one standard error, both choices of lambda, and the winner.

    Each alpha has a panel with its own lambda axis, since ridge's lambdas are far larger than the
    lasso's. The panels share the loss axis. The counts along the top are the non-zero coefficients.
    """
    result = (result.sweep or result) if isinstance(result, Study) else result
    style.expect("plot_loss", result, CVFit | Sweep, "the result of cv_glmnet, alpha_sweep or study.tune")
    sweep: Any = Sweep({result.alpha: result}) if isinstance(result, CVFit) else result
    fits, best = list(sweep.fits.values()), sweep.best
    curves, marks = _stack(map(_curves, fits)), _stack(map(_marks, fits))
    low, high = _loss_range(curves, sweep)
    counts = _stack(map(_counts, fits)).assign(cvm=high + 0.07 * (high - low))
    winner = _located(sweep.best_fit, [best.lambda_], cvm=best.cvm)
    winner["panel"] = winner["panel"].astype(curves["panel"].dtype)
    banded = curves[curves["banded"]]
    return (
        p9.ggplot(curves[curves["cvm"].between(low, high)], p9.aes("lambda_", "cvm"))
        + p9.geom_ribbon(
            p9.aes(ymin="cvlo", ymax="cvup"),
            banded.assign(cvlo=banded["cvlo"].clip(low, high), cvup=banded["cvup"].clip(low, high)),
            fill=style.BLUE,
            alpha=0.15,
        )
        + p9.geom_hline(yintercept=best.cvm, color=style.RED, size=0.3, alpha=0.6)
        + p9.geom_segment(
            p9.aes("lambda_", "low", xend="lambda_", yend="high", linetype="rule"),
            marks.assign(low=low, high=high),
            color=style.GREY,
            size=0.5,
        )
        + _lines(bool(sweep.best_fit.relaxed))
        + p9.geom_point(data=winner, color=style.RED, size=3)
        + p9.geom_text(p9.aes(label="nzero"), counts, size=8, color=style.GREY)
        + p9.scale_x_log10(labels=style.lambda_labels, expand=(0.07, 0))
        + p9.scale_y_continuous(labels=style.number_labels)
        + p9.scale_linetype_manual(values=["solid", "dashed"])
        + _words(sweep, best, sweep is result)
        + style.panels("panel", len(fits), "free_x")
    )


def _stack(frames: Any) -> pd.DataFrame:
    table = pd.concat(frames, ignore_index=True)
    return table.assign(panel=style.in_order(table["panel"]))


def _located(fit: CVFit, lambdas: Any, **columns: Any) -> pd.DataFrame:
    lambdas = style.on_log_axis(lambdas, fit.lambdas)
    return pd.DataFrame(
        {"panel": style.alpha_name(fit.alpha), "alpha": fit.alpha, "lambda_": lambdas, **columns}
    )


def _curves(fit: CVFit) -> pd.DataFrame:
    frames = [
        _located(fit, fit.lambdas, cvm=curve.cvm, cvlo=curve.cvm - curve.cvsd, cvup=curve.cvm + curve.cvsd)
        .assign(gamma=f"γ {gamma:g}", banded=gamma == fit.gamma_min)
        .loc[np.isfinite(curve.cvm + curve.cvsd)]
        for gamma, curve in (fit.relaxed or {1.0: fit.curve}).items()
    ]
    return pd.concat(frames)


def _marks(fit: CVFit) -> pd.DataFrame:
    rules = style.in_order(f"lambda.{rule}" for rule in RULES)
    return _located(fit, [fit.choice(rule).lambda_ for rule in RULES], rule=rules)


def _counts(fit: CVFit) -> pd.DataFrame:
    most = _COUNTS_SHOWN if fit.nzero.max() < 1000 else _COUNTS_SHOWN - 2
    positions = np.unique(np.linspace(0, len(fit.lambdas) - 1, most).round().astype(int))
    return _located(fit, fit.lambdas[positions], nzero=fit.nzero[positions])


def _loss_range(curves: pd.DataFrame, sweep: Sweep) -> tuple[float, float]:
    """An overfitted end can have a loss so large that the minimum would look flat; it is cut off."""
    low, high = curves["cvlo"].min(), curves["cvup"].max()
    if not higher_is_better(sweep.type_measure):
        at_start = curves.groupby("panel", observed=True)["cvup"].first().max()
        high = min(high, low + 4 * (max(at_start, sweep.best.cvm + sweep.best.cvsd) - low))
    return (low, high) if high > low else (low - 0.5, low + 0.5)


def _lines(relaxed: bool) -> list[Any]:
    if not relaxed:
        return [p9.geom_line(color=style.BLUE, size=0.9)]
    return [p9.geom_line(p9.aes(color="gamma"), size=0.7), p9.scale_color_cmap_d("viridis_r")]


def _words(sweep: Sweep, best: Choice, selects: bool) -> p9.labs:
    fit, measure = sweep.best_fit, LABELS[sweep.type_measure]
    gamma = f", gamma {best.gamma:g}" if fit.relaxed else ""
    name, point = style.alpha_name(best.alpha), "the selected model" if selects else "lambda.min"
    # A single fit selects nothing: its caller chooses between the two lambdas.
    choices = f"{name.capitalize()}: lambda.min = {fit.lambda_min:.5g}, lambda.1se = {fit.lambda_1se:.5g}"
    rule = f"rule {sweep.rule!r}; " if selects else ""
    # R's own object does not record its folds.
    folds = f"{len(fit.plan.folds)}-fold " if fit.plan.folds.test.any() else ""
    return p9.labs(
        title=f"Selected: {name}, λ = {best.lambda_:.5g}{gamma}" if selects else choices,
        subtitle=f"{measure} {shown(best.cvm, 6)} by {folds}cross-validation; "
        f"{best.nzero:,} non-zero; {rule}engine {sweep.engine}",
        x="λ (log scale)" + ("" if fit.lambdas.all() else "; the leftmost point is λ = 0"),
        y=f"{measure} (CV)",
        caption=f"Band: one standard error. Along the top: non-zero coefficients. Point: {point}.",
    )
