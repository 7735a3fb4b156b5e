"""Fitting. The estimators are imported on first use, so that the command line does not pay for scikit-learn."""

import importlib
import sys
from typing import Any

_MODULE_OF_NAME = {
    **dict.fromkeys(("GrowBoostRegressor", "GrowBoostClassifier"), "estimators.auto"),
    **dict.fromkeys(("GrowNetRegressor", "GrowNetClassifier", "GrowNetRanker"), "estimators.grownet"),
    **dict.fromkeys(("RGFRegressor", "RGFClassifier"), "estimators.forest"),
    **dict.fromkeys(("BlendRegressor", "BlendClassifier"), "estimators.blend"),
}
__all__ = sorted(_MODULE_OF_NAME)

# The first release pickled its estimators as members of these modules.
for _former in ("grownet_estimators", "forest.estimators", "blend_estimators"):
    sys.modules[f"{__name__}.{_former}"] = sys.modules[__name__]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
