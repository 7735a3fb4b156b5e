"""`POST /predict`: JSON records by column name in, the columns of `growboost predict` out."""

import re

import numpy as np
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.responses import Response

from growboost.metrics.shapley.coalitions import plan_for
from growboost.metrics.shapley.reasons import explain, n_characters
from growboost.models import InputError
from growboost.serve.http.messages import (
    JsonReply,
    Message,
    NeedsThread,
    ParsedRequest,
    check_rows,
    from_json,
    max_rows,
)
from growboost.serve.scoring.predictor import Predictor
from growboost.tables import quick_inputs, to_inputs
from growboost.tables.scores import score_names

MAX_EXPLAINED_ROWS = 1000
MAX_EXPLAINED_CELLS = 2**28  # Values that pass through the graph for one request; this binds on wide models.


class Records:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor, schema = predictor, predictor.schema
        self.names = score_names(schema)
        self.max_rows = max_rows(schema)
        n_coalitions = plan_for(len(schema.columns)).count
        cells_a_row, self._max_explained_characters = (
            n_coalitions * len(schema.columns),
            MAX_EXPLAINED_CELLS // n_coalitions,
        )
        self.max_explained_rows = min(max(MAX_EXPLAINED_CELLS // cells_a_row, 1), MAX_EXPLAINED_ROWS, self.max_rows)

    def parse(self, message: Message) -> ParsedRequest:
        """One object is answered with one object, and a list with a list."""
        n_reasons, adverse = _reasons_wanted(message.scope["query_string"])
        content = from_json(message.body)
        records = content if type(content) is list else [content]
        if n_reasons:
            check_rows(len(records), self.max_explained_rows, "This request with 'explain'")
        check_rows(len(records), self.max_rows, "This request")
        for number, record in enumerate(records, 1):
            if type(record) is not dict:
                raise InputError(f"Row {number} is not an object; send an object of columns, or a list of them.")
        message.check_client()
        inputs = (to_inputs if message.in_thread else quick_inputs)(records, self._predictor.schema)
        if inputs is None or (n_reasons and not message.in_thread):
            raise NeedsThread
        numeric, categorical = inputs
        if n_reasons and n_characters(self._predictor.schema, categorical) > (limit := self._max_explained_characters):
            raise HTTPException(413, f"This request with 'explain' has over {limit:,} characters of text; split it.")

        def scores(*rows: np.ndarray) -> np.ndarray:
            message.check_client()
            return self._predictor.scores(*rows)

        def reply(outputs: dict[str, np.ndarray]) -> Response:
            rows = outputs["prediction"].tolist()
            if "probabilities" in outputs:
                rows = map(list.__add__, rows, outputs["probabilities"].tolist())
            answers = [dict(zip(self.names, row, strict=True)) for row in rows]
            if n_reasons:
                reasons = explain(self._predictor.schema, scores, numeric, categorical, n_reasons, adverse=adverse)
                answers = [answer | more for answer, more in zip(answers, reasons.to_dicts(), strict=True)]
            return JsonReply(answers if type(content) is list else answers[0])

        return ParsedRequest(numeric, categorical, reply)


def _reasons_wanted(query: bytes) -> tuple[int, bool]:
    """Return how many reasons to give, and whether only adverse ones."""
    if not query:
        return 0, False
    parameters = QueryParams(query)
    for name in parameters:
        if name not in ("explain", "adverse"):
            raise InputError(f"There is no query parameter {name!r}; there are 'explain' and 'adverse'.")
    count, adverse = parameters.get("explain"), parameters.get("adverse", "false")
    if adverse not in ("true", "false"):
        raise InputError("'adverse' must be true or false.")
    if count is None and adverse == "false":
        return 0, False
    if count is None:
        raise InputError("'adverse' chooses among a row's reasons, and none were asked for; add 'explain' too.")
    if not re.fullmatch("[1-9][0-9]{0,8}", count):
        raise InputError("'explain' must be a whole number of 1 or more: how many reasons to give.")
    return int(count), adverse == "true"
