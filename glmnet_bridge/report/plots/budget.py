"""Why the lasso selects: the budget's diamond or circle against the contours of the RSS."""

from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.display import shown
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.problem import Problem
from glmnet_bridge.report.plots import style
from glmnet_bridge.tuning.budget import BudgetFit

# The axes' directions are among these, so the diamond's corners are sharp.
_ANGLES = np.linspace(0, 2 * np.pi, 361)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def plot_budget(fit: BudgetFit, *others: BudgetFit) -> p9.ggplot:
    """For gaussian fits of two predictors from `fit_budget`: the budget's region and the RSS contours.

    Each fit has a panel. The outer contour touches the region at the fit's coefficients, which are
    drawn on the scale on which they are penalised.
    """
    shapes = pd.concat([_shapes(one) for one in (fit, *others)], ignore_index=True)
    shapes["panel"] = style.in_order(shapes["panel"])
    part = dict(list(shapes.groupby("part")))
    points = pd.concat([part["least squares"], part["fit within the budget"]])
    scale = "Standardised coefficient" if _problem(fit).settings.standardize else "Coefficient"
    first, second = (f"{scale} of {style.literal(name)}" for name in fit.fit.feature_names)
    return (
        p9.ggplot(shapes, p9.aes("first", "second"))
        + p9.geom_hline(yintercept=0, color=style.GREY, size=0.3)
        + p9.geom_vline(xintercept=0, color=style.GREY, size=0.3)
        + p9.geom_polygon(data=part["region"], fill=style.BLUE, color=style.BLUE, alpha=0.25)
        + p9.geom_path(p9.aes(group="level"), part["contour"], color=style.RED, size=0.5)
        + p9.geom_point(p9.aes(shape="part"), points, size=3, fill="black")
        + p9.scale_shape_manual(values=["o", "+"])
        + p9.coord_fixed()
        + p9.labs(
            title="The budget's region, and contours of equal RSS",
            subtitle="The fit lies where the two meet",
            x=first,
            y=second,
        )
        + style.panels("panel", 1 + len(others))
        + p9.theme(figure_size=(7.5, 4.8))
    )


def _problem(result: BudgetFit) -> Problem:
    style.expect("plot_budget", result, BudgetFit, "results of fit_budget")
    if len(result.fit.feature_names) != 2 or result.fit.family.name != "gaussian":
        raise InputError("plot_budget draws a gaussian fit of exactly two predictors. Fit such a model.")
    return result.fit.training_data("plot_budget").problem


def _quadratic(problem: Problem) -> tuple[Floats, Any, Floats]:
    """The RSS's curvature and its least point on the penalised scale, and the columns' scales."""
    x = problem.x @ np.eye(2)  # dense, even if it was sparse
    y = problem.y if problem.offset is None else problem.y - problem.offset
    columns, shares = np.column_stack([x, y]), problem.weights / problem.weights.sum()
    moments = np.cov(columns.T, aweights=shares, ddof=0)
    scales = np.sqrt(moments.diagonal()[:2]) if problem.settings.standardize else np.ones(2)
    if not problem.settings.intercept:
        moments = (columns.T * shares) @ columns
    if moments[0, 1] ** 2 >= (1 - 1e-10) * moments[0, 0] * moments[1, 1] or not problem.penalty.factor.all():
        raise InputError("plot_budget needs two penalised predictors that vary and are not collinear.")
    curvature = moments[:2, :2] / np.outer(scales, scales)
    return curvature, np.linalg.solve(curvature, moments[:2, 2] / scales), scales


def _shapes(result: BudgetFit) -> pd.DataFrame:
    problem, is_lasso = _problem(result), result.fit.alpha == 1
    curvature, centre, scales = _quadratic(problem)
    solution = result.fit.beta[:, -1] * scales
    power, factor = 1 if is_lasso else 2, problem.penalty.factor / problem.penalty.factor.mean()
    radii = (result.budget / (np.abs(_CIRCLE) ** power @ factor)) ** (1 / power)
    reach = np.sqrt((solution - centre) @ curvature @ (solution - centre))
    ellipse = reach * _CIRCLE @ np.linalg.inv(np.linalg.cholesky(curvature))
    parts = [
        ("region", 0, radii[:, None] * _CIRCLE),
        *(("contour", level, centre + ellipse * level / 3) for level in (1, 2, 3)),
        ("least squares", 0, centre[None]),
        ("fit within the budget", 0, solution[None]),
    ]
    panel = f"{'Lasso: Σ|β|' if is_lasso else 'Ridge: Σβ²'} ≤ {shown(result.budget, 4)}"
    return pd.concat(
        pd.DataFrame(points, columns=["first", "second"]).assign(part=name, level=level, panel=panel)
        for name, level, points in parts
    )
