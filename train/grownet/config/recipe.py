"""The value of every GrowNet parameter, for a preset and a table's size. `settings.py` says what each one means."""

from dataclasses import dataclass, replace

from growboost.models import Schema

Pace = dict[str, tuple[float, float]]  # For each kind of weight, its multiple of the learning rate, and its decay.
_LEARNER_KINDS = ("heads", "input_weights", "weights", "biases")
GROWTH_PACE: Pace = dict.fromkeys((*_LEARNER_KINDS, "gains"), (1.0, 0.0))
CURVE_PACE, BOOST_RATE_PACE = 1.5, 0.1


@dataclass(frozen=True)
class Recipe:
    """The defaults suit a table of about 15,000 rows."""

    n_stages: int = 14
    max_learners: int | None = 8
    d_hidden: int = 64
    n_layers: int = 1
    n_bags: int = 1
    second_order: bool = True
    stacking: bool = True
    boost_rate: float = 1.0
    learn_boost_rates: bool = True
    correct_every: int = 1
    batch_norm: bool = False
    subsample: float = 1.0
    grow_epochs: float = 0.25
    correct_epochs: float = 1.5
    min_epoch_steps: int = 16
    batch_size: int = 256
    learning_rate: float = 0.015
    correct_rate: float = 1.0
    schedule: str = "cosine"
    weight_decay: float = 0.15
    average_epochs: float = 1.5
    dropout: float = 0.2
    gap_dropout: float = 0.16
    d_embedding: int = 4
    n_bins: int = 64
    huber_delta: float = 1.0
    patience: int | None = 4
    last_stage: int | None = None
    goal: float | None = None

    def correction_pace(self, epoch_steps: float) -> Pace:
        decay = self.weight_decay / (epoch_steps * self.learning_rate)
        return {
            **dict.fromkeys(("levels", *_LEARNER_KINDS), (1.0, decay)),
            **dict.fromkeys(("constant", "gains"), (1.0, 0.0)),
            "curves": (CURVE_PACE, decay),
            "boost_rates": (BOOST_RATE_PACE * self.learn_boost_rates, 0.0),
        }


def preset_recipe(preset: str, n_rows: int, n_curves: int, schema: Schema) -> Recipe:
    """`n_curves` counts the numeric columns that have more than two values."""
    if preset == "paper":
        return _paper(len(schema.columns), schema.task == "ranking")
    recipe = _sized(n_rows, n_curves)
    if schema.quantiles:  # The model would take dropout's noise for the target's, and widen its intervals.
        recipe = replace(recipe, dropout=0.0, gap_dropout=0.0)
    if schema.task == "ranking":  # Grades are noisy, and so is the NDCG that patience would watch.
        recipe = replace(recipe, d_embedding=2, gap_dropout=2.5 * recipe.gap_dropout, patience=None)
    if preset == "fast":  # On a middling table, fewer stages would cost accuracy and save little beside start-up.
        recipe = replace(recipe, max_learners=4, d_hidden=Recipe.d_hidden)
        if n_rows >= 12_000:
            return replace(recipe, n_stages=Recipe.n_stages // 2, learning_rate=1.5 * recipe.learning_rate)
        return replace(recipe, n_stages=max(recipe.n_stages * 4 // 7, Recipe.n_stages))
    return replace(recipe, n_bags=4) if preset == "best" else recipe


def _sized(n_rows: int, n_curves: int) -> Recipe:
    """More rows call for wider learners, larger and gentler steps, fewer epochs and less noise.

    A small table gets more stages, since each of its epochs is only a few steps. A large one with few numbers gets a
    wider embedding, which then costs little.
    """

    def shrink(beyond: int, power: float) -> float:
        return min(1.0, beyond / n_rows) ** power

    is_large, epochs = n_rows >= 100_000, shrink(100_000, 0.25)
    batch_size = 64 * round(Recipe.batch_size / 64 / shrink(15_000, 0.5))
    n_stages = round(Recipe.n_stages * min(3.0, max(1.0, 6000 / n_rows) ** 0.5))
    return Recipe(
        n_stages=n_stages,
        patience=round(0.3 * n_stages),
        d_hidden=128 if is_large else 64,
        d_embedding=8 if is_large and n_curves <= 12 else 4,
        grow_epochs=Recipe.grow_epochs * epochs,
        correct_epochs=Recipe.correct_epochs * epochs,
        average_epochs=Recipe.average_epochs * epochs,
        batch_size=min(batch_size, max(32, n_rows // 16), 8192),
        learning_rate=Recipe.learning_rate * shrink(30_000, 0.3),
        dropout=Recipe.dropout * shrink(100_000, 1.0),
        gap_dropout=Recipe.gap_dropout * shrink(30_000, 1.0),
    )


def _paper(n_columns: int, ranking: bool) -> Recipe:
    epochs = 2.0 if ranking else 1.0
    return Recipe(
        n_stages=40,
        max_learners=None,
        d_hidden=max(8, n_columns // 2),
        n_layers=2,
        batch_norm=True,
        grow_epochs=epochs,
        correct_epochs=epochs,
        min_epoch_steps=1,
        batch_size=10_000 if ranking else 2048,
        learning_rate=0.005,
        correct_rate=0.5,
        schedule="halving",
        weight_decay=0.0,
        average_epochs=0.0,
        dropout=0.0,
        gap_dropout=0.0,
        d_embedding=0,
        patience=None,
    )
