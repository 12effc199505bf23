"""`write_report`: a study as one HTML file that needs nothing else."""

import base64
import os
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pandas as pd
from markupsafe import Markup

from glmnet_bridge.core.display import html_table, shown
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.files import atomic_path
from glmnet_bridge.core.version import __version__
from glmnet_bridge.data.tables import cell_text
from glmnet_bridge.report import wording
from glmnet_bridge.report.plots import assessment as test_plots
from glmnet_bridge.report.plots.loss import plot_loss
from glmnet_bridge.report.plots.selection import plot_votes
from glmnet_bridge.report.plots.style import render
from glmnet_bridge.report.scoring import replacements
from glmnet_bridge.report.templating import fill
from glmnet_bridge.report.terms import coefficient_table, curves, model_terms
from glmnet_bridge.study.assessment import Assessment
from glmnet_bridge.study.findings import CAUTION
from glmnet_bridge.study.model import StudyModel
from glmnet_bridge.study.study import Study
from glmnet_bridge.tuning.repeats import RepeatedSweep
from glmnet_bridge.tuning.sweep import Sweep


def write_report(study: Study, path: str | os.PathLike[str]) -> None:
    """Write a self-contained HTML report of a study, at whatever stage it has reached.

    It never assesses: until `study.assess()` has been called for the selected model, it has no test figure.
    """
    if not isinstance(study, Study):
        raise InputError(
            f"write_report needs a Study; got a {type(study).__name__}. For a sweep, use plot_loss."
        )
    assessment, sweep, model = study.assessment, study.sweep, study.model
    page = fill(
        "report.html",
        {"shown": shown, "table": lambda frame: Markup(html_table(frame))},
        title=f"Model report: {shown(study.target.outcome_columns)}",
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        version=__version__,
        summary=wording.summary(study, assessment),
        cautions=wording.cautions(study, assessment),
        target=_target(study),
        columns=_columns(study),
        preparation=_preparation(study),
        row_counts=_titled(study.row_counts),
        split=study.split.describe(),
        overlap=_titled(study.overlap.assign(passed=lambda rows: _yes(rows["passed"]))),
        audit=study.audit(),
        waivers=study.waivers,
        audit_caution=CAUTION,
        rule=wording.rule(study),
        tuning=sweep and _tuning(sweep),
        coefficients=model and _coefficients(study, model),
        test=assessment and _test(assessment),
        uses=_uses(study),
        record=_record(study),
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _yes(truths: pd.Series) -> pd.Series:
    return truths.map({True: "yes", False: "no"})


def _titled(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=str.capitalize)


def _figure(plot: Any) -> dict[str, str]:
    """As an image, a drawing can't run or restyle anything in the page."""
    source = base64.b64encode(render(plot, "svg")).decode()
    return {
        "description": f"{plot.labels.title}. {plot.labels.subtitle}",
        "source": f"data:image/svg+xml;base64,{source}",
    }


def _target(study: Study) -> dict[str, Any]:
    target, family = study.target, study.target.model_family
    event = study.model.fit.event if study.model else target.event_label
    return {
        "Outcome": target.outcome_columns,
        "One row is": target.unit,
        "Measured over": target.period,
        "Predicted at": target.predicted_at,
        "Family": f"{family}, with the {family.link_name} link",
        "Event": None if event is None else cell_text(event),
        "Exposure": target.exposure,
        "Weights": target.weights,
        "Start": target.start,
        "Strata": target.strata,
    }


def _columns(study: Study) -> pd.DataFrame:
    """The predictors first, and the columns that share a reason on one row."""
    table = study.columns.sort_values("used", ascending=False, kind="stable")
    table = table.groupby(["used", "reason"], sort=False)["column"].agg(list).reset_index()
    return pd.DataFrame({"Columns": table["column"], "Used": _yes(table["used"]), "Why": table["reason"]})


def _preparation(study: Study) -> dict[str, Any]:
    prepare = study.prepare
    marks = ", and marked" if prepare.indicators else ""
    return {
        "Formula": study.formula,
        "Missing values": prepare.impute
        and f"filled in ({prepare.impute}) from each fold's training rows{marks}",
        "Rare levels": f"pooled below {prepare.pool_below} training rows" if prepare.pool_below else None,
        "Transformer": None if prepare.transformer is None else repr(prepare.transformer),
    }


def _tuning(sweep: Sweep) -> dict[str, Any]:
    titles = {
        "alpha": "Alpha",
        "lambda": "λ",
        "gamma": "Gamma",
        "cvm": f"CV {wording.metric_name(sweep.type_measure)}",
        "cvsd": "Standard error",
        "rmse": "CV RMSE",
        "nzero": "Non-zero",
        "difference": "CV difference",
        "difference_se": "Its standard error",
        "wins": "Repeats won",
        "note": "Note",
    }
    table = sweep.table if sweep.table["note"].any() else sweep.table.drop(columns="note")
    plots = [plot_loss(sweep), *([plot_votes(sweep)] if isinstance(sweep, RepeatedSweep) else [])]
    return {
        "explanation": wording.tuning(sweep),
        "table": table.rename(columns=titles),
        "notes": sweep.notes,
        "figures": list(map(_figure, plots)),
    }


def _coefficients(study: Study, model: StudyModel) -> dict[str, Any]:
    unused = [term.name for term in model_terms(model) if term.variables and not term.is_used]
    table = coefficient_table(model)
    table = table[~table["term"].isin(unused)]
    table = table.assign(level=table["level"].mask(table["base"], table["level"] + " (base)")).drop(
        columns="base"
    )
    explained = model.fit.dev_ratio[abs(model.fit.lambdas - model.lambda_).argmin()]
    return {
        "explanation": wording.coefficients(study),
        "table": _titled(table if table["level"].any() else table.drop(columns="level")),
        "curves": {name: _titled(curve) for name, curve in curves(model, study.development).items()},
        "unused": unused,
        "replacements": [
            row["how"]
            for step in model.encoder.steps
            if step.name not in unused
            for row in replacements(step)
        ],
        "training": f"Training fit: the penalised model explains {explained:.1%} of the deviance of the "
        "development rows that it was fitted to. That is no estimate of its error on new rows.",
    }


def _test(assessment: Assessment) -> dict[str, Any]:
    def span(interval: tuple[float, float]) -> str:
        return " to ".join(filter(None, map(shown, interval)))

    rows = [
        {
            "Metric": f"Test {wording.metric_name(name)}",
            "Model": value,
            "95% interval": span(assessment.intervals[name]),
            "Baseline": assessment.baseline[name],
            "Model − baseline": value - assessment.baseline[name],
            "Its 95% interval": span(assessment.difference_intervals[name]),
        }
        for name, value in assessment.metrics.items()
    ]
    return {
        "headline": assessment.headline,
        "explanation": f"Assessed at {assessment.assessed_at}. The baseline is {assessment.baseline_name}. "
        f"Intervals come from resampling {assessment.resampled}.",
        "table": pd.DataFrame(rows),
        "notes": assessment.notes,
        "figures": list(map(_figure, _test_plots(assessment))) if assessment.has_rows else [],
        "has_panels": assessment.family.multivariate,
    }


def _test_plots(assessment: Assessment) -> list[Any]:
    plots = [test_plots.plot_deciles, test_plots.plot_lift]
    if not assessment.family.has_classes:
        plots.append(test_plots.plot_residuals)
    else:
        plots.append(test_plots.plot_calibration)
        if (assessment.observed != assessment.observed[0]).any():
            plots.append(test_plots.plot_roc)
    return [plot(assessment) for plot in plots]


def _uses(study: Study) -> pd.DataFrame | None:
    rows = [(use.at, use.model, "yes" if use.independent else f"no: {use.reuse}") for use in study.uses]
    return pd.DataFrame(rows, columns=["When", "Model", "Independent"]) if rows else None


def _record(study: Study) -> dict[str, Any]:
    sweep = study.sweep
    options = [f"{name}={value!r:.200}" for name, value in study.options.items() if name != "engine"]
    libraries = [f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas")]
    return {
        **{f"Hash: {name}": digest for name, digest in study.hashes.items()},
        "Seed": str(study.split.seed),
        "Engine": sweep and f"{sweep.engine} ({sweep.engine_version})",
        "Fitting options": sweep and (options or "glmnet's defaults"),
        "Versions": [f"glmnet_bridge {__version__}", f"Python {platform.python_version()}", *libraries],
    }
