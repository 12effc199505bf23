"""What writing and reading R's glmnet objects share."""

from typing import Literal

from glmnet_bridge.storage.encoder_records import EncoderRecord
from glmnet_bridge.storage.record import Label, Record

#: R's class for each family's fits.
CLASSES = {
    "gaussian": "elnet",
    "binomial": "lognet",
    "poisson": "fishnet",
    "multinomial": "multnet",
    "mgaussian": "mrelnet",
    "cox": "coxnet",
    "glm": "glmnetfit",
}
#: R's name for each distribution of a family object.
DISTRIBUTIONS = {
    "gaussian": "gaussian",
    "binomial": "binomial",
    "poisson": "poisson",
    "quasipoisson": "quasipoisson",
    "gamma": "Gamma",
    "inverse_gaussian": "inverse.gaussian",
    "tweedie": "Tweedie",
    "negative_binomial": "Negative Binomial",
}
EXTRAS_FIELD = "glmnet_bridge"


class Extras(Record):
    """What R's objects have no place for. It travels as JSON in one more element, which R ignores."""

    version: Literal[1]
    predictors: EncoderRecord
    labels: list[Label]
    engine: str
    engine_version: str
    starts_at_null: bool
