"""Every Python block of the README, the manual and the vignettes runs."""

import re
from pathlib import Path

import jupytext
import pytest

import glmnet_bridge as gb
from vignettes import render

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


def run(page, request):
    try:
        text, figures = render.run_page(page)
    except gb.EngineUnavailableError:
        request.getfixturevalue("needs_r")
        raise
    for plot in figures.values():
        plot.draw()
    return text


def outputs(text):
    return [(bool(cell["text"]), cell["figure"]) for cell in render.CELL.finditer(text)]


@each(MANUAL)
def test_a_page_of_the_manual_runs(page, request):
    run(page, request)


@each(render.PAGES)
def test_a_vignette_runs_and_shows_each_output(page, request):
    stored = page.read_text(encoding="utf-8")
    assert outputs(run(page, request)) == outputs(stored), "Run python -m vignettes.render"


@each(render.PAGES)
def test_a_vignette_opens_as_a_notebook_with_the_same_code(page):
    cells = [cell.source for cell in jupytext.read(page).cells if cell.cell_type == "code"]
    assert cells == [cell["code"].rstrip() for cell in render.CELL.finditer(page.read_text(encoding="utf-8"))]


@each([*MANUAL, *sorted((ROOT / "vignettes").glob("*.md"))])
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_failing_block_is_reported_at_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nzero = 0\n```\n\nText\n\n```python\n1 / zero\n```\n")
    with pytest.raises(ZeroDivisionError) as caught:
        render.run_page(page)
    assert caught.traceback[-1].lineno + 1 == 8
