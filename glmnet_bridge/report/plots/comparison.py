"""R's loss curves with the Python engine's on top, and the gap between them."""

import numpy as np
import pandas as pd
import plotnine as p9

from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.measures import LABELS
from glmnet_bridge.models.cv_fit import CVFit
from glmnet_bridge.report.plots import style
from glmnet_bridge.tuning.compare import Comparison
from glmnet_bridge.tuning.compare_gaps import TOLERANCES

_GAP = "log₁₀ of the relative gap"
_NO_GAP = 1e-16


def plot_comparison(comparison: Comparison) -> p9.ggplot:
    """For each alpha, both engines' cross-validated measure, and below it their gap against the tolerance."""
    style.expect("plot_comparison", comparison, Comparison, "the result of compare_engines")
    if "r" not in comparison.sweeps:
        raise InputError("R took no part in this comparison, so there is no second curve. Use plot_loss.")
    theirs, ours = comparison.sweeps["r"], comparison.sweeps["python"]
    measure = f"{LABELS[ours.type_measure]} (CV)"
    table = pd.concat([_rows(theirs.fits[alpha], fit, measure) for alpha, fit in ours.fits.items()])
    table = table.assign(panel=style.in_order(table["panel"]), row=style.in_order(table["row"]))
    table = table[np.isfinite(table["value"])].reset_index(drop=True)
    part = dict(list(table.groupby("curve")))
    limits = part["gap"].drop_duplicates("panel").assign(value=np.log10(TOLERANCES["cvm"]))
    return (
        p9.ggplot(table, p9.aes("lambda_", "value"))
        + p9.geom_line(p9.aes(color="curve"), part["R"], size=2.4)
        + p9.geom_line(p9.aes(color="curve"), part["Python"], size=0.7)
        + p9.geom_hline(p9.aes(yintercept="value"), limits, color=style.RED, linetype="dashed")
        + p9.geom_point(data=part["gap"], color=style.GREY, size=0.6)
        + p9.scale_color_manual(values={"R": style.PALETTE[4], "Python": style.BLUE})
        + p9.scale_x_log10(labels=style.lambda_labels)
        + p9.scale_y_continuous(labels=style.number_labels)
        + p9.facet_grid("row", "panel", scales="free")
        + p9.labs(
            title=f"R against Python. {comparison.conclusion}",
            subtitle=f"{theirs.engine_version} against {ours.engine_version}, on the same folds",
            caption="Dashed: the tolerance. Equal values are drawn at −16.",
            x="λ (log scale)",
            y="",
        )
        + style.theme(max(7.5, 2.0 * len(ours.fits)), 6)
        + p9.theme(strip_text_y=p9.element_text(size=9, weight="normal"), panel_spacing_x=0.045)
    )


def _rows(theirs: CVFit, ours: CVFit, measure: str) -> pd.DataFrame:
    shared = min(len(theirs.cvm), len(ours.cvm))
    gap = np.abs(theirs.cvm[:shared] - ours.cvm[:shared]) / np.maximum(np.abs(theirs.cvm[:shared]), 1e-300)
    curves = [
        ("R", measure, theirs, theirs.cvm),
        ("Python", measure, ours, ours.cvm),
        ("gap", _GAP, ours, np.log10(np.maximum(gap, _NO_GAP))),
    ]
    return pd.concat(
        pd.DataFrame(
            {"lambda_": style.on_log_axis(fit.lambdas, fit.lambdas)[: len(values)], "value": values}
        ).assign(curve=name, row=row, panel=style.alpha_name(ours.alpha))
        for name, row, fit, values in curves
    )
