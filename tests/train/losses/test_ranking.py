import numpy as np
import torch
from pytest import approx
from sklearn.metrics import ndcg_score

from growboost.train.losses.ranking import PairwiseLoss


def test_tied_scores_share_their_gains_whatever_the_order_of_rows():
    grades, scores = np.array([3.0, 0, 1, 0, 0, 1, 0, 3]), np.array([1.0, 1, 0, 0, 0, 0, 1, 1])
    loss = PairwiseLoss()
    y = torch.tensor(loss.labels(grades[:, None], np.array([0, 4, 8])))
    errors = loss.errors(torch.tensor(scores[:, None]), y, torch.ones(8))
    assert errors.tolist() == approx([1 - ndcg_score([2 ** grades[:4] - 1], [scores[:4]])] * 2)
