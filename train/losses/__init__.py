"""GrowNet's losses. `Loss` is the base class for a user's own."""

from growboost.train.losses.base import Loss

__all__ = ["Loss"]
