"""The commands for a user's own classes: classify, extract, audit, fit and predict."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from zslkit.commands import options as opt
from zslkit.errors import MissingData, ZslkitError, warn

BACKBONE = "A Hugging Face model, a folder, or pixels. [default: as for classify]"
SHARED_SPACE = (
    "For images a CLIP or SigLIP model, and for texts a sentence model. [default: "
    "google/siglip-base-patch16-224, sentence-transformers/all-MiniLM-L6-v2]"
)
INPUT = "Folders, images or a table of their paths; or a table of texts, or a .txt with one a line."
EXAMPLES = "A folder for each class, corrections from the page, or labelled texts. Repeatable."
SENTENCE_MODEL = "[default: the backbone's own, or sentence-transformers/all-MiniLM-L6-v2]"

app = typer.Typer()


@app.command()
def classify(
    images: Annotated[list[Path], Argument(metavar="INPUT...", help=INPUT)],
    classes: Annotated[Path, Option(metavar="FILE", help="Names, one a line, or a class table.")],
    column: opt.Column = None,
    examples: Annotated[list[Path] | None, Option(metavar="FOLDER|FILE", help=EXAMPLES)] = None,
    backbone: Annotated[str | None, Option(metavar="NAME", help=SHARED_SPACE)] = None,
    prompt: opt.Prompts = None,
    no_adapt: Annotated[
        bool, Option("--no-adapt", help="Do not learn from INPUT: judge each item alone.")
    ] = False,
    reject: opt.Reject = None,
    top: opt.Top = 1,
    save: Annotated[
        Path | None, Option(metavar="MODEL", dir_okay=False, help="Keep the model, for predict.")
    ] = None,
    report: opt.Report = None,
    sort_into: opt.SortInto = None,
    device: opt.Device = "auto",
    out: opt.Answers = None,
) -> None:
    """Classify images or texts from the names of the classes alone. Prints CSV."""
    from zslkit.commands import output
    from zslkit.own_data import inputs
    from zslkit.own_data.classify import classify, classify_text

    output.check(out, [*images, classes, *(examples or []), save, report])
    options: dict[str, Any] = {"prompt": prompt or [], "adapt": not no_adapt, "top": top}
    options |= {"reject": reject, "report": report, "save": save, "device": device}
    if backbone:
        options["backbone"] = backbone
    source = _source(images)
    with redirect_stdout(sys.stderr):
        if not inputs.are_texts(source, column):
            table = classify(source, classes, examples, sort_into=sort_into, **options)
        elif sort_into:
            raise ZslkitError(f"Only image files can be sorted into folders, and {source} is text.")
        else:
            table = classify_text(images[0], classes, examples, column=column, **options)
    output.write(table, out)


@app.command()
def extract(
    images: Annotated[Path, Argument(help="A subfolder for each class, or flat for predict.")],
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="The dataset to write.")],
    classes: Annotated[
        Path | None, Option(metavar="FILE", help="The class table. [default: IMAGES/classes.csv]")
    ] = None,
    backbone: Annotated[str | None, Option(metavar="NAME", help=BACKBONE)] = None,
    sentence_model: Annotated[str | None, Option(metavar="NAME", help=SENTENCE_MODEL)] = None,
    prompt: opt.Prompts = None,
    device: opt.Device = "auto",
    precision: Annotated[
        str, Option(help="fp32, bf16, or auto for bf16 where it is native.")
    ] = "auto",
) -> None:
    """Turn a folder of images into a dataset. Run it again to resume, or to add images.

    With the default backbone, a class needs only its name. With one that is not CLIP or SigLIP,
    every class needs a description, those with images too. The class table has a "class" column,
    and a "description" column of sentences or columns of numbers. It may also be JSON, or the text
    files of AwA or CUB. With no table, a template is written.
    """
    from zslkit import hardware
    from zslkit.own_data.images.extract import extract

    where = hardware.for_backbone(device, precision)
    print(extract(images, out, classes, backbone, sentence_model, prompt or [], *where))


@app.command()
def audit(
    data: opt.Data = None,
    features: opt.Features = None,
    embeddings: opt.Embeddings = None,
    split: opt.Split = None,
    descriptions: opt.Descriptions = None,
) -> None:
    """Say what a dataset is, and whether a result on it can be trusted."""
    from zslkit.data import audit, folders

    try:
        dataset = folders.read(data or folders.BUILT_IN, features, embeddings, split, descriptions)
    except MissingData:
        if data and (folder := folders.find(data)):
            print(*audit.of_split_files(folder), sep="\n")
        raise
    if not len(dataset.classes):
        dataset.check()
    text, invalid = audit.report(dataset)
    print(text)
    dataset.check()
    if invalid:
        raise ZslkitError(f"{dataset.name} cannot give a valid result: {'; '.join(invalid)}.")


@app.command()
def fit(
    method: opt.MethodName,
    model: Annotated[Path, Option(metavar="FILE", dir_okay=False, help="Where to save it.")],
    data: opt.Data = None,
    features: opt.Features = None,
    embeddings: opt.Embeddings = None,
    split: opt.Split = None,
    descriptions: opt.Descriptions = None,
    params: opt.ParamsFile = None,
    assignments: opt.Assignments = None,
    classes: Annotated[
        Path | None, Option(metavar="FILE", help="The new classes of the next two options.")
    ] = None,
    examples: opt.Examples = None,
    unlabeled: Annotated[
        Path | None, Option(metavar="PATH", help="Images or features of the new classes.")
    ] = None,
) -> None:
    """Train on all labelled rows, calibrated, and say what accuracy to expect on new classes."""
    from zslkit import files
    from zslkit.data import folders, splits
    from zslkit.methods import registry
    from zslkit.own_data.fit import fit
    from zslkit.protocol.params import Params

    calibrated = {"calibrate": str(not registry.lookup(method).traits.needs_shots)}
    values, chosen = calibrated | opt.assignments(assignments), Params.read(params)
    files.check_outputs((model, files.MODEL))
    with redirect_stdout(sys.stderr):
        given = registry.create(method, values)
        source = chosen.dataset(**opt.of_data(locals()))
        dataset = folders.read(**source.model_dump(exclude={"fetch"}))
        if not len(dataset.classes):
            dataset.check()
        for note in dataset.notes:
            if not isinstance(note, splits.DrawnSplitNote):  # a fit for use takes every row
                warn(f"{dataset.name}: {note}")
        values.pop("seed", None)
        estimator = chosen.method(method, dataset, **values)
        estimator.seed = given.seed
        fitted, lines = fit(estimator, dataset, classes, examples, unlabeled)
    fitted.save(model)
    if dataset.demonstration:
        lines.append(f"Measured on {dataset.title}.")
    print(*lines, f"Saved as {model}", sep="\n")


@app.command()
def predict(
    model: Annotated[Path, Argument(help="A file from `classify --save` or `fit`.")],
    features: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="As for classify, or features, or a dataset."),
    ],
    classes: Annotated[
        Path | None, Option(metavar="FILE", help="The candidates. [default: those of classify]")
    ] = None,
    column: opt.Column = None,
    top: opt.Top = 1,
    method: Annotated[
        str | None, Option(metavar="module:Class", help="The class of a method of your own.")
    ] = None,
    device: opt.Device = "auto",
    reject: opt.Reject = None,
    report: opt.Report = None,
    sort_into: opt.SortInto = None,
    out: opt.Answers = None,
    backbone: Annotated[
        Path | None, Option(metavar="FOLDER", help="A copy of the model's own, for use offline.")
    ] = None,
) -> None:
    """Classify new images, texts or rows with a saved model. Prints CSV."""
    from zslkit.commands import output
    from zslkit.methods import registry
    from zslkit.own_data.predict import predict

    output.check(out, [model, *features, classes, report])
    with redirect_stdout(sys.stderr):
        cls = registry.lookup(method) if method else None
        fitted = registry.load_model(model, cls=cls, device=device)
        options: dict[str, Any] = {"column": column, "top": top, "backbone": backbone}
        options |= {"reject": reject, "report": report, "sort_into": sort_into}
        table = predict(fitted, _source(features), classes, **options)
    output.write(table, out)


def _source(arguments: list[Path]) -> Path | list[Path]:
    return arguments[0] if len(arguments) == 1 else arguments
