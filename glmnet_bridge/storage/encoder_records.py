"""The stored form of what turns new data into a model's matrix."""

from typing import Annotated, Literal, Self

from pydantic import Field

from glmnet_bridge.data.design import MOST_CELLS, Column, Design
from glmnet_bridge.data.formulas.design import FormulaDesign, Part, Variable, offset_expression
from glmnet_bridge.storage.record import Count, Label, Record, require, require_distinct
from glmnet_bridge.study.preparation import Fill, Levels, PreparedDesign


class ColumnRecord(Record):
    name: str
    levels: list[Label] | None

    @classmethod
    def of(cls, column: Column) -> Self:
        return cls(name=column.name, levels=None if column.levels is None else list(column.levels))

    def build(self) -> Column:
        return Column(self.name, None if self.levels is None else tuple(self.levels))


class DesignRecord(Record):
    """`columns` is only a count if the fit had no names."""

    kind: Literal["columns"] = "columns"
    columns: list[ColumnRecord] | Annotated[int, Field(ge=1, le=MOST_CELLS)]
    coding: Literal["treatment", "full"]

    @classmethod
    def of(cls, design: Design) -> Self:
        columns = design.columns
        stored = columns if isinstance(columns, int) else [ColumnRecord.of(column) for column in columns]
        return cls.model_validate({"columns": stored, "coding": design.coding})

    def build(self) -> Design:
        if isinstance(self.columns, int):
            return Design(self.columns, self.coding)
        require_distinct([column.name for column in self.columns], "the columns")
        return Design(tuple(column.build() for column in self.columns), self.coding)


class VariableRecord(Record):
    column: ColumnRecord
    computed: bool
    width: Annotated[int, Field(ge=1)]
    learned: list[list[float]]

    @classmethod
    def of(cls, variable: Variable) -> Self:
        return cls(
            column=ColumnRecord.of(Column(variable.name, variable.levels)),
            computed=variable.computed,
            width=variable.width,
            learned=[list(values) for values in variable.learned],
        )

    def build(self) -> Variable:
        column = self.column.build()
        return Variable(
            column.name, self.computed, column.levels, self.width, tuple(map(tuple, self.learned))
        )


class PartRecord(Record):
    variable: Count
    drops_baseline: bool


class FormulaRecord(Record):
    kind: Literal["formula"] = "formula"
    columns: list[ColumnRecord]
    variables: list[VariableRecord]
    terms: list[Annotated[list[PartRecord], Field(min_length=1)]]
    offsets: list[str]

    @classmethod
    def of(cls, design: FormulaDesign) -> Self:
        return cls(
            columns=[ColumnRecord.of(column) for column in design.columns],
            variables=[VariableRecord.of(variable) for variable in design.variables],
            terms=[
                [PartRecord(variable=part.variable, drops_baseline=part.drops_baseline) for part in term]
                for term in design.terms
            ],
            offsets=list(design.offsets),
        )

    def build(self) -> FormulaDesign:
        variables = tuple(variable.build() for variable in self.variables)
        # Parsing holds each expression to the allow-list.
        expressions = [
            *(variable.expression for variable in variables),
            *map(offset_expression, self.offsets),
        ]
        used = {name for expression in expressions for name in expression.columns}
        require(used == {column.name for column in self.columns}, "the formula and its columns differ")
        return FormulaDesign(
            tuple(column.build() for column in self.columns),
            variables,
            tuple(tuple(Part(part.variable, part.drops_baseline) for part in term) for term in self.terms),
            tuple(self.offsets),
        )


class FillRecord(Record):
    kind: Literal["fill"] = "fill"
    name: str
    value: float | None
    indicator: bool

    @classmethod
    def of(cls, step: Fill) -> Self:
        return cls(name=step.name, value=step.value, indicator=step.indicator)

    def build(self) -> Fill:
        return Fill(self.name, self.value, self.indicator)


class LevelsRecord(Record):
    kind: Literal["levels"] = "levels"
    name: str
    levels: list[Label]
    pooled: list[Label]
    unseen: Label
    missing: Label | None

    @classmethod
    def of(cls, step: Levels) -> Self:
        levels, pooled = list(step.levels), list(step.pooled)
        return cls(name=step.name, levels=levels, pooled=pooled, unseen=step.unseen, missing=step.missing)

    def build(self) -> Levels:
        require_distinct(self.levels, f"the levels of {self.name!r}")
        require(self.unseen in self.levels, f"the levels of {self.name!r} are inconsistent")
        return Levels(self.name, tuple(self.levels), tuple(self.pooled), self.unseen, self.missing)


class PreparedRecord(Record):
    kind: Literal["prepared"] = "prepared"
    steps: list[Annotated[FillRecord | LevelsRecord, Field(discriminator="kind")]]
    design: Annotated[DesignRecord | FormulaRecord, Field(discriminator="kind")]

    @classmethod
    def of(cls, prepared: PreparedDesign) -> Self:
        steps = [
            FillRecord.of(step) if isinstance(step, Fill) else LevelsRecord.of(step)
            for step in prepared.steps
        ]
        return cls(steps=steps, design=_coding_record(prepared.design))

    def build(self) -> PreparedDesign:
        require_distinct([step.name for step in self.steps], "the predictors")
        return PreparedDesign(tuple(step.build() for step in self.steps), self.design.build())


EncoderRecord = Annotated[DesignRecord | FormulaRecord | PreparedRecord, Field(discriminator="kind")]


def encoder_record(encoder: object) -> EncoderRecord:
    return PreparedRecord.of(encoder) if type(encoder) is PreparedDesign else _coding_record(encoder)


def _coding_record(encoder: object) -> DesignRecord | FormulaRecord:
    if type(encoder) is Design:
        return DesignRecord.of(encoder)
    if type(encoder) is FormulaDesign:
        return FormulaRecord.of(encoder)
    raise ValueError(
        f"it holds a {type(getattr(encoder, 'transformer', encoder)).__name__}, which is code and not plain "
        "data. Tune without it, or use pickle if whoever loads the file can trust it"
    )
