"""What all plots share: the theme, the colours, the labels and the way to a file."""

import io
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from glmnet_bridge.core import checks
from glmnet_bridge.core.errors import InputError
from glmnet_bridge.core.files import atomic_path

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness. Its yellow is
# too faint on white.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED = PALETTE[:2]
GREY, PALE = "#666666", "#C8C8C8"
_LONGEST_LABEL = 28
_FORMATS = (".png", ".svg", ".pdf")


def theme(width: float = 7.5, height: float = 4.4) -> p9.theme:
    """The size is in inches."""
    return p9.theme_minimal(base_size=11, base_family="DejaVu Sans") + p9.theme(
        figure_size=(width, height),
        plot_background=p9.element_rect(fill="white", color="white"),
        panel_grid_minor=p9.element_blank(),
        panel_grid_major=p9.element_line(color="#EBEBEB", size=0.5),
        panel_spacing=0.025,
        plot_title=p9.element_text(size=12, weight="bold", ha="left"),
        plot_subtitle=p9.element_text(size=9.5, color=GREY, ha="left", margin={"b": 9}),
        plot_caption=p9.element_text(size=8.5, color=GREY, ha="left"),
        plot_title_position="plot",
        plot_caption_position="plot",
        strip_text=p9.element_text(size=10, weight="bold"),
        axis_title=p9.element_text(size=10),
        legend_position="bottom",
        legend_title=p9.element_blank(),
    )


def panels(by: str, count: int, scales: Any = "fixed", across: int = 3) -> list[Any]:
    """Facets, and the theme at a height that fits them."""
    rows = math.ceil(count / across)
    return [p9.facet_wrap(by, nrow=rows, scales=scales), theme(height=2.2 + 2.2 * rows)]


def literal(text: object) -> str:
    """A user's name as a label: short, on one line, and never typeset as mathematics."""
    line = " ".join(str(text).split())
    if len(line) > _LONGEST_LABEL:
        half = _LONGEST_LABEL // 2
        line = f"{line[:half]}…{line[1 - half :]}"
    return line.replace("$", r"\$")


def in_order(labels: Iterable[str]) -> Any:
    """Labels that plotnine keeps in their order of appearance."""
    values = list(labels)
    return pd.Categorical(values, categories=list(dict.fromkeys(values)))


def alpha_name(alpha: float) -> str:
    return f"alpha {alpha:g}" + {0.0: " (ridge)", 1.0: " (lasso)"}.get(alpha, "")


def number_labels(values: Iterable[Any]) -> list[str]:
    return [
        f"{value:,.10g}" if value == 0 or 1e-3 <= abs(value) < 1e7 else f"{value:.3g}" for value in values
    ]


def percent_labels(shares: Iterable[Any]) -> list[str]:
    return [f"{share:.0%}" for share in shares]


def lambda_labels(values: Iterable[Any]) -> list[str]:
    """Short enough for a narrow panel: 0.01, 1000, 1e5."""
    return [
        f"{value:g}"
        if 1e-3 <= value < 1e4
        else np.format_float_scientific(value, 2, trim="-", exp_digits=1).replace("+", "")
        for value in values
    ]


def on_log_axis(values: Any, lambdas: Any) -> Any:
    """Lambda 0 has no logarithm, so it is drawn at a tenth of the smallest positive one."""
    return np.where(np.asarray(values) > 0, values, min(lambdas[lambdas > 0], default=1.0) / 10)


def expect(function: str, value: Any, kinds: Any, wanted: str) -> None:
    if not isinstance(value, kinds):
        raise InputError(f"{function} draws {wanted}; got a {type(value).__name__}.")


def save_plot(plot: p9.ggplot, path: str | os.PathLike[str]) -> None:
    """Write a plot as PNG, SVG or PDF. Unlike `plot.save`, it never leaves half a file."""
    suffix = checks.one_of("The ending of a picture's name", Path(path).suffix.lower(), _FORMATS)
    picture = render(plot, suffix[1:])
    with atomic_path(path) as scratch:
        scratch.write_bytes(picture)


def render(plot: p9.ggplot, format: str) -> bytes:
    picture = io.BytesIO()
    plot.save(picture, format=format, dpi=150, verbose=False, limitsize=False)
    return picture.getvalue()
