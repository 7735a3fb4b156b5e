"""The value of every GrowNet parameter, for a preset and a table's size. `settings.py` says what each one means."""

from dataclasses import dataclass, replace

Pace = dict[str, tuple[float, float]]
_LEARNER_KINDS = ("heads", "input_weights", "weights", "biases")


@dataclass(frozen=True)
class Recipe:
    n_stages: int = 12
    max_learners: int | None = None
    d_hidden: int = 64
    n_layers: int = 2
    n_bags: int = 1
    second_order: bool = True
    stacking: bool = True
    boost_rate: float = 1.0
    learn_boost_rates: bool = True
    correct_every: int = 1
    batch_norm: bool = False
    subsample: float = 1.0
    grow_epochs: float = 1.0
    correct_epochs: float = 4.0
    batch_size: int = 256
    learning_rate: float = 0.01
    correct_rate: float = 1.0
    schedule: str = "cosine"
    weight_decay: float = 1 / 6
    average_epochs: float = 1.5
    dropout: float = 0.2
    growth_dropout: float = 0.0
    learner_dropout: float = 0.0
    gap_dropout: float = 0.01
    d_embedding: int = 4
    n_bins: int = 48
    huber_delta: float = 1.0
    patience: int | None = None
    last_stage: int | None = None

    def growth_pace(self, epoch_steps: float) -> Pace:
        return dict.fromkeys((*_LEARNER_KINDS, "gains"), (1.0, 0.0))

    def correction_pace(self, epoch_steps: float, n_learners: int) -> Pace:
        decay = self.weight_decay / (epoch_steps * self.learning_rate)
        pace = dict.fromkeys(("curves", "levels", *_LEARNER_KINDS), (1.0, decay))
        pace |= dict.fromkeys(("constant", "gains"), (1.0, 0.0))
        return pace | {"boost_rates": (1.0, decay)} if self.learn_boost_rates else pace


def preset_recipe(preset: str, n_rows: int, n_columns: int, ranking: bool) -> Recipe:
    if preset == "paper":
        return _paper(n_columns, ranking)
    recipe = Recipe(batch_size=2048 if n_rows > 100_000 else min(256, max(32, n_rows // 16)))
    if preset == "fast":
        return replace(recipe, n_stages=4)
    return replace(recipe, n_bags=4) if preset == "best" else recipe


def _paper(n_columns: int, ranking: bool) -> Recipe:
    epochs = 2.0 if ranking else 1.0
    return Recipe(
        n_stages=40,
        d_hidden=max(8, n_columns // 2),
        batch_norm=True,
        boost_rate=1.0,
        grow_epochs=epochs,
        correct_epochs=epochs,
        max_learners=None,
        batch_size=10_000 if ranking else 2048,
        learning_rate=0.005,
        correct_rate=0.5,
        schedule="halving",
        weight_decay=0.0,
        average_epochs=0.0,
        dropout=0.0,
        growth_dropout=0.0,
        learner_dropout=0.0,
        d_embedding=0,
        patience=None,
    )
