from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import glmnet_bridge as gb
from glmnet_bridge.core.display import html_summary, shown
from tests.report.studies import AMOUNT, CATEGORY, KNOWN, LEVELS, awkward_data, awkward_study, tuned


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text, self.rows = set(), [], "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        self.text += data
        if self.lasttag == "td" and data.strip():
            self.rows[-1].append(data)


@pytest.fixture
def report(tmp_path):
    def write(study):
        gb.write_report(study, tmp_path / "report.html")
        return Page((tmp_path / "report.html").read_text(encoding="utf-8"))

    return write


def test_a_report_never_spends_the_test_set(report):
    study = awkward_study()
    assert "No model has been selected" in report(study).text
    study.tune([1], engine="python", nlambda=10)
    before = report(study)
    assert study.uses == []
    assert len(before.links) == 1
    assessment = study.assess()
    after = report(study)
    for figure in (assessment.metrics["rmse"], assessment.baseline["rmse"], *assessment.intervals["rmse"]):
        assert shown(figure) in after.text
        assert shown(figure) not in before.text
    assert f"(CV) RMSE is {shown(np.sqrt(study.sweep.best.cvm))}" in after.text
    assert "better than the baseline" in after.text
    assert len(study.uses) == 1


def test_the_page_is_self_contained_and_text_stays_text(report):
    study = tuned("poisson", gaps=True, target={"exposure": "years"}, waive={CATEGORY: "<u>checked</u>"})
    page = report(study)
    assert not page.tags & {"b", "i", "u", "script", "link"}
    assert all(link.startswith("data:image/") for link in page.links)
    stated = [*KNOWN, *LEVELS, "one <i>policy</i>", "<u>checked</u>", "weight", *study.hashes.values()]
    assert [text for text in stated if text not in page.text] == []
    coefficient = study.coef()[CATEGORY + "a*"]
    assert [CATEGORY, "a*", shown(coefficient), shown(np.exp(coefficient))] in page.rows
    assert [CATEGORY, f"{study.model.encoder.steps[2].levels[0]} (base)", "0", "1"] in page.rows


def test_a_spline_is_shown_as_relativities(report):
    study = tuned("poisson", formula=f"~ ns(`{AMOUNT}`, 3)", tuning={"alphas": [0]})
    values = study.development[AMOUNT].quantile([0.5, 0.9], interpolation="nearest")
    middle, high = study.predict(awkward_data()[:2].assign(**{AMOUNT: values.to_numpy()}))
    assert ["90", *map(shown, (values[0.9], np.log(high / middle), high / middle))] in report(study).rows


def test_new_rows_from_an_earlier_process_are_reported_without_plots(report):
    assessment = tuned().assess(awkward_data(n=400)[300:])
    study = tuned()
    page = report(study)
    assert shown(assessment.metrics["rmse"]) in page.text
    assert len(page.links) == 1
    with pytest.raises(gb.InputError, match="holds no rows"):
        gb.plot_deciles(study.assessment)


def test_the_deciles_state_the_ratio_of_the_totals():
    assessment = tuned("poisson", target={"exposure": "years"}).assess()
    ratio = assessment.observed.sum() / assessment.predicted.sum()
    assert f"{ratio:.1%} of expected" in gb.plot_deciles(assessment).labels.caption


def test_a_tuned_study_is_drawn_as_its_sweep():
    study = tuned()
    for plot in (gb.plot_loss, gb.plot_path):
        pd.testing.assert_frame_equal(plot(study).data, plot(study.sweep).data)
        with pytest.raises(gb.InputError, match=r"study\.tune"):
            plot(awkward_study())


def test_a_reused_test_set_is_flagged_with_every_use(report):
    tuned(tuning={"alphas": [0]}).assess()
    study = tuned()
    assert "used for another model" in report(study).text
    study.assess(reuse="the regulator asked")
    page = report(study)
    assert page.text.index("NOT INDEPENDENT") < page.text.index("1. Target")
    assert [row[-1] for row in page.rows if "engine python" in "".join(row)] == [
        "yes",
        "no: the regulator asked",
    ]


@pytest.mark.filterwarnings("error::plotnine.exceptions.PlotnineWarning")
def test_an_empty_model(report):
    study = tuned(tuning={"lambdas": [1e6, 1e5]})
    study.assess()
    text = report(study).text
    assert "It uses 0 of 3" in text
    assert "better than" not in text


def test_a_blocked_study_shows_its_finding(report):
    data = awkward_data().assign(copy=lambda rows: 2 * rows["y"])
    page = report(gb.Study(data, gb.Target("y", "a", "b", "c"), ["copy"]))
    assert "The audit blocks tuning" in page.text
    assert "Blocking (" in page.text


@pytest.mark.parametrize(
    ("family", "options", "figures"),
    [
        ("binomial", {"repeats": 3, "metric": "auc"}, 6),
        ("multinomial", {}, 5),
        ("cox", {}, 4),
        ("mgaussian", {}, 4),
    ],
)
def test_every_kind_of_outcome(report, family, options, figures):
    study = tuned(family, **options)
    assessment = study.assess()
    page = report(study)
    assert len(page.links) == figures
    assert f"is {shown(assessment.metrics[study.metric])} (95% interval" in page.text
    assert "worse than" not in page.text


def test_notebook_html_is_escaped():
    table = pd.DataFrame({"<u>": ["<b>", None], "value": [113880.4, 0.012345678], "selected": [True, False]})
    page = Page(html_summary("<i>", table, "<script>"))
    assert not page.tags & {"u", "b", "i", "script"}
    assert page.rows[1:] == [["<b>", "113,880"], ["0.012346"]]
    study = tuned()
    for result in (study.sweep, study.audit(), study.assess()):
        assert "strong" in Page(result._repr_html_()).tags
