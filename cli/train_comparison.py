"""How `growboost train --like` ends: the new model against the earlier one. Only this needs onnxruntime."""

import textwrap

from growboost.cli.common import say
from growboost.cli.text import NOTE_WIDTH, table_lines
from growboost.metrics.display import describe_rows, printable
from growboost.metrics.text_tables import comparison_table
from growboost.models import InputError, Model
from growboost.serve import Predictor
from growboost.serve.analysis.rival import Rival, check_comparable, judge_against
from growboost.train.pipeline.job import TrainJob


def say_comparison(job: TrainJob, model: Model, name: str, earlier: Predictor) -> None:
    """The model is written by now, so whatever prevents a comparison is told and is no error."""
    try:
        check_comparable(name, earlier.schema, model.schema)
        contest = job.contest()
    except InputError as cause:
        heading, table = f"Not compared with {name}. {cause}", []
    else:
        rival = Rival(name, earlier)
        figures = judge_against(rival, model, contest.table, contest.position, contest.outcomes, contest.scores)
        heading = f"Against {name}, on {describe_rows(figures)} held out from the new model. {contest.basis}"
        table = table_lines(comparison_table(figures))
    say("\n".join(["", *textwrap.wrap(printable(heading), NOTE_WIDTH), *table, ""]))
