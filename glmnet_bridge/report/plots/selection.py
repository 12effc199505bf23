"""How firmly a model was chosen: the votes of a repeated sweep, and selection stability."""

from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from glmnet_bridge.core import checks
from glmnet_bridge.report.plots import style
from glmnet_bridge.tuning.repeats import RepeatedSweep
from glmnet_bridge.tuning.stability import Stability


def plot_votes(result: RepeatedSweep, top: int = 15) -> p9.ggplot:
    """How many repeats each of the `top` most frequent winners won."""
    style.expect("plot_votes", result, RepeatedSweep, "the result of repeated_sweep")
    votes = result.votes.head(checks.whole_number("top", top, 1, 100))
    names = [
        f"alpha {vote['alpha']:g}, λ = {vote['lambda']:.4g}"
        + (f", gamma {vote['gamma']:g}" if "gamma" in vote else "")
        for vote in votes.to_dict("records")
    ]
    votes = votes.assign(colour=[style.RED] + [style.BLUE] * (len(votes) - 1))
    most = int(votes["wins"].max())
    return (
        _bars(votes, names, p9.aes(y="wins", fill="colour"))
        + p9.geom_text(p9.aes(label="wins"), ha="left", nudge_y=0.01 * most, size=9)
        + p9.scale_fill_identity()
        + p9.scale_y_continuous(breaks=range(0, most + 1, most // 8 + 1), expand=(0, 0, 0.08, 0))
        + p9.labs(
            title=f"Selected: {names[0]}",
            subtitle=f"It won {most} of {result.repeats} repeats; different winners: {len(result.votes)}"
            + _only(len(votes), len(result.votes)),
            y="Repeats won",
        )
    )


def plot_stability(result: Stability, top: int = 25) -> p9.ggplot:
    """The share of fits that use each of the `top` most often chosen columns, and with which sign."""
    style.expect("plot_stability", result, Stability, "the result of selection_stability")
    table = result.table.head(checks.whole_number("top", top, 1, 100))
    colours = {"positive": style.BLUE, "negative": style.RED, "either sign": style.GREY}
    sign = np.select([table["negative"] == 0, table["positive"] == 0], list(colours)[:2], "either sign")
    return (
        _bars(
            table.assign(sign=sign),
            list(map(style.literal, table["predictor"])),
            p9.aes(y="frequency", fill="sign"),
        )
        + p9.scale_fill_manual(values=colours)
        + p9.scale_y_continuous(limits=(0, 1), labels=style.percent_labels, expand=(0, 0, 0.04, 0))
        + p9.labs(
            title="Selection stability",
            subtitle=f"{result.fits:,} fits of {len(result.table):,} columns"
            + _only(len(table), len(result.table)),
            y="Share of fits that use the column",
        )
    )


def _bars(table: pd.DataFrame, names: list[str], mapping: Any) -> p9.ggplot:
    """Horizontal bars, the first on top. They go by position, since two shortened names may be equal."""
    places = list(range(len(table), 0, -1))
    return (
        p9.ggplot(table.assign(place=places), p9.aes(x="place", **mapping))
        + p9.geom_col(width=0.7)
        + p9.scale_x_continuous(breaks=places, labels=names, expand=(0, 0.3))
        + p9.coord_flip()
        + p9.labs(x="")
        + style.theme(height=1.9 + 0.22 * len(table))
        + p9.theme(panel_grid_major_y=p9.element_blank())
    )


def _only(drawn: int, total: int) -> str:
    return f"; the first {drawn} are drawn" if drawn < total else ""
