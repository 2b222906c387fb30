"""A fitted model, new rows and their candidates in; a table of predictions out."""

from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from zslkit import files
from zslkit.applying import review
from zslkit.applying.reader import Classes, Inputs, Place, Reader, Source
from zslkit.errors import ZslkitError
from zslkit.estimator.base import Method
from zslkit.maths import metrics


class Output(NamedTuple):
    """The options that `predict` and `classify` share."""

    top: int
    reject: float | None
    report: Place | None

    def checked(self) -> "Output":
        """A mistake shows before the slow part."""
        if not (isinstance(self.top, Integral) and self.top >= 1):
            raise ZslkitError(f"top must be a whole number, 1 or more, not {self.top!r}.")
        if self.reject is not None and not (isinstance(self.reject, Real) and 0 < self.reject < 1):
            raise ZslkitError(
                f"reject must be above 0 and below 1, as 0.05 for 5%, not {self.reject!r}."
            )
        if self.report:
            review.refuse_to_replace_other(files.expand(self.report))
        return self


def predict(
    model: Method,
    source: Source,
    classes: Classes,
    *,
    top: int = 1,
    reject: float | None = None,
    report: Place | None = None,
) -> pd.DataFrame:
    """The table of `zslkit predict`. The model embeds images and sentences as its own data was.

    Parameters:
        source: A folder of images, an image or a list of them; or a file or folder of features.
        classes: A list of names, sentences by name, a DataFrame, or a file of one of these.
        top: How many classes to give for each row.
        reject: The share of the rows that do belong which may be rejected, such as 0.05.
        report: An HTML file for a page on which to review the answers.
    """
    output, reader = Output(top, reject, report).checked(), Reader.of(model)
    candidates = reader.classes(reader.table(classes))
    if reject:  # a model that cannot reject says so now
        model.membership(np.ones((1, model.n_features_in_)), candidates)
    return answers(model, reader.inputs(source, candidates.index), candidates, output)


def answers(
    model: Method,
    inputs: Inputs,
    classes: pd.DataFrame,
    output: Output,
    taught: Inputs | None = None,
) -> pd.DataFrame:
    """Each row's id and its best classes, each with its probability among these candidates.

    `taught` are examples that the model had, which the review page does not ask for again.
    """

    def best(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ranks = metrics.best(scores, max(2, output.top))  # the page shows the runner-up
        return ranks, np.take_along_axis(model.probabilities(scores), ranks, axis=1)

    chunks = model.map_scores(best, inputs.X, classes)
    ranks, confidences = map(np.vstack, zip(*chunks, strict=True))
    table = pd.DataFrame({"id": inputs.ids} if inputs.ids else {"row": range(len(inputs.X))})
    for place in range(min(output.top, len(classes))):
        suffix = f"_{place + 1}" if place else ""
        table[f"predicted{suffix}"] = classes.index[ranks[:, place]]
        table[f"confidence{suffix}"] = confidences[:, place].round(4)
    rejected = np.zeros(len(table), dtype=bool)
    if output.reject:
        rejected = model.membership(inputs.X, classes) < output.reject
        table["nearest"] = table["predicted"].where(rejected, "")
        table["predicted"] = table["predicted"].mask(rejected, "")
    if inputs.true:
        table["true"] = inputs.true
    if output.report:
        found = review.Answers(inputs, classes, ranks, confidences, rejected)
        page = review.page(found, model.display_name, output.reject, taught)
        files.write(files.expand(output.report), page)
    return table
