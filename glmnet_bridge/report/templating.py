"""The templates in this package."""

from collections.abc import Callable
from typing import Any

import jinja2


def fill(template: str, filters: dict[str, Callable[..., Any]], **values: Any) -> str:
    """Render a template. In an .html one, every value is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("glmnet_bridge.report"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(filters)
    return environment.get_template(template).render(values)
