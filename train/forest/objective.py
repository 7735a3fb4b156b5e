"""What a fit's forests aim at: each raw score's labels and start, the link, and the error that is reported."""

import math

import numpy as np

from growboost import metrics
from growboost.metrics.amounts import deviance
from growboost.models import InputError, Link
from growboost.train.core.constraints import loss_power, power_name
from growboost.train.core.problem import Problem, Rows
from growboost.train.forest.kernels.losses import MAX_EXPONENT

_METRICS = {"LS": "rmse", "Abs": "mae", "Log": "log_loss", "Expo": "exponential_loss"}
_ABS_CURVATURE = 30.0  # Abs has no hessian, and a smaller penalty lets its steps overshoot.


class Objective:
    """Three or more classes have a raw score each, which tells that class from the rest. Anything else has one.

    `loss` is "tweedie" for every loss with a `power`. Its labels are in units of `scale`, the mean target.
    """

    def __init__(self, problem: Problem, loss: str) -> None:
        self.schema, self.train = problem.schema, problem.train
        self.power = loss_power(loss, self.schema)
        self.loss = "tweedie" if self.power else loss if loss != "auto" else "Log" if self.schema.classes else "LS"
        self.metric = f"{power_name(self.power)} deviance" if self.power else _METRICS[self.loss]
        self.n_outputs = len(self.schema.classes) if len(self.schema.classes) > 2 else 1
        self.weight = np.ones(len(self.train)) if self.train.weight is None else self.train.weight.astype(np.float64)
        self.scale = (float(np.average(self.train.y[:, 0], weights=self.weight)) or 1.0) if self.power else 1.0
        if self.loss in ("Log", "Expo") and not self.schema.classes:
            for row in np.flatnonzero(np.abs(self.train.y[:, 0]) != 1)[:1]:
                raise InputError(
                    f"loss={self.loss!r} needs classes, or targets of -1 and 1, but {self.schema.targets[0]!r} has "
                    f"{self.train.y[row, 0]:g} in row {self.train.position[row]:,}; use 'LS' or 'Abs'."
                )

    def labels(self, rows: Rows, output: int) -> np.ndarray:
        """Return (n_rows,): the target, or 1 for the raw score's class and -1 for the others."""
        if not self.schema.classes:
            return rows.y[:, 0].astype(np.float64) / self.scale
        return np.where(rows.y[:, 0] == (output if self.n_outputs > 1 else 1), 1.0, -1.0)

    def best_constant(self, output: int) -> float:
        if self.power:
            return 0.0
        y = self.labels(self.train, output)
        if self.loss == "Abs":
            return float(np.quantile(y, 0.5, weights=self.weight, method="inverted_cdf"))
        mean = float(np.average(y, weights=self.weight))
        if self.loss == "LS":
            return mean
        half_log_odds = math.atanh(mean * len(y) / (len(y) + 1))  # Finite even if a class has no training rows.
        return half_log_odds * (2 if self.loss == "Log" else 1)

    def link(self, calc_prob: str) -> Link:
        if self.power:
            return Link("exp", (self.scale,))
        if self.n_outputs > 1:
            return Link("softmax" if calc_prob == "softmax" else "one_vs_rest")
        return Link("logistic" if self.schema.classes else "identity")

    def error(self, y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None) -> float:
        """The error of one raw score, in terms of the loss."""
        if self.power:
            means = np.exp(np.clip(scores, -MAX_EXPONENT, MAX_EXPONENT))
            return deviance(y * self.scale, means * self.scale, weight, self.power)
        if self.loss in ("LS", "Abs"):
            return (metrics.rmse if self.loss == "LS" else metrics.mae)(y[:, None], scores[:, None], weight)
        misfit = np.exp(np.minimum(-y * scores, MAX_EXPONENT))
        return float(np.average(np.log1p(misfit) if self.loss == "Log" else misfit, weights=weight))

    def curvature(self, error: float) -> float:
        """About how large a row's hessian is, where the error is this. For Abs, what stands in for one."""
        curvatures = {"Log": error / 3, "Expo": error, "Abs": _ABS_CURVATURE / (error or 1.0)}
        return curvatures.get(self.loss, 1.0)
