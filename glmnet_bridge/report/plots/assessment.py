"""A model's predictions against the outcomes of the test rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from glmnet_bridge.core import checks
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.families.cox import EVENT, Cox
from glmnet_bridge.report.plots import style
from glmnet_bridge.study.assessment import Assessment

_MOST_POINTS = 2000
_MOST_PANELS = 12
_Z = 1.959964
_COX_CAPTION = "Expected events use the test rows' own baseline hazard."


def plot_deciles(assessment: Assessment, bins: int = 10) -> p9.ggplot:
    """Actual against expected outcomes, in groups of equal weight from the lowest predictions to the highest.

    With an exposure, the rows are ranked and grouped by rate, and both lines are per unit of exposure.
    """
    groups = _each("plot_deciles", assessment, lambda rows: _binned(rows, bins))
    lines = groups.melt(["panel", "group"], ["actual", "expected"], "kind", "mean")
    unit = "Mean outcome" if assessment.exposure is None else "Outcome per unit of exposure"
    return (
        p9.ggplot(lines, p9.aes("group", "mean", color="kind", shape="kind"))
        + (p9.geom_line(size=0.7) if len(groups) > groups["panel"].nunique() else None)
        + p9.geom_point(size=2.5)
        + p9.scale_color_manual(values=[style.BLUE, style.RED])
        + p9.scale_x_continuous(breaks=range(1, bins + 1, (bins + 9) // 10))
        + p9.scale_y_continuous(labels=style.number_labels)
        + p9.labs(x="Group of test rows, from low predictions to high", y=unit, caption=_balance(assessment))
        + (p9.labs(y="Events per row", caption=_COX_CAPTION) if isinstance(assessment.family, Cox) else None)
        + _frame(assessment, "Actual against expected", groups, "free_y")
    )


def plot_residuals(assessment: Assessment) -> p9.ggplot:
    """Actual less expected against the prediction, with means by decile. For Cox, martingale residuals."""
    points = _each("plot_residuals", assessment, lambda rows: _thinned(rows.sort_values("score")))
    means = _each("plot_residuals", assessment, lambda rows: _binned(rows, 10))
    is_cox = isinstance(assessment.family, Cox)
    per = "" if assessment.exposure is None else ", per unit of exposure"
    remark = f"; {_MOST_POINTS:,} of the rows are drawn" if assessment.rows > _MOST_POINTS else ""
    return (
        p9.ggplot(points, p9.aes("score", "actual - expected"))
        + p9.geom_hline(yintercept=0, color=style.GREY, size=0.4)
        + p9.geom_point(color=style.BLUE, alpha=0.35, size=1.2, stroke=0, raster=True)
        + p9.geom_point(data=means, color=style.RED, size=2.5, shape="D")
        + (p9.scale_x_log10 if is_cox else p9.scale_x_continuous)(labels=style.number_labels)
        + p9.scale_y_continuous(labels=style.number_labels)
        + p9.labs(
            x="Relative risk (log scale)" if is_cox else f"Prediction{per}",
            y=f"Actual − expected{per}",
            caption=f"Diamonds: means by decile{remark}.",
        )
        + _frame(assessment, "Residuals", means, "free")
    )


def plot_lift(assessment: Assessment) -> p9.ggplot:
    """The mean outcome in the share of rows with the highest predictions, over the mean of all rows.

    An outcome that can be negative has no meaningful ratio, so then the difference is drawn.
    """
    style.expect("plot_lift", assessment, Assessment, "the result of study.assess")
    outcomes = _outcomes(assessment)[0]
    as_ratio = (outcomes >= 0).all() and outcomes.any(axis=0).all()

    def lift(rows: pd.DataFrame) -> pd.DataFrame:
        sums = _from_the_top(rows)
        share, mean = sums["weight"] / sums["weight"].iloc[-1], sums["actual"] / sums["weight"]
        table = pd.DataFrame(
            {"share": share, "lift": mean / mean.iloc[-1] if as_ratio else mean - mean.iloc[-1]}
        )
        # The first few rows alone are mostly noise, and would set the scale.
        return _thinned(table[share >= 0.02])

    curve, whole = _each("plot_lift", assessment, lift), "rows" if assessment.exposure is None else "exposure"
    return (
        p9.ggplot(curve, p9.aes("share", "lift"))
        + p9.geom_hline(yintercept=float(as_ratio), color=style.GREY, linetype="dashed")
        + (p9.geom_line if len(curve) > curve["panel"].nunique() else p9.geom_point)(
            color=style.BLUE, size=0.9
        )
        + p9.scale_x_continuous(limits=(0, 1), labels=style.percent_labels)
        + p9.scale_y_continuous(labels=style.number_labels)
        + p9.labs(
            x=f"Share of test {whole}, highest predictions first",
            y=f"Mean outcome {'÷' if as_ratio else '−'} overall mean",
        )
        + _frame(assessment, "Cumulative lift", curve, "free_y")
    )


def plot_calibration(assessment: Assessment, bins: int = 10) -> p9.ggplot:
    """For classes: the observed share against the predicted probability, with 95% Wilson intervals."""
    groups = _each("plot_calibration", assessment, lambda rows: _binned(rows, bins), classes=True)
    share, size = groups["actual"].clip(0, 1), groups["effective_rows"]
    centre, reach = (
        share + _Z**2 / (2 * size),
        _Z * np.sqrt(share * (1 - share) / size + (_Z / size) ** 2 / 4),
    )
    groups = groups.assign(
        low=(centre - reach) / (1 + _Z**2 / size), high=(centre + reach) / (1 + _Z**2 / size)
    )
    return (
        p9.ggplot(groups, p9.aes("expected", "actual"))
        + p9.geom_abline(color=style.GREY, linetype="dashed")
        + p9.geom_pointrange(p9.aes(ymin="low", ymax="high"), color=style.BLUE, size=0.6)
        + p9.expand_limits(x=0, y=0)
        + p9.labs(
            x="Predicted probability",
            y="Observed share",
            caption="Bars: 95% intervals, for independent rows.",
        )
        + _frame(assessment, "Calibration", groups)
    )


def plot_roc(assessment: Assessment) -> p9.ggplot:
    """For classes: the ROC curve and the area under it; with several classes, each against the rest."""

    def roc(rows: pd.DataFrame) -> pd.DataFrame:
        sums = _from_the_top(rows)
        hits, alarms = np.append(0, sums["actual"]), np.append(0, sums["weight"] - sums["actual"])
        if min(hits[-1], alarms[-1]) <= 0:
            return pd.DataFrame(columns=["fpr", "tpr", "auc"], dtype=float)
        tpr, fpr = hits / hits[-1], alarms / alarms[-1]
        return _thinned(pd.DataFrame({"fpr": fpr, "tpr": tpr, "auc": np.trapezoid(tpr, fpr)}))

    curve = _each("plot_roc", assessment, roc, classes=True)
    if curve.empty:
        raise InputError("The test rows hold only one class, so there is no ROC curve. Use plot_calibration.")
    areas = curve.drop_duplicates("panel").assign(label=lambda rows: rows["auc"].map("AUC {:.3f}".format))
    return (
        p9.ggplot(curve, p9.aes("fpr", "tpr"))
        + p9.geom_abline(color=style.GREY, linetype="dashed")
        + p9.geom_path(color=style.BLUE, size=0.9)
        + p9.geom_text(p9.aes(label="label"), areas.assign(fpr=0.98, tpr=0.06), ha="right", size=10)
        + p9.scale_x_continuous(labels=style.number_labels)
        + p9.labs(x="False positive rate", y="True positive rate")
        + _frame(assessment, "ROC curve", curve)
    )


def _outcomes(assessment: Assessment) -> tuple[Any, Any]:
    """The actual and the expected outcomes, each (n, outputs)."""
    if not assessment.has_rows:
        raise InputError(
            "This assessment was read from the ledger, which holds no rows. Call assess(new_data) again to "
            "plot it."
        )
    observed, predicted = (
        np.reshape(a, (assessment.rows, -1)) for a in (assessment.observed, assessment.predicted)
    )
    if not isinstance(assessment.family, Cox):
        return observed, predicted
    # The partial likelihood's gradient is each row's expected number of events less its actual one.
    weights, events = assessment.weights, observed[:, [EVENT]]
    likelihood = assessment.family.likelihood(observed)
    gradient = likelihood.loss_and_gradient(np.log(predicted).T[None], weights)[1].ravel()
    return events, events + (gradient / np.where(weights > 0, weights, 1))[:, None]


def _balance(assessment: Assessment) -> str:
    """The ratio of the totals, where one outcome that can't be negative gives it a meaning."""
    actual, expected = _outcomes(assessment)
    totals = assessment.weights @ np.column_stack([actual, expected])
    if len(totals) > 2 or (actual < 0).any() or totals[1] <= 0:
        return ""
    return f"Over all test rows, actual is {totals[0] / totals[1]:.1%} of expected."


