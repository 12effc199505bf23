"""From what users pass as `family` to a family."""

import re
from typing import Any

from glmnet_bridge.core import checks
from glmnet_bridge.core.errors import InputError, suggestion
from glmnet_bridge.core.families.base import Family
from glmnet_bridge.core.families.builtin import Binomial, Gaussian, MultiGaussian, Multinomial, Poisson
from glmnet_bridge.core.families.cox import Cox
from glmnet_bridge.core.families.glm import DISTRIBUTIONS, GLM, PARAMETERS
from glmnet_bridge.core.families.links import AMOUNT_LINKS, LINKS, SHARE_LINKS

BUILTIN: dict[str, type[Family]] = {
    kind.name: kind for kind in (Gaussian, Binomial, Poisson, Multinomial, MultiGaussian, Cox)
}
_STATSMODELS_DISTRIBUTIONS = {"InverseGaussian": "inverse_gaussian", "NegativeBinomial": "negative_binomial"}
_POWER_LINKS = {1: "identity", 0: "log", -1: "inverse", -2: "1/mu^2", 0.5: "sqrt"}


def resolve_family(family: Any) -> Family:
    """Accept a family, one of glmnet's names, a statsmodels family, or text such as "tweedie(power=1.5)"."""
    if isinstance(family, Family):
        return family
    if isinstance(family, str):
        return _from_text(family.strip().lower())
    if type(family).__module__.startswith("statsmodels.genmod.families") and hasattr(family, "link"):
        return _from_statsmodels(family)
    raise InputError(
        f"family must be a name such as 'binomial', or a statsmodels family such as Gamma(); got {family!r}."
    )


def _from_text(text: str) -> Family:
    if text in BUILTIN:
        return BUILTIN[text]()
    if text in SHARE_LINKS:
        return GLM("binomial", text)
    name, _, inside = text.removesuffix(")").partition("(")
    name = re.sub(r"[ .-]", "_", name.strip())
    if name not in DISTRIBUTIONS:
        names = dict.fromkeys([*BUILTIN, *DISTRIBUTIONS, *SHARE_LINKS])
        raise InputError(f"family can't be {text!r}. {suggestion(name, names)}")
    arguments = {}
    for item in filter(None, re.sub(r"[\s'\"]", "", inside).split(",")):
        key, _, value = item.rpartition("=")
        key = key or ("link" if value in LINKS else PARAMETERS.get(name, "link"))
        allowed = ["link", PARAMETERS[name]] if name in PARAMETERS else ["link"]
        arguments[checks.one_of(f"An argument of family {name}", key, allowed)] = value
    link = arguments.get("link", {"gaussian": "identity", "binomial": "logit"}.get(name, "log"))
    if name not in PARAMETERS:
        return _glm(name, link, None)
    try:
        parameter = float(arguments[PARAMETERS[name]])
    except (KeyError, ValueError):
        raise InputError(f"Family {name} needs a number, as in '{name}({PARAMETERS[name]}=1.5)'.") from None
    return _glm(name, link, parameter)


def _from_statsmodels(family: Any) -> Family:
    kind = type(family).__name__
    name = _STATSMODELS_DISTRIBUTIONS.get(kind, kind.lower())
    link = _POWER_LINKS.get(getattr(family.link, "power", 99), type(family.link).__name__.lower())
    if name == "negative_binomial":
        return _glm(name, link, 1 / checks.number("The family's alpha", family.alpha, 1e-12))
    distribution = checks.one_of("family", name, DISTRIBUTIONS)
    return _glm(distribution, link, float(family.var_power) if name == "tweedie" else None)


def _glm(distribution: str, link: str, parameter: float | None) -> GLM:
    links = SHARE_LINKS if distribution == "binomial" else AMOUNT_LINKS
    checks.one_of(f"The link of family {distribution}", link, links)
    if distribution == "tweedie" and parameter != 0:
        checks.number("Tweedie's power", parameter, 1)
    if distribution == "negative_binomial":
        checks.number("The negative binomial's theta", parameter, 1e-12)
    return GLM(distribution, link, parameter)
