import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn import metrics

import glmnet_bridge as gb
from tests.study.cases import KNOWN, held_out, panel, policies, study, target, tuned


def every_outcome():
    frame, rng = policies(400), np.random.default_rng(1)
    return frame.assign(
        answer=np.where(frame["flag"] == 1, "bad", "good"),
        grade=pd.cut(frame["y"], [-9, -0.5, 0.7, 9], labels=["low", "mid", "high"]),
        second=frame["c"] + rng.normal(size=400),
        misses=rng.poisson(2, 400) + 1,
        severity=rng.gamma(3, np.exp(0.3 * frame["a"])),
        cost=rng.gamma(2 * frame["count"], 1),
        time=rng.exponential(np.exp(-frame["a"])) + 0.1,
        entry=rng.uniform(0, 0.1, 400),
        died=rng.random(400) < 0.7,
    )


TARGETS = {
    "event": target("answer", "binomial", event="bad"),
    "probit": target("flag", sm.families.Binomial(sm.families.links.Probit())),
    "counts": target(["misses", "count"], "binomial"),
    "classes": target("grade", "multinomial"),
    "responses": target(["y", "second"], "mgaussian"),
    "survival": target("time", "cox", event="died", start="entry", strata="flag"),
    "frequency": target("count", "poisson", exposure="years"),
    "severity": target("severity", "gamma", weights="misses"),
    "pure premium": target("cost", "tweedie(power=1.5)", exposure="years"),
}


@pytest.mark.parametrize("name", TARGETS)
def test_every_family_is_tuned_as_cv_glmnet_does_and_beats_its_baseline(name, engine, tmp_path):
    frame, stated = every_outcome(), TARGETS[name]
    made = study(frame, stated, split=gb.Split(0.3, 3))
    assert not made.audit().findings
    rows, test = made.development, held_out(frame, made)
    options = {"engine": engine, "nlambda": 8, "lambda_min_ratio": 0.02}
    plain = gb.cv_glmnet(
        rows[KNOWN],
        stated.response(rows),
        stated.family,
        foldid=made.foldid,
        event=stated.event_label,
        weights=rows[stated.weights] if stated.weights else None,
        offset=np.log(rows[stated.exposure]) if stated.exposure else None,
        **options,
    )
    np.testing.assert_allclose(made.tune([1], **options).fits[1].cvm, plain.cvm, rtol=1e-12)
    offset = np.log(test[stated.exposure]) if stated.exposure else None
    result, predicted = made.assess(), plain.predict(test, "lambda.min", "response", offset)
    np.testing.assert_allclose(result.predicted, predicted, rtol=1e-10)
    low, high = result.intervals[made.metric]
    assert low < result.metrics[made.metric] < min(high, result.baseline[made.metric])
    weights = test[stated.weights] if stated.weights else None
    again = gb.score(
        stated.response(test), predicted, stated.family, weights=weights, event=stated.event_label
    )
    assert again == pytest.approx(result.metrics)
    gb.save(made, tmp_path / "model.json")
    np.testing.assert_array_equal(gb.load(tmp_path / "model.json").predict(test), made.predict(test))


def test_class_metrics_are_scikit_learns():
    frame = every_outcome()
    done = tuned(frame, TARGETS["event"], metric="AUC")
    test, result = held_out(frame, done), done.assess()
    bad, risk = test["answer"] == "bad", done.predict(test)
    expected = {
        "auc": metrics.roc_auc_score(bad, risk),
        "deviance": 2 * metrics.log_loss(bad, risk),
        "class": metrics.zero_one_loss(test["answer"], done.predict(test, "class")),
    }
    assert result.metrics == pytest.approx(expected)
    assert result.baseline["auc"] == 0.5 < result.metrics["auc"]
    assert "event 'bad'" in repr(result)


