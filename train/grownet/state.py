"""All that one stage hands to the next, and its form in a checkpoint."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from growboost.train.grownet.judge import Candidate
from growboost.train.grownet.optimiser import Trained
from growboost.train.grownet.weights import Weights


@dataclass(frozen=True)
class State:
    """`train` and `valid` hold the error after each stage. `stopped` says why no further stage will run."""

    ensemble: Trained
    candidates: list[Candidate] = field(default_factory=list)
    train: tuple[float, ...] = ()
    valid: tuple[float, ...] = ()
    stopped: str = ""

    @property
    def stage(self) -> int:
        return self.ensemble.values.shape.n_learners

    def to_record(self) -> dict[str, Any]:
        return {
            "stage": self.stage,
            "ensemble": [part.flat.cpu().numpy() for part in self.ensemble.parts()],
            "candidates": [(kept.stage, kept.weights.flat.cpu().numpy(), kept.errors) for kept in self.candidates],
            "progress": (self.train, self.valid, self.stopped),
        }

    def restored(self, record: dict[str, Any]) -> "State":
        """Return the state in `record`. This one, from the same fit, gives the shapes and the device."""
        like = self.ensemble.values

        def weights(flat: np.ndarray, **changes: Any) -> Weights:
            return Weights(replace(like.shape, **changes), torch.tensor(flat, device=like.flat.device))

        ensemble = Trained(*(weights(flat, n_learners=record["stage"]) for flat in record["ensemble"]))
        candidates = [
            Candidate(weights(flat, n_learners=stage, batch_norm=False), errors)
            for stage, flat, errors in record["candidates"]
        ]
        return State(ensemble, candidates, *record["progress"])
