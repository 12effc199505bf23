from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import plotnine as p9
import pytest
from matplotlib.text import Text
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import glmnet_bridge as gb
from tests.datasets import hitters, simulate
from tests.report.studies import tuned

FIXED = {"seed": 1, "engine": "python"}


def texts(plot):
    figure = plot.draw()
    figure.draw_without_rendering()
    return [text for text in figure.findobj(Text) if text.get_text() and text.get_visible()]


def layer_data(plot, geom):
    return [layer._data for layer in plot.layers if type(layer.geom) is geom]


@pytest.fixture(scope="module")
def sweep():
    return gb.alpha_sweep(*hitters(), **FIXED)


def test_loss_shows_each_curve_both_choices_and_the_winner(sweep):
    plot = gb.plot_loss(sweep)
    (marks,), (winner,) = layer_data(plot, p9.geom_segment), layer_data(plot, p9.geom_point)
    for alpha, fit in sweep.fits.items():
        np.testing.assert_array_equal(plot.data[plot.data["alpha"] == alpha]["cvm"], fit.cvm)
        assert marks[marks["alpha"] == alpha]["lambda_"].tolist() == [fit.lambda_min, fit.lambda_1se]
    assert winner[["alpha", "lambda_"]].to_numpy().tolist() == [[0.5, sweep.best.lambda_]]
    drawn = {text.get_text() for text in texts(plot + p9.labs(x="mine"))}
    assert {"Selected: alpha 0.5, λ = 3.6867", "mine", "19"} <= drawn


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("binomial", {"type_measure": "auc"}),
        ("cox", {"type_measure": "C"}),
        ("multinomial", {"type_measure": "class", "nlambda": 10}),
        ("gaussian", {"relax": True}),
        ("gaussian", {"lambdas": [1, 0.1, 0]}),
    ],
)
def test_loss_and_path_of_any_fit(family, options):
    fit = gb.cv_glmnet(*simulate(family), family=family, nfolds=4, **options, **FIXED)
    assert any(f"lambda.1se = {fit.lambda_1se:.5g}" in text.get_text() for text in texts(gb.plot_loss(fit)))
    assert "V1" in [text.get_text() for text in texts(gb.plot_path(fit))]


@pytest.mark.parametrize("xvar", ["lambda", "norm", "dev"])
def test_names_do_not_overlap_at_200_predictors(xvar):
    x, y = simulate(n=150, p=200)
    x = pd.DataFrame(x).add_prefix("$x_$ telematics ")
    fit = gb.glmnet(x, y, nlambda=20, engine="python")
    plot = gb.plot_path(fit, xvar, labels=10)
    names = [text for text in texts(plot) if "telematics" in text.get_text()]
    assert len(names) == 10
    assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in combinations(names, 2))
    assert all(name.axes.bbox.x0 < name.get_window_extent().x0 < name.axes.bbox.x1 for name in names)
    np.testing.assert_array_equal(
        plot.data[plot.data["predictor"] == x.columns[0]]["coefficient"], fit.beta[0]
    )


@pytest.mark.parametrize("lambdas", [[0.1], [1e6, 1e5]])
def test_a_path_of_one_point_or_of_zeros(lambdas):
    plot = gb.plot_path(gb.glmnet(*simulate(), lambdas=lambdas, engine="python"))
    assert "Coefficient" in [text.get_text() for text in texts(plot)]


def test_votes_and_stability():
    x, y = simulate()
    repeated = gb.repeated_sweep(x, y, repeats=5, nlambda=10, **FIXED)
    stability = gb.selection_stability(x, y, repeats=2, nlambda=10, **FIXED)
    assert gb.plot_votes(repeated).data["wins"].sum() == 5
    assert any(
        f"λ = {repeated.best.lambda_:.4g}" in text.get_text() for text in texts(gb.plot_votes(repeated))
    )
    assert {"V1", "V2", "V3"} <= {text.get_text() for text in texts(gb.plot_stability(stability, top=4))}


