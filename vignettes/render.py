"""Run the vignettes, and write each cell's output and figure below it.

From the repository's root: python -m vignettes.render [PAGE ...]
"""

import ast
import contextlib
import io
import os
import re
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image
from plotnine import ggplot

from glmnet_bridge.core.files import atomic_path

PAGES = sorted(Path(__file__).parent.glob("[0-9]*.md"))
#: A Python block, and what an earlier run left below it.
CELL = re.compile(
    r"^(?P<block>```python\n(?P<code>.*?)^```$)(?P<text>\n\n```text\n.*?^```$)?"
    r"(?P<figure>\n\n!\[(?P<caption>[^\n]*?)\]\(figures/[^\n]*?\))?",
    re.DOTALL | re.MULTILINE,
)
_WIDTH, _DPI, _COLOURS = 110, 100, 128


def run_page(page: Path) -> tuple[str, dict[str, ggplot]]:
    """Run a page's Python blocks in one namespace and an empty folder; return its new text and figures."""
    page = page.resolve()
    source, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    figures: dict[str, ggplot] = {}

    def with_output(cell: re.Match[str]) -> str:
        # The blank lines make a traceback point at the page's own line.
        code = "\n" * source.count("\n", 0, cell.start("code")) + cell["code"]
        parts = [cell["block"]]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            value = _run_cell(code, str(page), namespace)
            if value is not None and not isinstance(value, ggplot):
                print(repr(value))
        if text := _tidy(printed.getvalue()):
            parts.append(f"```text\n{text}\n```")
        if isinstance(value, ggplot):
            name = f"figures/{page.stem}-{len(figures) + 1}.png"
            figures[name] = value
            parts.append(f"![{cell['caption'] or 'Figure'}]({name})")
        return "\n\n".join(parts)

    wide = pd.option_context("display.width", _WIDTH, "display.max_columns", 20, "display.max_colwidth", 70)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), wide:
        return CELL.sub(with_output, source), figures


def to_png(plot: ggplot) -> bytes:
    """With a palette, which makes the file about a third of the size."""
    drawn, small = io.BytesIO(), io.BytesIO()
    plot.save(drawn, format="png", dpi=_DPI, verbose=False)
    Image.open(drawn).convert("RGB").quantize(_COLOURS, Image.Quantize.MAXCOVERAGE).save(
        small, "png", optimize=True
    )
    return small.getvalue()


def _tidy(output: str) -> str:
    """Wrap what would need a scroll bar, and leave out the names of temporary folders."""
    output = re.sub(re.escape(str(Path(tempfile.gettempdir(), "tmp"))) + r"\w+", "...", output)
    lines = (line.rstrip() for line in output.rstrip().splitlines())
    return "\n".join(textwrap.fill(line, _WIDTH) if len(line) > _WIDTH else line for line in lines)


def _run_cell(code: str, filename: str, namespace: dict[str, Any]) -> Any:
    """The value of the last line, if that is an expression, as in a notebook."""
    tree = ast.parse(code, filename)
    last = tree.body[-1] if tree.body else None
    shown = None
    if isinstance(last, ast.Expr):
        shown, tree.body = ast.Expression(last.value), tree.body[:-1]
    exec(compile(tree, filename, "exec"), namespace)
    return shown and eval(compile(shown, filename, "eval"), namespace)


def main() -> None:
    # A relative path puts the ledger in each page's own temporary folder.
    os.environ["GLMNET_BRIDGE_LEDGER"] = "ledger.sqlite"
    for page in [Path(name) for name in sys.argv[1:]] or PAGES:
        text, figures = run_page(page)
        for name, content in [
            *((name, to_png(plot)) for name, plot in figures.items()),
            (page.name, text.encode()),
        ]:
            with atomic_path(page.parent / name) as temporary:
                temporary.write_bytes(content)


if __name__ == "__main__":
    main()
