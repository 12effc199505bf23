"""Every figure of the tuning tutorial, and its six traps."""

import numpy as np
import pytest
from sklearn import metrics

import glmnet_bridge as gb
from tests.study.cases import KNOWN, held_out, panel, policies, study, target, tuned

BOATS = ["boat_age", "coverage", "prior_cost"]
REPAIRS = gb.Target("repair_cost", "one policy", "12 months after renewal", "renewal")


def test_watercraft(engine):
    boats = gb.simulate_watercraft()
    with pytest.raises(gb.LeakageError, match="repair_reported"):
        gb.Study(boats, REPAIRS, [*BOATS, "repair_reported"]).tune(engine=engine)
    split = gb.Split(test=0.2, folds=5, seed=1)
    guarded = gb.Study(boats, REPAIRS, BOATS, ["repair_reported"], id="policy_id", split=split, metric="rmse")
    rows, test = guarded.development, held_out(boats, guarded)
    assert (len(rows), len(test)) == (2000, 500)
    assert np.bincount(guarded.foldid).tolist() == [0, 400, 400, 400, 400, 400]

    sweep = guarded.tune(engine=engine)
    assert len(sweep.best_fit.plan.folds.train_rows(0)) == 1600
    for alpha, fit in sweep.fits.items():
        plain = gb.cv_glmnet(
            rows[BOATS], rows["repair_cost"], alpha=alpha, foldid=guarded.foldid, engine=engine
        )
        np.testing.assert_array_equal(fit.cvm, plain.cvm)
    assert sweep.best.cvm == min(fit.cvm.min() for fit in sweep.fits.values())

    result, observed, predicted = guarded.assess(), test["repair_cost"], guarded.predict(test)
    assert result.metrics["rmse"] == pytest.approx(metrics.root_mean_squared_error(observed, predicted))
    assert result.metrics["mae"] == pytest.approx(metrics.mean_absolute_error(observed, predicted))
    assert result.baseline["mae"] == pytest.approx((observed - rows["repair_cost"].mean()).abs().mean())
    assert result.independent


@pytest.mark.parametrize(
    ("candidates", "chosen"),
    [
        ([(0, 0.08, 18_600), (0.5, 0.10, 17_200), (1, 0.04, 17_500)], (0.5, 0.10, 131.15)),
        ([(0, 1, 12.1), (0.5, 1, 11.6), (1, 1, 11.8)], (0.5, 1, 3.4059)),
    ],
)
def test_selection(candidates, chosen):
    assert tuple(gb.select(candidates)[["alpha", "lambda", "rmse"]]) == pytest.approx(chosen, rel=2e-5)


def test_selection_knows_the_direction_and_the_one_standard_error_rule():
    rows = [(1, 0.4, 0.70, 0.02), (1, 0.2, 0.79, 0.02), (1, 0.1, 0.80, 0.02), (0, 9, 0.79, 0.02)]
    assert gb.select(rows, measure="auc")["lambda"] == 0.1
    assert gb.select(rows, "1se", "auc")["lambda"] == 0.2
    with pytest.raises(gb.InputError, match="cvsd"):
        gb.select([(1, 0.1, 3)], "1se")


@pytest.mark.parametrize(
    ("observed", "predicted", "expected"),
    [
        ([10, 12, 14, 16], [11, 11, 13, 18], {"mse": 1.75, "rmse": 1.3229, "mae": 1.25}),
        ([10, 12, 14, 16], 13, {"mse": 5, "rmse": 2.2361, "mae": 2}),
        ([20, 24, 28], [18, 27, 27], {"mse": 4.6667, "rmse": 2.1602, "mae": 2}),
    ],
)
def test_test_error(observed, predicted, expected):
    assert gb.score(observed, predicted) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("predicted", [[1, 2], [1, np.nan, 3], [[1, 2]] * 3, "many"])
def test_score_refuses_what_is_not_a_prediction_for_each_row(predicted):
    with pytest.raises(gb.InputError, match="predicted"):
        gb.score([1, 2, 3], predicted)


def test_question_1():
    quarter = study(policies(1200), split=gb.Split(test=0.25, folds=5))
    assert quarter.row_counts.to_numpy().tolist() == [["read", 1200], ["development", 900], ["test", 300]]
    assert set(np.bincount(quarter.foldid)[1:]) == {180}


