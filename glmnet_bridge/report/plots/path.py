"""Coefficients along the path."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9
from mizani.breaks import breaks_extended, breaks_log

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.choice import RULES
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.report.plots import style
from glmnet_bridge.study.study import Study
from glmnet_bridge.tuning.sweep import Sweep

_AXES = {
    "lambda": "λ (log scale)",
    "norm": "L1 norm of the coefficients",
    "dev": "Share of training deviance explained",
}
_MOST_LINES = 300
_MOST_PANELS = 12


def plot_path(fit: Fit | CVFit | Sweep | Study, xvar: str = "lambda", labels: int = 7) -> p9.ggplot:
    """Each coefficient as the penalty falls, on the scale of x, with a panel for each class or response.

    Parameters
    ----------
    fit : a cross-validated fit gets both choices of lambda marked; a sweep or a study shows its winning alpha
    xvar : "lambda", "norm" or "dev", as in R
    labels : how many of the largest coefficients to colour and name
    """
    fit = (fit.sweep or fit) if isinstance(fit, Study) else fit
    style.expect(
        "plot_path", fit, Fit | CVFit | Sweep, "the result of glmnet, cv_glmnet, alpha_sweep or study.tune"
    )
    checks.one_of("xvar", xvar, _AXES)
    labels = checks.whole_number("labels", labels, 0, 30)
    tuned: Any = fit.best_fit if isinstance(fit, Sweep) else fit
    path = tuned.glmnet_fit if isinstance(tuned, CVFit) else tuned
    x, outputs = _positions(path, xvar), min(len(path.path.coefs), _MOST_PANELS)
    lines = pd.concat([_lines(path, output, x, labels) for output in range(outputs)], ignore_index=True)
    colours = dict(zip(lines["predictor"][lines["named"]].unique(), cycle(style.PALETTE)))
    lines["colour"] = lines["predictor"].map(colours).where(lines["named"], style.PALE)
    lines["panel"] = style.in_order(lines["panel"])
    plot = p9.ggplot(lines, p9.aes("x", "coefficient")) + p9.annotate(
        "segment", x=x.min(), xend=x.max(), y=0, yend=0, color=style.GREY, size=0.3
    )
    if isinstance(tuned, CVFit):
        rules = style.in_order(f"lambda.{rule}" for rule in RULES)
        marks = pd.DataFrame({"x": x[[tuned.choice(rule).position for rule in RULES]], "rule": rules})
        plot += p9.geom_vline(p9.aes(xintercept="x", linetype="rule"), marks, color=style.GREY, size=0.5)
        plot += p9.scale_linetype_manual(values=["solid", "dashed"])
    draw = p9.geom_path if len(x) > 1 else p9.geom_point
    for named, size in ((False, 0.4), (True, 0.8)):
        if len(part := lines[lines["named"] == named]):
            plot += draw(p9.aes(group="predictor", color="colour"), part, size=size)
    return (
        plot
        + _names(lines, x, outputs, "right" if xvar == "lambda" else "left")
        + p9.scale_color_identity()
        + p9.scale_y_continuous(labels=style.number_labels)
        + _words(path, xvar, outputs)
        + (style.panels("panel", outputs, "free_y", across=2) if outputs > 1 else style.theme(height=4.8))
        + _x_scale(x, xvar)
    )


def _positions(fit: Fit, xvar: str) -> Floats:
    if xvar == "lambda":
        return -np.log10(style.on_log_axis(fit.lambdas, fit.lambdas))
    return np.abs(fit.path.coefs[:, 1:]).sum(axis=(0, 1)) if xvar == "norm" else fit.dev_ratio


def _lines(fit: Fit, output: int, x: Floats, labels: int) -> pd.DataFrame:
    slopes = fit.path.coefs[output, 1:]
    sizes = np.abs(slopes).max(axis=1)
    kept = np.argsort(-sizes, kind="stable")[: np.clip(np.count_nonzero(sizes), 1, _MOST_LINES)]
    named = (np.arange(len(kept)) < labels) & (sizes[kept] > 0)
    return pd.DataFrame(
        {
            "panel": style.literal(fit.labels[output]) if fit.family.multivariate else "",
            "predictor": np.repeat(np.array(fit.feature_names)[kept], len(x)),
            "lambda_": np.tile(fit.lambdas, len(kept)),
            "x": np.tile(x, len(kept)),
            "coefficient": slopes[kept].ravel(),
            "named": np.repeat(named, len(x)),
        }
    )


def _names(lines: pd.DataFrame, x: Floats, outputs: int, align: str) -> list[Any]:
    """Names beyond the paths' ends, moved apart, each with a line back to its path."""
    ends = lines[lines["named"]].groupby(["panel", "predictor"], observed=True).tail(1)
    if ends.empty:
        return []
    ends = ends.sort_values("coefficient").assign(label=lambda rows: rows["predictor"].map(style.literal))
    spans = lines.groupby("panel", observed=True)["coefficient"].agg(
        lambda v: max(v.max(), 0) - min(v.min(), 0)
    )
    for panel, rows in ends.groupby("panel", observed=True):
        gap = spans[panel] * (0.055 if outputs == 1 else 0.1)
        ends.loc[rows.index, "height"] = _apart(rows["coefficient"].to_numpy(), gap)
    width = np.ptp(x) or 1.0
    # Each letter takes about this share of a panel's width.
    room = min(0.6, (0.012 if outputs == 1 else 0.021) * (ends["label"].str.len().max() + 1))
    ends["start"] = x.max() + 0.04 * width
    size = 9 if outputs == 1 else 7.5
    return [
        p9.geom_segment(
            p9.aes(xend="start", yend="height", color="colour"), ends, size=0.3, linetype="dotted"
        ),
        p9.geom_text(p9.aes("start", "height", label="label", color="colour"), ends, ha=align, size=size),
        p9.expand_limits(x=x.max() + width * (0.04 + room / (1 - room))),
    ]


