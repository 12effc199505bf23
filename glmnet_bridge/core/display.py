"""The small HTML that results show in a notebook. Every piece of text is escaped."""

from html import escape
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

# MathJax would typeset a column named $x$ unless told to pass over these classes.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


def html_summary(title: str, *parts: "str | pd.DataFrame | None") -> str:
    """A title, then a paragraph for each text and a table for each frame. Empty parts are left out."""
    body = [
        f"<p>{escape(part)}</p>" if isinstance(part, str) else html_table(part)
        for part in parts
        if part is not None and len(part)
    ]
    return f'<div class="{_NO_MATHS}"><p><strong>{escape(title)}</strong></p>{"".join(body)}</div>'


def html_table(frame: "pd.DataFrame") -> str:
    """A table without the index. A column named "selected" is not shown; it puts its rows in bold."""
    selected = frame["selected"] if "selected" in frame else [False] * len(frame)
    frame = frame.drop(columns="selected", errors="ignore")
    sides = ["right" if dtype.kind in "iuf" else "left" for dtype in frame.dtypes]

    def row(tag: str, values: Any, bold: bool = False) -> str:
        cells = (
            f'<{tag} style="text-align:{side}">{escape(shown(value))}</{tag}>'
            for side, value in zip(sides, values, strict=True)
        )
        return ('<tr style="font-weight:bold">' if bold else "<tr>") + "".join(cells) + "</tr>"

    rows = (row("td", *pair) for pair in zip(frame.itertuples(index=False), selected, strict=True))
    return f"<table><thead>{row('th', frame.columns)}</thead><tbody>{''.join(rows)}</tbody></table>"


def shown(value: Any, digits: int = 5) -> str:
    """A value for people to read. A number keeps all its whole digits; what is missing is blank."""
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value))
    if value is None or (isinstance(value, Real) and value != value):
        return ""
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral) or 10 ** (digits - 1) <= abs(float(value)) < 1e15:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"