def _each(
    function: str,
    assessment: Assessment,
    summarise: Callable[[pd.DataFrame], pd.DataFrame],
    classes: bool = False,
) -> pd.DataFrame:
    """Summarise each output's rows: their `score` to rank by, `weight`, and `actual` and `expected` means."""
    style.expect(function, assessment, Assessment, "the result of study.assess")
    if classes and not assessment.family.has_classes:
        raise InputError(
            f"{function} needs classes, and family {assessment.family} has none. Use plot_deciles."
        )
    actual, expected = _outcomes(assessment)
    scores = np.reshape(assessment.predicted, actual.shape)
    exposure = (
        np.ones(assessment.rows) if assessment.exposure is None or classes else np.ravel(assessment.exposure)
    )
    tables = []
    for output in range(min(actual.shape[1], _MOST_PANELS)):
        totals = {"score": scores[:, output], "actual": actual[:, output], "expected": expected[:, output]}
        rows = pd.DataFrame(totals).div(exposure, axis=0).assign(weight=assessment.weights * exposure)
        panel = style.literal(assessment.labels[output]) if assessment.family.multivariate else ""
        tables.append(summarise(rows[rows["weight"] > 0]).assign(panel=panel))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(panel=style.in_order(table["panel"]))


def _weighted_sums(rows: pd.DataFrame, by: Any) -> pd.DataFrame:
    sums = rows[["score", "actual", "expected", "weight"]].mul(rows["weight"], axis=0)
    return sums.rename(columns={"weight": "squares"}).assign(weight=rows["weight"]).groupby(by).sum()


