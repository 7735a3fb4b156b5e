"""What MLflow calls to open a folder from `growboost export --mlflow`. Those folders name this module."""

import pandas as pd
from mlflow.exceptions import MlflowException

from growboost.models import InputError
from growboost.serve.scoring.predictor import Predictor


class FrameModel:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the columns that `growboost predict` writes, under the frame's own index."""
        try:
            return pd.DataFrame(self.predictor.predict_columns(frame), index=frame.index)
        except InputError as error:  # MLflow's server tells its client the message of no other exception.
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(path: str) -> FrameModel:
    return FrameModel(Predictor(path))
