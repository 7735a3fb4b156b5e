"""All that one stage hands to the next, and its form in a checkpoint."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import torch

from growboost.train.grownet.loop.optimiser import OptimiserState
from growboost.train.grownet.loop.validation import Candidate
from growboost.train.grownet.network.weights import Shape, Weights


@dataclass(frozen=True)
class State:
    """`train` and `valid` hold the error after each stage. `stopped` says why no further stage will run.

    `unexplained` is the training error over the best constant's; before the first stage it is a middling guess.
    """

    ensemble: OptimiserState
    stage: int = 0
    candidates: list[Candidate] = field(default_factory=list)
    train: tuple[float, ...] = ()
    valid: tuple[float, ...] = ()
    unexplained: float = 0.3
    stopped: str = ""

    def to_record(self) -> dict[str, Any]:
        def plain(weights: Weights) -> tuple[dict[str, Any], np.ndarray]:
            return asdict(weights.shape), weights.flat.cpu().numpy()

        return vars(self) | {
            "ensemble": [plain(part) for part in self.ensemble.parts()],
            "candidates": [(kept.stage, plain(kept.weights), kept.errors) for kept in self.candidates],
        }

    @classmethod
    def from_record(cls, record: dict[str, Any], device: torch.device) -> "State":
        def weights(shape: dict[str, Any], flat: np.ndarray) -> Weights:
            return Weights(Shape(**shape), torch.tensor(flat, device=device))

        ensemble = OptimiserState(*(weights(*part) for part in record["ensemble"]))
        candidates = [Candidate(stage, weights(*kept), errors) for stage, kept, errors in record["candidates"]]
        return replace(cls(**record), ensemble=ensemble, candidates=candidates)
