"""The report's sentences. Each error is called training, CV or test error."""

import math

from glmnet_bridge.core.display import shown
from glmnet_bridge.core.measures import LABELS, higher_is_better
from glmnet_bridge.report.terms import RATIO_LINKS, model_terms
from glmnet_bridge.study.assessment import Assessment
from glmnet_bridge.study.study import Study
from glmnet_bridge.tuning.sweep import Sweep

_SHORT_NAMES = {
    "rmse": "RMSE",
    "mse": "MSE",
    "mae": "MAE",
    "class": "misclassification rate",
    "deviance": "deviance",
}


def metric_name(metric: str) -> str:
    return _SHORT_NAMES.get(metric, LABELS[metric])


def summary(study: Study, assessment: Assessment | None) -> list[str]:
    """The result in a few plain sentences."""
    sentences = [f"This study predicts {study.target}."]
    if (sweep := study.sweep) is None or study.model is None:
        return [*sentences, "No model has been selected yet."]
    best, fit = sweep.best, study.model.fit
    kind = {0.0: "ridge regression", 1.0: "a lasso"}.get(best.alpha, "an elastic net")
    terms = [term for term in model_terms(study.model) if term.variables]
    error = math.sqrt(best.cvm) if study.metric == "rmse" else best.cvm
    gamma = f", gamma {best.gamma:g}" if sweep.best_fit.relaxed else ""
    sentences.append(
        f"The selected model is {kind} (family {fit.family}, alpha {best.alpha:g}, "
        f"λ {best.lambda_:.5g}{gamma}), fitted to {fit.nobs:,} development rows. "
        f"It uses {sum(term.is_used for term in terms):,} of "
        f"{len(terms):,} candidate terms. Its cross-validation (CV) {metric_name(study.metric)} is "
        f"{shown(error)}; that figure chose the model, so it is somewhat optimistic."
    )
    last = _test_result(study.metric, assessment) if assessment else "It has not been assessed on test rows."
    return [*sentences, last]


def _test_result(metric: str, assessment: Assessment) -> str:
    low, high = assessment.intervals[metric]
    interval = f" (95% interval {shown(low)} to {shown(high)})" if math.isfinite(low) else ""
    ours, theirs = assessment.metrics[metric], assessment.baseline[metric]
    sign = 1 if higher_is_better(metric) else -1
    least, most = sorted(sign * end for end in assessment.difference_intervals[metric])
    verdict = "These rows can't tell the model from the baseline."
    if least > 0 or most < 0:
        side = "better" if least > 0 else "worse"
        verdict = f"The model is {side} than the baseline by more than chance explains."
    return (
        f"On {assessment.rows:,} test rows its test {metric_name(metric)} is {shown(ours)}{interval}, "
        f"against {shown(theirs)} for the baseline. {verdict}"
    )


def cautions(study: Study, assessment: Assessment | None) -> list[str]:
    """What a reviewer must see before signing."""
    sentences = []
    if study.audit().blocked:
        sentences.append("The audit blocks tuning: see section 5.")
    if study.waivers:
        sentences.append(f"The audit was waived for {shown(list(study.waivers))}: see section 5.")
    if assessment and not assessment.independent:
        sentences.append(
            f"The test result is NOT INDEPENDENT: its rows had been used. Reason given: {assessment.reuse}"
        )
    if not assessment and study.uses:
        sentences.append("The test rows have been used for another model: see section 10.")
    return sentences


def rule(study: Study) -> str:
    best = "highest" if higher_is_better(study.metric) else "least"
    text = f"The alpha with the {best} CV {metric_name(study.metric)} wins, and takes "
    text += (
        "the λ at which that occurs"
        if study.rule == "min"
        else "its largest λ within one standard error of that"
    )
    text += f" (rule “{study.rule}”). Every alpha has the same development rows, folds and loss."
    if study.repeats > 1:
        text += f" Of {study.repeats} shuffles of the folds, the most frequent winner is selected."
    return f"{text} The rule and the metric were fixed before tuning."


def tuning(sweep: Sweep) -> str:
    folds = len(sweep.best_fit.plan.folds)
    text = (
        f"{LABELS[sweep.type_measure]} on held-out development rows, in {folds} folds. "
        "Each row is an alpha at the λ that the rule gives it; the selected one is bold."
    )
    if sweep.rule == "1se":
        text += " The alphas were ranked at their best λ, so another row may show a better figure here."
    return text + (
        " Differences are from the selected model, paired by fold." if "difference" in sweep.table else ""
    )


def coefficients(study: Study) -> str:
    family, exposure = study.target.model_family, study.target.exposure
    text = (
        f"Coefficients are on the original scale of each column, and add up on the {family.link_name} scale."
    )
    if family.link_name in RATIO_LINKS:
        what = "odds" if family.has_classes else "expected outcome" if family.has_intercept else "hazard"
        text += f" A relativity multiplies the {what}: for a level, against the base; for a number, per unit."
    return text + (
        f" The expected outcome is proportional to {exposure}."
        if exposure and family.link_name == "log"
        else ""
    )
