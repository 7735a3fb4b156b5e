"""Finding the model in what a scikit-learn user holds. Wrappers are known by their attributes alone."""

from typing import Any

from growboost.models import InputError, Model


def model_of(holder: Any) -> Model:
    """Return the model of an estimator, of a search's best estimator, or of a pipeline that does nothing else.

    Any other step would be missing from the graph, which would then score raw rows wrongly.
    """
    model = getattr(holder, "model_", holder)
    if isinstance(model, Model):
        return model
    if hasattr(holder, "best_estimator_"):
        return model_of(holder.best_estimator_)
    if hasattr(holder, "best_params_"):
        raise InputError(f"This {type(holder).__name__} kept no fitted estimator; fit it again with refit=True.")
    steps = [(name, step) for name, step in getattr(holder, "steps", ()) if step not in (None, "passthrough")]
    if len(steps) > 1:
        name, step = steps[0]
        raise InputError(
            f"The pipeline's step {name!r} ({type(step).__name__}) cannot be part of the graph; "
            "fit without it, since growboost takes raw columns, or export the last step and run the others yourself."
        )
    if steps:
        return model_of(steps[0][1])
    raise InputError(f"Cannot export this {type(holder).__name__}; pass a growboost estimator after calling fit.")