def _apart(heights: Floats, gap: float) -> Floats:
    """The heights nearest to these rising ones that are at least `gap` apart."""
    from scipy.optimize import isotonic_regression

    steps = gap * np.arange(len(heights))
    return isotonic_regression(heights - steps).x + steps


def _x_scale(x: Floats, xvar: str) -> p9.scale_x_continuous:
    """Breaks under the paths only, not under the names."""
    low, high = x.min(), x.max()
    if xvar == "lambda":
        values = np.asarray(breaks_log(5)((10**-high, 10**-low)))
        breaks = -np.log10(values)
    else:
        values = breaks = np.asarray(breaks_extended(6)((low, high)))
    inside = (breaks >= low - 1e-9) & (breaks <= high + 1e-9)
    texts = (style.lambda_labels if xvar == "lambda" else style.number_labels)(values[inside])
    # Lambda rises to the right, as in plot_loss, so its paths end on the left.
    scale = p9.scale_x_reverse if xvar == "lambda" else p9.scale_x_continuous
    return scale(breaks=breaks[inside].tolist(), labels=texts, expand=(0.02, 0))


def _words(fit: Fit, xvar: str, outputs: int) -> p9.labs:
    used = np.count_nonzero(fit.path.coefs[:, 1:].any(axis=(0, 2)))
    remarks = [f"{used:,} of {len(fit.feature_names):,} columns enter the model; the largest are named"]
    if used > _MOST_LINES:
        remarks.append(f"the largest {_MOST_LINES} are drawn")
    if outputs < len(fit.path.coefs):
        remarks.append(f"the first {outputs} of {len(fit.path.coefs)} outputs")
    return p9.labs(
        title=f"Coefficient paths: {fit.family}, {style.alpha_name(fit.alpha)}",
        subtitle="; ".join(remarks),
        x=_AXES[xvar],
        y="Coefficient",
    )
