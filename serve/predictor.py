"""The function that a `Predictor` pickled by growboost 0.1.0 names."""

from growboost.serve.scoring.predictor import Predictor


def _reopen(content: bytes, threads: int, device: str) -> Predictor:
    return Predictor(content, threads=threads, device=device)
