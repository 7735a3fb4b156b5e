"""From the `loss` parameter to a loss that suits the task and its targets."""

from collections.abc import Callable
from functools import partial

import torch

from growboost.models import InputError, Schema
from growboost.train.core.constraints import POWERS, loss_power, refuse_targets
from growboost.train.core.problem import Rows
from growboost.train.losses import classification, ranking, regression
from growboost.train.losses.base import Loss
from growboost.train.losses.custom import CustomLoss, CustomRankingLoss
from growboost.train.losses.imitation import BinaryDivergence, SoftmaxDivergence


def choose_loss(loss: str | Callable, schema: Schema, huber_delta: float, device: torch.device) -> Loss:
    if isinstance(loss, BinaryDivergence | SoftmaxDivergence):
        return loss
    if callable(loss):
        return (CustomRankingLoss if schema.task == "ranking" else CustomLoss)(loss, schema)
    # Each task's first loss is its default.
    by_task: dict[str, dict[str, Callable[[], Loss]]] = {
        "regression": {
            "squared_error": regression.SquaredError,
            "absolute_error": regression.AbsoluteError,
            "huber": partial(regression.HuberLoss, huber_delta),
            **{
                name: partial(regression.log_link_loss, power) for name in POWERS if (power := loss_power(name, schema))
            },
            "quantile": partial(regression.QuantileLoss, schema.quantiles, device),
        },
        "binary": {"log_loss": classification.BinaryLogLoss},
        "multiclass": {"log_loss": classification.SoftmaxLogLoss},
        "ranking": {
            "i_divergence": ranking.IDivergenceLoss,
            "squared_error": ranking.SquaredGradeLoss,
            "pairwise": ranking.PairwiseLoss,
            "lambdarank": ranking.LambdaRankLoss,
            "softmax": ranking.ListwiseLoss,
        },
    }
    losses = by_task[schema.task]
    if loss == "auto":
        loss = "quantile" if schema.quantiles else "tweedie" if schema.tweedie_power else next(iter(losses))
    if loss not in losses:
        raise InputError(f"loss={loss!r} does not suit a {schema.task} task; use one of {', '.join(losses)}.")
    if schema.quantiles and len(schema.targets) > 1:
        raise InputError("Quantiles are of one target; train a model for each target.")
    return losses[loss]()


def check_targets(loss: Loss, schema: Schema, rows: Rows) -> None:
    refuse_targets(~loss.accepts(rows.y), loss.needs, schema, rows)
