"""Gathering the report's figures and charts, and filling in its template."""

from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from growboost.export import graph_bytes
from growboost.metrics import display, text_tables
from growboost.models import Model, atomic_output, check_output
from growboost.models.graph.metadata import export_options
from growboost.report import facts
from growboost.report.chart import chart_style
from growboost.report.class_charts import class_charts
from growboost.report.column_charts import effect_charts, importance_chart
from growboost.report.effects import MIN_LEVEL_ROWS
from growboost.report.model_charts import model_charts
from growboost.report.rank_charts import rank_charts
from growboost.report.snippet import snippet
from growboost.report.value_charts import value_charts
from growboost.serve import Predictor
from growboost.serve.analysis.evaluate import OnProgress, evaluate_table
from growboost.serve.analysis.sample import affordable_rows, storable_rows
from growboost.tables import Table

MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS = 5000, 200_000
RARER_CLASS_ROWS = 500
SCORING_SECONDS = 4.0  # On one core.
N_TILES = 4

_TASK_CHARTS = {"regression": value_charts, "binary": class_charts, "multiclass": class_charts, "ranking": rank_charts}
_TILE_METRICS = ("pinball", "interval_coverage", "rmse", "mae", "r2", "auc", "pr_auc", "log_loss", "ks", "accuracy")
_AMOUNT_TILES = ("deviance", "gini", "actual_over_expected", "rmse")


def write_report(
    model: Model,
    table: Table,
    path: str | Path,
    *,
    against: str | None = None,
    by: str | None = None,
    on_progress: OnProgress = lambda done, step: None,
) -> dict[str, Any]:
    """Write the page, and return its figures as `evaluate --json --importance` has them."""
    check_output(path, table.files, "page")
    predictor, schema = Predictor(graph_bytes(model), device="cpu"), model.schema
    layout, _ = export_options(model)
    evaluation = evaluate_table(
        predictor,
        table,
        importance=True,
        against=against,
        by=by,
        fewest_segment_rows=MIN_LEVEL_ROWS,
        sample_rows=_sample_rows(predictor),
        on_progress=on_progress,
    )
    figures, sample = evaluation.figures, evaluation.rows

    on_progress(0.0, "Drawing")
    with chart_style():
        charts = {
            "quality": list(_TASK_CHARTS[schema.task](schema, evaluation)),
            "importance": importance_chart(figures["importance"]),
            "effects": list(effect_charts(predictor, sample, figures["importance"])),
            "model": list(model_charts(model, sample)),
        }
    page = _template().render(
        targets=list(map(display.printable, schema.targets)),
        verb="Ranking by" if schema.task == "ranking" else "Predicting",
        table_name=display.printable(Path(table.name).name),  # The folders above it are no reader's business.
        judged=display.describe_rows(figures),
        sampled_from=_sampled_from(figures),
        facts=facts.model_facts(model),
        caveats=display.caveats(figures),
        validation=facts.validation_result(model),
        in_sample=figures["in_sample"],
        conclusion=text_tables.conclusion(figures) if against else "",
        verdict=figures["comparison"]["verdict"] if against else "",
        tiles=_tiles(figures),
        tables=list(text_tables.tabulate(figures)),
        charts=charts,
        importance=text_tables.importance_table(figures["importance"]),
        drift=facts.drift_table(schema, figures),
        inputs=facts.inputs_table(schema, layout),
        left_out=facts.left_out_table(schema),
        snippet=snippet(schema, sample, layout),
    )
    with atomic_output(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return figures


def _sample_rows(predictor: Predictor) -> int:
    """What can be scored in a few seconds, or more where that would hold few rows of the rarer of two classes."""
    wanted = affordable_rows(predictor, SCORING_SECONDS)
    if predictor.schema.task == "binary":
        rarer = min(predictor.training.baseline, default=0.5)
        wanted = max(wanted, int(RARER_CLASS_ROWS / max(rarer, 1 / MAX_SAMPLE_ROWS)))
    return min(max(min(wanted, storable_rows(predictor)), MIN_SAMPLE_ROWS), MAX_SAMPLE_ROWS)


def _sampled_from(figures: dict[str, Any]) -> str:
    """The rows that the sample was drawn from, or nothing if every row was judged."""
    n_known = figures["table_rows"] - figures["rows_without_target"]
    return display.count(n_known, "row") if figures["rows"] < n_known else ""


def _tiles(figures: dict[str, Any]) -> list[tuple[str, ...]]:
    metrics = figures["metrics"]
    wanted = _AMOUNT_TILES if next(iter(metrics)) == "deviance" else _TILE_METRICS
    names = [name for name in wanted if name in metrics] or list(metrics)
    return [text_tables.metric_row(name, metrics[name]) for name in names[:N_TILES]]


def _template() -> jinja2.Template:
    files = resources.files("growboost.report")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    style = Markup((files / "page.css").read_text(encoding="utf-8"))
    return environment.from_string((files / "page.html").read_text(encoding="utf-8"), {"style": style})
