"""The page that maps R to Python is held against R's own functions and ours."""

import inspect
import re
import typing
from dataclasses import fields
from operator import attrgetter
from pathlib import Path

import pytest

import glmnet_bridge as gb
from glmnet_bridge.core.problem import Control
from tests.rscript import run_r

PAGE = (Path(__file__).parent.parent / "docs" / "r-to-python.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| (`[^|]+`) \| `gb\.([\w.]+)` \|(.*)\|$", PAGE, re.MULTILINE)
MAPPED = {name: (ours, notes) for names, ours, notes in ROWS for name in re.findall("`(.+?)`", names)}


@pytest.fixture(scope="module")
def from_r(needs_r):
    return run_r("""
    emit("exports", ls("package:glmnet"))
    methods <- getNamespaceInfo("glmnet", "S3methods")
    for (name in union(ls("package:glmnet"), paste(methods[, 1], methods[, 2], sep = ".")))
      emit(name, names(formals(get(name, asNamespace("glmnet")))))""")


def arguments_of(function):
    parameters = inspect.signature(function).parameters
    shared = typing.get_args(parameters["options"].annotation) if "options" in parameters else ()
    return {*parameters, *(name for options in shared for name in options.__annotations__)}


def test_every_export_of_r_is_on_the_page(from_r):
    assert len(from_r["exports"]) > 20
    assert [name for name in from_r["exports"] if f"`{name}`" not in PAGE] == []


@pytest.mark.parametrize("name", MAPPED)
def test_every_argument_of_r_is_ours_or_is_listed(name, from_r):
    function, notes = MAPPED[name]
    ours = arguments_of(attrgetter(function)(gb))
    renamed, absent = dict(re.findall(r"`([\w.]+)` → `(\w+)`", notes)), re.findall(r"`([\w.]+)` –", notes)
    wanted = {renamed.get(item, item.replace(".", "_")) for item in set(from_r[name][1:]) - {"...", *absent}}
    assert wanted <= ours
    assert not {item.replace(".", "_") for item in absent} & ours


def test_every_control_value_is_listed(from_r):
    row = re.search(r"^\| `glmnet.control` .*", PAGE, re.MULTILINE)[0]
    names = [*from_r["glmnet.control"], *(field.name for field in fields(Control))]
    assert [name for name in names if f"`{name}`" not in row] == []


def test_every_name_of_ours_exists():
    assert set(re.findall(r"\bgb\.(\w+)", PAGE)) <= set(gb.__all__)