def _binned(rows: pd.DataFrame, bins: int) -> pd.DataFrame:
    """Weighted means in groups of about equal weight. Equal predictions stay together."""
    bins = checks.whole_number("bins", bins, 2, 100)
    ties = _weighted_sums(rows, rows["score"].to_numpy())
    middle = (ties["weight"].cumsum() - ties["weight"] / 2) / ties["weight"].sum()
    sums = ties.groupby(np.ceil(middle.to_numpy() * bins).clip(1, bins)).sum()
    means = sums[["score", "actual", "expected"]].div(sums["weight"], axis=0)
    return means.assign(group=sums.index, effective_rows=sums["weight"] ** 2 / sums["squares"])


def _from_the_top(rows: pd.DataFrame) -> pd.DataFrame:
    """Running weighted sums, from the highest prediction down."""
    return _weighted_sums(rows, -rows["score"].to_numpy()).cumsum()


def _thinned(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[np.linspace(0, len(table) - 1, min(len(table), _MOST_POINTS)).round().astype(int)]


def _frame(assessment: Assessment, title: str, table: pd.DataFrame, scales: str = "fixed") -> list[Any]:
    """The titles, which say that these are test rows, and the panels."""
    family, labels = assessment.family, assessment.labels
    remarks = [f"{assessment.rows:,} test rows"]
    if family.has_classes and not family.multivariate:
        remarks.append(f"event: {style.literal(labels[-1])}")
    if family.multivariate and len(labels) > _MOST_PANELS:
        remarks.append(f"the first {_MOST_PANELS} of {len(labels)} outputs")
    if not assessment.independent:
        remarks.append("NOT INDEPENDENT")
    layout = (
        style.panels("panel", table["panel"].nunique(), scales)
        if family.multivariate
        else [style.theme(5.2, 3.8)]
    )
    return [p9.labs(title=title, subtitle="; ".join(remarks)), *layout]
