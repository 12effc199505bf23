"""When to recompute the Gram matrices of lanes whose loss is not quadratic."""

import numpy as np

from glmnet_bridge.core.arrays import Floats, Ints, Mask
from glmnet_bridge.engines.python.objective import Objective

# A row's curvature changes by up to a factor e when its eta changes by 1.
_LARGEST_DRIFT = 1.0


class Refresher:
    """Recomputes a matrix once a lane's extra passes have cost as much, or its coefficients have drifted.

    Drift matters for a rare level: its curvature can fall without costing passes, and the lane would then
    take its small steps for convergence. Lanes of one team are usually at nearly the same coefficients,
    so one computation serves them all.
    """

    def __init__(
        self,
        objective: Objective,
        sets: Ints,
        members: Mask,
        teams: Floats | Ints,
        start: Floats,
        grams: Floats,
    ) -> None:
        self._objective, self._sets, self._members, self._grams = objective, sets, members[sets], grams
        self._teams, self._computed_at = np.unique(teams, return_inverse=True)[1], start.copy()
        self._price = objective.gram_overhead + grams.shape[1] / (6 if objective.shares_gram else 2)
        self._own_debt, self._team_debt = np.zeros(len(grams)), np.zeros(len(grams))

    def consider(self, state: np.ndarray, coefs: Floats, waiting: Ints) -> None:
        repeating = waiting[state["anchors"][waiting] > 0]
        self._own_debt[repeating] += 1
        self._team_debt[repeating] += 1
        # A trial point that is about to be rejected may have any curvature at all.
        sound = waiting[state["loss"][waiting] <= state["null_loss"][waiting]]
        drifted = self._drift(coefs[sound], self._computed_at[sound]) > _LARGEST_DRIFT
        due = sound[drifted | (self._own_debt[sound] > self._price)]
        indebted = np.bincount(self._teams, self._team_debt) > self._price
        leaders = self._widest_first(sound[indebted[self._teams[sound]]])
        leaders = leaders[np.unique(self._teams[leaders], return_index=True)[1]]
        served = np.zeros(len(coefs), dtype=bool)
        for leader in [*leaders, *self._widest_first(due)]:
            if not served[leader]:
                served[self._refresh(state, coefs, leader, sound[~served[sound]])] = True

    def _refresh(self, state: np.ndarray, coefs: Floats, leader: int, others: Ints) -> Ints:
        """Compute at the leader's coefficients, for it and those of `others` that they suit."""
        mates = others[self._teams[others] == self._teams[leader]]
        # Its coefficients can be trusted only on the rows that it trains on.
        covered = (self._members[mates] <= self._members[leader]).all(axis=1)
        mates = mates[covered & (self._drift(coefs[mates], coefs[leader]) < _LARGEST_DRIFT / 2)]
        mates = np.append(leader, mates[mates != leader])
        self._grams[mates] = self._objective.gram(coefs[leader], self._sets[mates])
        self._computed_at[mates], state["new_curvature"][mates] = coefs[leader], 1
        self._own_debt[mates] /= 2
        self._own_debt[leader] = self._team_debt[self._teams == self._teams[leader]] = 0
        return mates

    def _widest_first(self, lanes: Ints) -> Ints:
        return lanes[np.argsort(-self._members[lanes].sum(axis=1), kind="stable")]

    def _drift(self, coefs: Floats, reference: Floats) -> Floats:
        """For each lane, the most that one column has moved the eta of the rows where it is large."""
        return (np.abs(coefs - reference) * self._objective.sizes).max(axis=(1, 2), initial=0)
