"""How good a set of scores is, and which columns moved them (`shapley`). The figures need NumPy alone.

y:      (n_rows, n_targets); for a classifier, one column of class indices
scores: (n_rows, n_scores): a probability for each class, or a value for each target or quantile level
weight: (n_rows,) or None

A one-dimensional array stands for one column. A metric that the rows do not define, such as the AUC of one class,
is NaN, and None in `figures`.
"""

from growboost.metrics.amounts import deviance
from growboost.metrics.classification import accuracy, auc, log_loss, pr_auc
from growboost.metrics.constant import best_constant
from growboost.metrics.ranking import ndcg
from growboost.metrics.regression import mae, pinball, r2, rmse
from growboost.metrics.summary import figures

__all__ = [
    "accuracy",
    "auc",
    "best_constant",
    "deviance",
    "figures",
    "log_loss",
    "mae",
    "ndcg",
    "pinball",
    "pr_auc",
    "r2",
    "rmse",
]
