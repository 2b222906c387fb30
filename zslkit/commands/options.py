"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from zslkit.errors import ZslkitError

TRIALS = 20

Out = Annotated[Path | None, Option(metavar="DIR", help="Where results go. [default: results]")]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="Runs at once. [default: 1]")]
Scheduler = Annotated[str | None, Option(metavar="tcp://HOST:PORT", help="A Dask cluster to use.")]
MethodName = Annotated[str, Argument(help="A name from `zslkit methods`, or module:Class.")]
Data = Annotated[str | None, Option(help="A dataset's name or folder. [default: glyphs]")]
Features = Annotated[str | None, Option(help="Reads FEATURES.mat. [default: res101]")]
Embeddings = Annotated[
    str | None, Option(help="Reads EMBEDDINGS_splits.mat; att+sent joins two. [default: att]")
]
Split = Annotated[
    str | None, Option(help="proposed, standard, random:K or fold:K/N. [default: its own]")
]
Descriptions = Annotated[
    str | None,
    Option(metavar="FILE", help="Your class table or word vectors, in place of the dataset's own."),
]
SETTING = (
    "zsl; gzsl adds the seen classes; transductive and transductive-gzsl also fit on the test rows,"
    " without their labels."
)
Setting = Annotated[str, Option(metavar="NAME", help=SETTING)]
Shots = Annotated[int, Option(min=0, metavar="K", help="Labelled rows per unseen class.")]
ParamsFile = Annotated[
    Path | None, Option(metavar="FILE", help="A params file, for whatever is not given here.")
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A parameter. Repeatable.")
]
Trials = Annotated[int | None, Option(min=1, metavar="N", help=f"Trials. [default: {TRIALS}]")]
Budget = Annotated[
    int | None, Option(min=0, metavar="N", help="Tuning trials for each method. [default: 0]")
]
Seeds = Annotated[int | None, Option(min=1, metavar="N", help="Seeds 0 to N-1. [default: 1]")]
On = Annotated[str, Option(metavar="test|validation", help="Choose parameters on validation.")]
Prompts = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help='Has {} for a name. Repeatable. [images: "a photo of a {}."]'),
]
Top = Annotated[int, Option(min=1, metavar="K", help="Classes a row.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, or mps, which is untested.")]
Examples = Annotated[
    Path | None, Option(metavar="FOLDER", help="Labelled images, in a folder for each class.")
]
REJECT = 'Answer "none of these", at the cost of this share of the rows that do belong, as 0.05.'
Reject = Annotated[float | None, Option(metavar="RATE", help=REJECT)]
Report = Annotated[
    Path | None,
    Option(metavar="FILE.html", dir_okay=False, help="A page to correct the answers on."),
]
Column = Annotated[
    list[str] | None, Option(metavar="NAME", help="The column of the texts. Several are joined.")
]
Answers = Annotated[
    Path | None, Option("--out", metavar="FILE", help="A .csv or .xlsx file. [default: print CSV]")
]
SortInto = Annotated[
    Path | None, Option(metavar="DIR", help="Copy each image into a folder for its class.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def of_data(values: dict[str, Any]) -> dict[str, str | None]:
    """Those of a command's arguments that choose the dataset."""
    return {
        name: values[name] for name in ("data", "features", "embeddings", "split", "descriptions")
    }


def assignments(texts: list[str] | None) -> dict[str, str]:
    """What --set gave."""
    values = {}
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise ZslkitError(f'--set takes NAME=VALUE, such as lr=1e-4, not "{text}".')
        values[name.strip()] = value.strip()
    return values