@pytest.mark.parametrize(
    ("name", "family"),
    [("frequency", sm.families.Poisson()), ("pure premium", sm.families.Tweedie(var_power=1.5))],
)
def test_the_baseline_is_the_null_model_with_exposure(name, family):
    frame = every_outcome()
    done = tuned(frame, TARGETS[name])
    rows, test, outcome = done.development, held_out(frame, done), done.target.outcome
    null = sm.GLM(rows[outcome], np.ones(len(rows)), family, exposure=rows["years"]).fit(tol=1e-12)
    expected = family.deviance(test[outcome], np.exp(null.params.iloc[0]) * test["years"]) / len(test)
    assert done.assess().baseline["deviance"] == pytest.approx(expected)
    np.testing.assert_allclose(done.predict(test.assign(years=2 * test["years"])), 2 * done.predict(test))
    with pytest.raises(gb.InputError, match="years"):
        done.predict(test[KNOWN])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"exposure": "years"}, "no meaning with the identity link"),
        ({"family": "cox"}, "event the column"),
        ({"strata": "kind"}, "belong to family 'cox'"),
        ({"outcome": "count", "family": "poisson", "exposure": "a"}, "exposure 'a' must be positive"),
        ({"family": "poisson"}, "Outcome 'y'.*zero or positive"),
    ],
)
def test_a_target_that_does_not_suit_its_family_is_refused(arguments, message):
    with pytest.raises(gb.InputError, match=message):
        study(outcome=target(**arguments))


def test_a_constant_baseline_and_weights():
    frame = policies()
    done = tuned(frame, target(weights="years"), baseline=0.5)
    test = held_out(frame, done)
    expected = metrics.mean_absolute_error(test["y"], np.full(60, 0.5), sample_weight=test["years"])
    assert done.assess().baseline["mae"] == pytest.approx(expected)


def test_a_relaxed_model_keeps_its_gamma(engine):
    frame = policies()
    made = study(frame, rule="1se")
    sweep = made.tune([1], engine=engine, relax=True, gamma=[0], nlambda=10)
    np.testing.assert_array_equal(made.assess().predicted, sweep.predict(held_out(frame, made)))
    assert made.model.gamma == 0


def test_intervals_are_scipys_bootstrap_of_rows_or_of_groups():
    frame = panel(200, 10)
    frame["y"] += 3 * np.random.default_rng(1).normal(size=200)[frame["person"]]
    for group in (None, "person"):
        result = tuned(frame, split=gb.Split(group=group)).assess(reuse="both ways")
        errors = np.abs(result.observed - result.predicted).reshape(-1, 10 if group else 1).mean(axis=1)
        expected = stats.bootstrap([errors], np.mean, method="percentile", random_state=0).confidence_interval
        assert result.intervals["mae"] == pytest.approx(expected, abs=0.08 * np.ptp(expected))


def test_no_test_value_has_any_effect_on_tuning(engine):
    frame = policies().assign(a=lambda rows: rows["a"].mask(rows["id"] % 7 == 0))
    arguments = {"prepare": gb.Prepare(pool_below=5), "formula": "~ . + ns(b, df=3)", "id": "id"}
    for settings in ({}, arguments):
        first, changed = study(frame, **settings), frame.copy()
        test = held_out(frame, first).index
        changed.loc[test, ["a", "b", "c", "y"]] = np.random.default_rng(5).normal(50, 9, (len(test), 4))
        changed.loc[test, "kind"] = "aardvark"
        second = study(changed, **settings)
        one, other = (made.tune([0, 1], engine=engine, nlambda=15) for made in (first, second))
        for alpha, fit in one.fits.items():
            assert fit.cvm.tobytes() == other.fits[alpha].cvm.tobytes()
            assert fit.glmnet_fit.path.coefs.tobytes() == other.fits[alpha].glmnet_fit.path.coefs.tobytes()
        assert (first.audit(), first.hashes) == (second.audit(), second.hashes)


def test_nothing_public_shows_or_spends_the_test_outcomes():
    frame = policies()
    frame.loc[held_out(frame, study(frame)).index, "y"] = 987654.25
    done = tuned(frame)
    values = [getattr(done, name) for name in dir(done) if not name.startswith("_")]
    shown = [value.to_csv() if isinstance(value, pd.DataFrame) else repr(value) for value in values]
    assert "987654" not in "".join([*shown, done._repr_html_(), done.audit()._repr_html_()])
    assert (done.assessment, done.uses, done.ledger.exists()) == (None, [], False)


def test_a_model_that_cannot_predict_the_test_rows_spends_nothing():
    frame = policies()
    frame.loc[held_out(frame, study(frame)).index[0], "years"] = -1
    done = tuned(frame, "count", known=["a", "years"], formula="a + log(years)")
    with pytest.raises(gb.InputError, match="Nothing was spent"):
        done.assess()
    assert done.uses == []
