"""A fitted model as plain data, and its file. Scoring needs this package, so it imports nothing heavy."""

from growboost.models.bodies import LEAKY_SLOPE, Forest, Network
from growboost.models.derived import Bag, Derived, Statistic, Vocabulary
from growboost.models.encoder import Category, Curve, Cycle, Encoder, Number
from growboost.models.errors import InputError
from growboost.models.file import load_model, save_model
from growboost.models.link import LINKS, Link
from growboost.models.model import History, Member, Model, Probe, Training
from growboost.models.output import atomic_output, check_output
from growboost.models.schema import Column, Label, Schema, Task

__all__ = [
    "LEAKY_SLOPE",
    "LINKS",
    "Bag",
    "Category",
    "Column",
    "Curve",
    "Cycle",
    "Derived",
    "Encoder",
    "Forest",
    "History",
    "InputError",
    "Label",
    "Link",
    "Member",
    "Model",
    "Network",
    "Number",
    "Probe",
    "Schema",
    "Statistic",
    "Task",
    "Training",
    "Vocabulary",
    "atomic_output",
    "check_output",
    "load_model",
    "save_model",
]
