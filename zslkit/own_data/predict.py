"""A fitted model's answers for new images, texts or rows of features."""

import sys
from typing import Any

import pandas as pd

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.estimator.base import Method
from zslkit.files import PathLike
from zslkit.own_data import answers, inputs, sorting
from zslkit.own_data.answers import Options
from zslkit.own_data.classes.reading import Classes
from zslkit.own_data.classify import next_command
from zslkit.own_data.encoder import Encoder
from zslkit.own_data.encoders import manifest, pretrained
from zslkit.own_data.review import page
from zslkit.own_data.tables.texts import Columns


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
    backbone: PathLike | None = None,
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
        backbone: A folder with a copy of the model's own backbone, for use without a network.

    A model that `classify` saved has its own `classes`, `column` and `reject` as the defaults.
    """
    saved = model.defaults_ or {}
    options = Options(top, saved.get("reject") if reject is None else reject, report, sort_into)
    options.checked().require_threshold(model)
    origin = manifest.completed(model.origin_)
    if backbone:
        origin = pretrained.with_copy(origin, files.expand(backbone))
    learned = frozenset([*model.seen_labels_, *model.novel_labels_])
    expected = model.columns_, model.n_features_in_, model.feature_names_
    encoder = Encoder(origin, model.device, *expected, learned)
    if classes is None and not saved:
        raise ZslkitError("This model does not hold its candidates. Give them with --classes.")
    table = None if classes is None else encoder.table(classes)
    spellings = table.spellings() if table else saved["spellings"]
    items = inputs.find(source, spellings, encoder.kind, (), column, saved.get("column"))
    print(items.summary(), file=sys.stderr)
    sorting.check(sort_into, items)

    if table:
        candidates = encoder.descriptions(table)
    else:
        candidates = pd.DataFrame(saved["descriptions"], saved["labels"], model.columns_)
        candidates.attrs["origin"] = encoder.origin
    items = encoder.rows(items)
    options.explain_rate(model, len(items.X), is_saved=reject is None)
    found = answers.of(model, items, candidates, options)
    if report:
        command = None if table else next_command(items, saved["settings"], options)
        text = page.render(found, items, candidates, model.display_name, options.reject, command)
        files.write(files.expand(report), text)
    return answers.deliver(found, items, options)
