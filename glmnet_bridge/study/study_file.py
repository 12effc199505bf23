"""Reading `study.toml`, which states a study and its tuning for the commands."""

import os
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict, ValidationError

from glmnet_bridge.core.errors import InputError, suggestion
from glmnet_bridge.data.tables import read_header, read_table, require_columns
from glmnet_bridge.study.preparation import Prepare
from glmnet_bridge.study.split import Split
from glmnet_bridge.study.study import Study
from glmnet_bridge.study.target import Target
from glmnet_bridge.tuning.sweep import DEFAULT_ALPHAS

VERSION = 1
_MOST_BYTES = 10**7


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Target(_Section):
    outcome: str | list[str]
    unit: str = ""
    period: str = ""
    predicted_at: str = ""
    family: str = "gaussian"
    exposure: str | None = None
    weights: str | None = None
    event: str | bool | int | None = None
    start: str | None = None
    strata: str | None = None
    prediction_date: str | None = None
    drop_missing: bool = False


class _Columns(_Section):
    known: list[str]
    later: list[str] = []
    unsorted: list[str] = []
    id: str | None = None
    formula: str | None = None
    recorded: dict[str, str] = {}
    waive: dict[str, str] = {}


class _Split(_Section):
    test: float | str = Split.test
    folds: int | str | None = None
    seed: int = Split.seed
    group: str | None = None
    time: str | None = None
    gap: float | str | None = None


class _Prepare(_Section):
    impute: str = "median"
    indicators: bool = Prepare.indicators
    pool_below: int = Prepare.pool_below


class _Tuning(_Section):
    rule: str = "min"
    metric: str | None = None
    repeats: int = 1
    alphas: list[float] = list(DEFAULT_ALPHAS)
    engine: str = "auto"
    options: dict[str, Any] = {}


class _Assessment(_Section):
    baseline: float | list[float] | None = None
    ledger: str | None = None


class _Data(_Section):
    file: str
    text: list[str] = []
    number: list[str] = []
    na: list[str] = []
    decimal: str | None = None
    dayfirst: bool | None = None
    ignore_case: bool = False
    sheet: str | None = None
    skip: int | None = None
    delimiter: str | None = None
    encoding: str | None = None


class _Document(_Section):
    version: int
    target: _Target
    columns: _Columns
    split: _Split = _Split()
    prepare: _Prepare = _Prepare()
    tuning: _Tuning = _Tuning()
    assessment: _Assessment = _Assessment()
    data: _Data


@dataclass(frozen=True)
class StudyFile:
    """A checked study file. The paths in it are relative to its folder."""

    path: Path
    document: _Document

    @property
    def data_path(self) -> Path:
        return self._beside(self.document.data.file)

    @property
    def reading(self) -> dict[str, Any]:
        """The options for `read_table`."""
        return self.document.data.model_dump(exclude={"file"}, exclude_defaults=True)

    def study(self) -> Study:
        document = self.document
        columns, tuning, ledger = document.columns, document.tuning, document.assessment.ledger
        impute = None if document.prepare.impute == "none" else document.prepare.impute
        try:
            return Study(
                self.read(self.data_path),
                Target(**document.target.model_dump()),
                **columns.model_dump(exclude={"unsorted"}),
                **tuning.model_dump(include={"rule", "metric", "repeats"}),
                split=Split(**document.split.model_dump()),
                prepare=Prepare(impute, document.prepare.indicators, document.prepare.pool_below),
                baseline=document.assessment.baseline,
                ledger=None if ledger is None else self._beside(ledger),
            )
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def read(self, file: Path, types: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Read the study's data, or new rows like them. What the study doesn't use is not checked."""
        document, reading = self.document, self.reading
        header, columns = Counter(read_header(file, **reading)), document.columns
        used = {*columns.known, *columns.recorded.values(), *Target(**document.target.model_dump()).roles}
        used |= {*Split(**document.split.model_dump()).roles, document.target.predicted_at}
        used -= {document.split.group} - {*columns.known, document.split.time}
        names = [name for name in header if name in used or header[name] == 1]
        if types is None:
            require_columns([*reading.get("text", ()), *reading.get("number", ())], names)
        for option in reading.keys() & {"text", "number"}:
            reading[option] = [name for name in reading[option] if name in names]
        labels = {*reading.get("text", ()), columns.id, document.split.group}
        unchecked = dict.fromkeys((name for name in names if name not in used), "text")
        frame = read_table(file, columns=names, types={**(types or {}), **unchecked}, **reading)
        return frame.assign(**{name: _numbers_if_all(frame[name]) for name in unchecked.keys() - labels})

    def _beside(self, name: str) -> Path:
        return self.path.parent / Path(name).expanduser()


def read_study_file(path: str | os.PathLike[str]) -> StudyFile:
    """Read and check a study file. A wrong key or value is named."""
    path = Path(path).expanduser()
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over {_MOST_BYTES:,} bytes, too large for a study file.")
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Can't read {path}: {error.strerror}. `glmnet-bridge init` writes a study file."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a study file in TOML and UTF-8, or is cut short: {error}.") from None
    if isinstance(version := content.get("version"), int) and version != VERSION:
        raise InputError(
            f"{path} has version {version!r}, and this glmnet_bridge reads version {VERSION}. "
            "Upgrade glmnet_bridge if the file is newer."
        )
    try:
        return StudyFile(path, _Document.model_validate(content))
    except ValidationError as error:
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(f"{path}: {_explain(faults[0])}") from None


def _explain(fault: Any) -> str:
    section, *inner = fault["loc"]
    key = f"{inner[0]!r} in [{section}]" if inner else repr(section)
    if fault["type"] == "missing":
        return f"{key} is missing. Add it; if the file was cut short, restore it."
    if fault["type"] != "extra_forbidden":
        return f"{key} can't be {fault['input']!r}: {fault['msg'].lower()}."
    keys: dict[str, Any] = {
        name: getattr(field.annotation, "model_fields", {}) for name, field in _Document.model_fields.items()
    }
    if homes := [name for name in keys if fault["loc"][-1] in keys[name]]:
        return f"{key} belongs in [{homes[0]}]. Move it there."
    return f"There is no key {key}. {suggestion(fault['loc'][-1], keys[section] if inner else keys)}"


def _numbers_if_all(column: pd.Series) -> pd.Series:
    """The audit seeks groups and times in unused columns too, and must tell amounts from labels."""
    try:
        return pd.to_numeric(column.astype(object))
    except (TypeError, ValueError):
        return column