@pytest.mark.parametrize("alpha", [0, 1])
def test_the_outer_contour_has_the_fits_rss_and_only_touches_the_budget(alpha):
    x, y = simulate(p=2)
    x = x * [1, 30]
    result = gb.fit_budget(x, y, s=0.3, alpha=alpha, engine="python")
    plot = gb.plot_budget(result)
    contour, region = (
        plot.data.query(part)[["first", "second"]].to_numpy() for part in ("level == 3", "part == 'region'")
    )

    def rss(points):
        return np.square((y - y.mean())[:, None] - (x - x.mean(axis=0)) / x.std(axis=0) @ points.T).sum(
            axis=0
        )

    best = np.square(y - result.predict(x)).sum()
    np.testing.assert_allclose(rss(contour), best)
    np.testing.assert_allclose((np.abs(region) ** (2 - alpha)).sum(axis=1), 0.3)
    assert best * (1 - 1e-9) <= rss(region).min() <= best * 1.001
    assert any("0.3" in text.get_text() for text in texts(plot))


def test_comparison_draws_the_gap(needs_r):
    comparison = gb.compare_engines(*simulate(), alphas=[1], seed=1)
    ours, theirs = (comparison.sweeps[name].fits[1].cvm for name in ("python", "r"))
    plot = gb.plot_comparison(comparison)
    np.testing.assert_allclose(
        10 ** plot.data.query("curve == 'gap'")["value"], abs(ours / theirs - 1), atol=1e-15
    )
    assert "R against Python. They agree." in [text.get_text() for text in texts(plot)]


def test_deciles_and_lift_are_rates_per_exposure():
    rows = {
        "observed": [0, 1, 3, 4],
        "predicted": [0.5, 1, 3, 3],
        "exposure": [1, 1, 1.5, 0.5],
        "weights": [1] * 4,
    }
    arrays = {name: np.array(values, float) for name, values in rows.items()}
    assessment = replace(tuned("poisson").assess(), rows=4, **arrays)
    assert gb.plot_deciles(assessment, bins=2).data["mean"].tolist() == [0.5, 3.5, 0.75, 3]
    lift = gb.plot_lift(assessment).data
    assert lift["share"].tolist() == [0.125, 0.5, 0.75, 1]
    assert lift["lift"].tolist() == pytest.approx([4, 1.75, 4 / 3, 1])


def test_roc_and_calibration_agree_with_scikit_learn_and_scipy():
    assessment = tuned("binomial").assess()
    tied = replace(
        assessment, predicted=assessment.predicted.round(1), weights=np.linspace(1, 3, assessment.rows)
    )
    expected = roc_auc_score(tied.observed, tied.predicted, sample_weight=tied.weights)
    assert gb.plot_roc(tied).data["auc"][0] == pytest.approx(expected)
    lower_half = assessment.observed[np.argsort(assessment.predicted)[: assessment.rows // 2]]
    interval = binomtest(int(lower_half.sum()), len(lower_half)).proportion_ci(method="wilson")
    assert gb.plot_calibration(assessment, 2).data.loc[0, ["low", "high"]].tolist() == pytest.approx(
        list(interval)
    )


def test_cox_residuals_are_martingale_residuals():
    assessment = tuned("cox").assess()
    time, event, risk = assessment.observed[:, 1], assessment.observed[:, 2], assessment.predicted
    at_risk = time[:, None] >= time
    expected = risk * (at_risk @ (event / (risk @ at_risk)))
    np.testing.assert_allclose(gb.plot_residuals(assessment).data["expected"], expected[np.argsort(risk)])


def test_the_wrong_object_is_refused(sweep):
    for plot in (
        gb.plot_votes,
        gb.plot_stability,
        gb.plot_comparison,
        gb.plot_deciles,
        gb.plot_lift,
        gb.plot_budget,
    ):
        with pytest.raises(gb.InputError, match="got a Sweep"):
            plot(sweep)
    with pytest.raises(gb.InputError, match="needs classes"):
        gb.plot_roc(tuned().assess())
