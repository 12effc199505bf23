"""The model that a study selected."""

from dataclasses import dataclass
from typing import Any

from glmnet_bridge.core import checks
from glmnet_bridge.core.arrays import Floats
from glmnet_bridge.core.errors import warn
from glmnet_bridge.models.fit import Fit
from glmnet_bridge.study.preparation import PreparedDesign
from glmnet_bridge.study.target import log_exposure


@dataclass(frozen=True, eq=False, repr=False)
class StudyModel:
    """One point on a path that was fitted to all development rows. It predicts from the user's own columns.

    Attributes
    ----------
    fit : its encoder is a `PreparedDesign`
    exposure : the column whose log is the offset
    """

    fit: Fit
    lambda_: float
    gamma: float = 1.0
    exposure: str | None = None

    @property
    def encoder(self) -> PreparedDesign:
        assert isinstance(self.fit.encoder, PreparedDesign)
        return self.fit.encoder

    def coef(self) -> Any:
        return self.fit.coef(self.lambda_, gamma=self.gamma)

    def predict(self, data: Any, type: str = "response") -> Any:
        """Predict a frame that holds the predictors and the exposure, as "response", "link" or "class"."""
        checks.one_of("type", type, ("response", "link", "class"))
        predictions = self.fit.predict(
            data, self.lambda_, type, log_exposure(data, self.exposure), gamma=self.gamma
        )
        for note in self.encoder.notes_on_new_levels(data):
            warn(note)
        return predictions

    def linear_predictor(self, data: Any) -> Floats:
        """η with the offset, as (1, K, n)."""
        coefs = self.fit.coefficients_at(self.lambda_, gamma=self.gamma)[1]
        return self.fit.linear_predictor(data, coefs, log_exposure(data, self.exposure))

    def __repr__(self) -> str:
        gamma = "" if self.gamma == 1 else f", gamma {self.gamma:g}"
        return f"{self.fit.describe()}, lambda {self.lambda_:.6g}{gamma}"
