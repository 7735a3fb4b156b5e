"""`growboost report`."""

from pathlib import Path
from typing import Annotated

import typer

from growboost.cli.common import ReadOption, progress, say
from growboost.cli.evaluate import AgainstOption, ByOption


def report(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from `growboost train`.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="Rows with the target, best ones not trained on.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    against: AgainstOption = None,
    by: ByOption = None,
    read: ReadOption = None,
) -> None:
    """Write one HTML page on what a model learned and how well it does.

    The page opens offline and holds no row of the data. A large table is sampled.

    Example:
      growboost report model.growboost test.csv -o report.html
    """
    from growboost.metrics.display import caveats, describe_rows
    from growboost.models import check_output
    from growboost.models.graph.files import load_trainer_file
    from growboost.tables import ReadOptions, open_table

    loaded = load_trainer_file(model)
    table = open_table(data, ReadOptions.parse(read or []), schema=loaded.schema)
    check_output(output, [model, *filter(None, [against])])
    from growboost.report import write_report  # A mistake above does not wait for this import.

    with progress("Reading") as bar:
        figures = write_report(
            loaded, table, output, against=against, by=by, on_progress=lambda done, step: bar.update(done, label=step)
        )
    say("\n".join([*caveats(figures), f"Wrote {output}, measured on {describe_rows(figures)}."]))