def test_question_4(engine):
    frame = panel()
    both = study(frame, id="person", split=gb.Split(group="person", time="quarter"))
    both.tune([1], engine=engine)
    rows, result = both.development, both.assess()
    test = frame.loc[both.test_index]
    np.testing.assert_array_equal(result.observed, test["y"])
    assert not set(test["person"]) & set(rows["person"])
    assert test["quarter"].min() > rows["quarter"].max()
    counts = both.row_counts.set_index("step")["rows"]
    assert counts["left out: their group is on the other side"] == len(frame) - len(rows) - len(test) > 0
    assert len(test) / (len(test) + len(rows)) == pytest.approx(0.2, abs=0.01)


def test_question_5():
    done = tuned()
    done.assess()
    done.tune([1], engine="python", lambdas=[0.5, 0.3])
    with pytest.raises(gb.HoldoutError, match="spent"):
        done.assess()


@pytest.mark.parametrize("missing", ["outcome", "unit", "period", "predicted_at"])
@pytest.mark.parametrize("blank", ["", None])
def test_a_vague_target_is_refused(missing, blank):
    stated = {"outcome": "y", "unit": "one policy", "period": "a year", "predicted_at": "renewal"}
    with pytest.raises(gb.InputError, match=missing):
        gb.Target(**{**stated, missing: blank})


def test_only_known_columns_become_predictors():
    done = tuned(known=["a", "b"], later=["flag"])
    assert list(done.coef().index) == ["(Intercept)", "a", "b"]
    columns = done.columns.set_index("column")
    assert columns.loc[["flag", "c", "y"], "role"].tolist() == ["later", "undeclared", "outcome"]
    assert columns.index[columns["used"]].tolist() == ["a", "b"]
    assert "c" in done.audit().undeclared


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"known": []}, "No column is declared known"),
        ({"known": ["a", "y"]}, "outcome 'y' can't be a predictor"),
        ({"known": ["a"], "later": ["a"]}, "both known and later"),
        ({"known": ["kinds"]}, "Did you mean 'kind'"),
        ({"metric": "auc"}, "no metric 'auc'"),
        ({"rule": "best"}, "rule can't be"),
        ({"waive": {"a": " "}}, "needs a reason"),
        ({"baseline": [1, 2]}, "baseline has shape"),
        ({"formula": "~ a + flag"}, "only the columns declared known"),
        ({"formula": "~ a + log(y)"}, "can't be a predictor"),
        ({"formula": "b ~ a"}, "target states the outcome"),
        ({"formula": "~ a + offset(b)"}, "exposure gives the offset"),
        ({"recorded": {"a": "id"}}, "prediction_date"),
        ({"id": ["id", "a"]}, "name of one column"),
        ({"split": gb.Split(policies()[:9])}, "pass their index"),
        ({"split": 0.2}, "must be a Split"),
    ],
)
def test_a_misstated_study_is_refused(arguments, message):
    with pytest.raises(gb.InputError, match=message):
        study(**arguments)


@pytest.mark.parametrize("option", [{"foldid": [1]}, {"type_measure": "mae"}, {"seed": 2}, {"rule": "1se"}])
def test_folds_loss_and_rule_are_fixed_before_tuning(option):
    with pytest.raises(gb.InputError, match="fixes"):
        study().tune(engine="python", **option)


def test_a_study_cannot_be_restated_or_changed_through_its_data():
    frame = policies()
    fixed = study(frame)
    with pytest.raises(AttributeError, match="fixed"):
        fixed.rule = "1se"
    frame.loc[:, "y"] = 0.0
    shown = fixed.development
    shown.loc[:, "a"] = 0.0
    assert fixed.tune([1], engine="python").coef().equals(study().tune([1], engine="python").coef())


def test_a_missing_outcome_is_an_error_unless_it_is_counted():
    frame = policies()
    frame.loc[:9, "y"] = np.nan
    with pytest.raises(gb.InputError, match="missing in 10 of 300"):
        study(frame)
    counts = gb.Study(frame, target(drop_missing=True), KNOWN).row_counts
    assert counts["rows"].tolist() == [300, 10, 232, 58]
