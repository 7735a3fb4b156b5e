"""One run of `growboost train`: files in, a model file out, and checkpoints in between."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from growboost.models import InputError, Model, Schema, check_output, save_model
from growboost.tables import ReadOptions, Table, open_table
from growboost.train.core.run import Listener, Run
from growboost.train.core.settings import Settings
from growboost.train.data.prepare import Prepared, check_reach, prepare
from growboost.train.data.sources.reading import Source
from growboost.train.data.targets.labels import Roles
from growboost.train.pipeline.contest import Contest, find_contest
from growboost.train.pipeline.fit import Trained, fit_model
from growboost.train.pipeline.like import Earlier
from growboost.train.pipeline.out_of_fold import out_of_fold, write_out_of_fold
from growboost.train.pipeline.parameters import settings_as_json
from growboost.train.runtime.checkpoints import CheckpointFolder, checkpoint_folder
from growboost.train.runtime.head_start import starting_gpu
from growboost.train.runtime.processes import Processes, SharedCheckpoints


@dataclass(eq=False)
class TrainJob:
    data: str
    valid: str | None
    output: Path
    read: ReadOptions
    roles: Roles
    settings: Settings
    resume: bool
    oof: Path | None = None
    earlier: Earlier | None = None
    processes: Processes = field(default_factory=Processes.from_environment)
    in_sample: bool = field(default=False, init=False)  # Whether the validation rows proved to be the training rows.
    _store: CheckpointFolder | None = None
    _valid_table: Table | None = None
    _result: tuple[Trained, Prepared, Table] | None = None

    def run(self, listener: Listener) -> Model:
        """Train and write the model. Under torchrun, only the first process writes, and only its listener hears."""
        processes, deadline = self.processes, self.settings.deadline()
        if self.oof is not None and processes.size > 1:
            raise InputError("--oof does not work under torchrun; train in one process.")
        listener = listener if processes.is_first else Listener()
        check_reach(self.roles, self.settings, processes)
        table = open_table(self.data, self.read, schema=self.roles.earlier)
        self._check_output(table.files)

        device = getattr(self.settings, "device", "cpu")
        with processes.joined(device):
            run = Run(processes.from_first(self.settings.seed), listener, deadline=deadline)
            open_valid = None if self.valid is None else self._open_valid
            with starting_gpu(device, table.files):
                prepared = prepare(Source(table), open_valid, self.roles, self.settings, run, processes)
            self.in_sample = prepared.in_sample
            export = self.earlier.export_for(prepared.whole.schema, listener) if self.earlier else {}

            settings = [settings_as_json(self.settings), run.seed, processes.size]
            store = self._store = CheckpointFolder(checkpoint_folder(self.output), prepared.identity, settings)
            if self.resume:
                found = processes.from_first(store.resume)
                listener.note(f"Resuming from {store.folder}." if found else "There is no checkpoint; starting afresh.")
            run = replace(run, checkpoints=SharedCheckpoints(store, processes))
            whole = prepared.whole
            has_folds = not prepared.timeline and self.settings.cross_validates(len(whole.train), whole.schema)
            trained = fit_model(prepared, self.settings, run if self.oof is None or has_folds else run.within(0.3))
            if self.oof is not None:
                write_out_of_fold(out_of_fold(trained, prepared, run), trained, self.oof, listener)
        model = replace(trained.model, training=replace(trained.model.training, export=export))
        if processes.is_first:
            save_model(model, self.output)
            store.remove()
        self._result = trained, prepared, self._valid_table or table
        return model

    def contest(self) -> Contest:
        """After `run`: the rows on which to compare the model with the earlier one."""
        assert self.earlier is not None and self._result is not None
        return find_contest(self.earlier, *self._result)

    def can_resume(self) -> bool:
        return self._store is not None and (self._store.has_states() or not self.processes.is_first)

    def _open_valid(self, schema: Schema) -> Source:
        assert self.valid is not None
        table = self._valid_table = open_table(self.valid, self.read, schema=schema)
        self._check_output(table.files)
        return Source(table)

    def _check_output(self, inputs: Sequence[Path]) -> None:
        inputs = [*inputs, self.earlier.path] if self.earlier else inputs
        if self.processes.is_first:
            check_output(self.output, inputs, "model")
            if self.oof is not None:
                if self.oof.resolve() == self.output.resolve():
                    raise InputError(f"--oof and --output both name {self.oof}; give each a file of its own.")
                check_output(self.oof, inputs, "table")
