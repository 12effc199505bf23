"""How a tuning result shows itself, in a terminal and in a notebook."""

import textwrap

import pandas as pd

from glmnet_bridge.core.display import html_summary


class Summarised:
    def _summary(self) -> tuple[str, pd.DataFrame, list[str]]:
        """A title, a table, and the sentences below it."""
        raise NotImplementedError

    def __repr__(self) -> str:
        title, table, sentences = self._summary()
        text = table.drop(columns="selected", errors="ignore").to_string(
            index=False, float_format="{:.6g}".format
        )
        below = "\n".join(textwrap.fill(sentence, 110) for sentence in sentences)
        return "\n\n".join(filter(None, (title, text, below)))

    def _repr_html_(self) -> str:
        title, table, sentences = self._summary()
        return html_summary(title, table, *sentences)


def seed_phrase(seed: int | None) -> str:
    return "" if seed is None else f" (seed {seed})"
