"""A fitted model's answers for new images, texts or rows of features."""

import sys
from typing import Any

import pandas as pd

from zslkit.applying import answers, inputs
from zslkit.applying.answers import Options
from zslkit.applying.classify import next_command
from zslkit.applying.encoder import Classes, Encoder
from zslkit.data.tables.texts import Columns
from zslkit.errors import ZslkitError
from zslkit.estimator.base import Method
from zslkit.files import PathLike


def predict(
    model: Method,
    source: Any,
    classes: Classes | None = None,
    *,
    column: Columns = None,
    top: int = 1,
    reject: float | None = None,
    report: PathLike | None = None,
    sort_into: PathLike | None = None,
) -> pd.DataFrame:
    """The table of `zslkit predict`. The model embeds images and texts as its own data was.

    Parameters:
        source: As for `classify` or `classify_text`, or a file or a folder of features.
        classes: A list of names, sentences by name, a DataFrame, or a file of one of these.
        column: The column of a table that has the texts, or a list of columns to join.
        top: How many classes to give for each row.
        reject: The share of the rows that do belong which may be rejected, such as 0.05.
        report: An HTML file for a page on which to review the answers.
        sort_into: A folder, into which each image is copied under its class.

    A model that `classify` saved has its own `classes`, `column` and `reject` as the defaults.
    """
    saved = model.defaults_ or {}
    options = Options(top, saved.get("reject") if reject is None else reject, report, sort_into)
    options.checked().require_threshold(model)
    encoder = Encoder.of(model)
    if classes is None and not saved:
        raise ZslkitError("This model does not hold its candidates. Give them with --classes.")
    table = None if classes is None else encoder.table(classes)
    spellings = table.spellings() if table else saved["spellings"]
    items = inputs.find(source, spellings, encoder.kind, (), column, saved.get("column"))
    print(items.summary(), file=sys.stderr)
    options.check_items(items)

    if table:
        candidates = encoder.descriptions(table)
    else:
        candidates = pd.DataFrame(saved["descriptions"], saved["labels"], model.columns_)
        candidates.attrs["origin"] = encoder.origin
    items = encoder.rows(items)
    options.explain_rate(model, len(items.X), is_saved=reject is None)
    found = answers.of(model, items, candidates, options)
    command = None if table else next_command(items, saved["settings"], options)
    return answers.deliver(found._replace(command=command), options)
