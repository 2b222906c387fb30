"""What the kit's own methods tell the machinery around them. The defaults suit a user's method."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    uses_unlabeled: bool = True
    """False if its `_adapt` learns from shots alone."""
    needs_shots: bool = False
    """True if it is not zero-shot at all."""
    tunes_itself: bool = False
    """True if its fit can choose parameters on held-out data. A verdict says so."""
    later_parameters: tuple[str, ...] = ()
    """Those that the inductive stage never reads, so that one such fit serves all their values."""
    calibration_folds: int = 1
    """How many folds of classes calibration holds out in turn. Each costs a fit."""
    sorts_rows: bool = False
    """True if it takes its rows in a fixed order. A user's method may rely on the given one."""
    streams: bool = False
    """True if it reads the seen rows only in ways that `scaling.Stream` offers."""
    answers_pool: bool = False
    """True if its `_adapt` returns scores for the unlabelled rows, [rows, novel classes]."""
