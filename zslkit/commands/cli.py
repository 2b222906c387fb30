"""`zslkit`. Results go to stdout; progress and warnings go to stderr.

Each command imports what it needs when it runs, so that --help answers at once.
"""

import json
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from zslkit.commands import options as opt
from zslkit.commands import own_data
from zslkit.errors import ZslkitError
from zslkit.version import VERSION

app = typer.Typer(
    help="Zero-shot learning with Gaussian classes: reproduce two papers, compare methods.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(own_data.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"zslkit {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def reproduce(
    params: Annotated[Path | None, Argument(help="A params file. [default: quick.yaml]")] = None,
    out: opt.Out = None,
    only: Annotated[str | None, Option(metavar="04,05", help="Notebooks, by number.")] = None,
    jobs: opt.Jobs = None,
    scheduler: opt.Scheduler = None,
    notebooks: Annotated[Path | None, Option(metavar="DIR", help="Your own copies.")] = None,
    data: Annotated[str | None, Option(help="In place of the params file's datasets.")] = None,
    features: opt.Features = None,
    embeddings: opt.Embeddings = None,
    split: opt.Split = None,
    descriptions: opt.Descriptions = None,
    seeds: Annotated[int | None, Option(min=1, metavar="N", help="Seeds 0 to N-1.")] = None,
    trials: opt.Budget = None,
    splits: Annotated[
        int | None, Option(min=0, metavar="N", help="Judge the claims over N class splits.")
    ] = None,
) -> None:
    """Run the notebooks, and write their tables, figures and report.

    A built-in params file needs only its name. `zslkit init` makes copies of the notebooks.
    """
    from zslkit import files
    from zslkit.commands.reproduce import reproduce
    from zslkit.protocol.params import QUICK, Params

    path = params or QUICK
    counts = {"seeds": seeds, "trials": trials, "splits": splits}
    counts["quick"] = False if seeds and seeds > 1 else None  # so that every table gets them
    chosen = Params.read(path, out=out, jobs=jobs, scheduler=scheduler, **counts)
    chosen = chosen.on_data(**opt.of_data(locals()))
    report, failed = reproduce(chosen, only, notebooks or files.shipped("notebooks"))
    print(report)
    if failed:
        raise typer.Exit(1)


@app.command()
def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A results folder.")],
) -> None:
    """Write DIR/report.html again. It needs no data and no GPU, and trains nothing."""
    from zslkit import files
    from zslkit.reporting.report import page

    print(page.write_again(files.expand(folder)))


@app.command()
def init(folder: Annotated[Path, Argument(metavar="DIR", file_okay=False)]) -> None:
    """Make DIR a project, with a blank notebook and copies of ours. Overwrites nothing."""
    from zslkit.commands import project

    print(f"Open {project.create(folder)} with `jupyter lab`. The kit's notebooks are beside it.")


@app.command()
def run(
    method: opt.MethodName,
    data: opt.Data = None,
    features: opt.Features = None,
    embeddings: opt.Embeddings = None,
    split: opt.Split = None,
    descriptions: opt.Descriptions = None,
    setting: opt.Setting = "zsl",
    shots: opt.Shots = 0,
    seeds: opt.Seeds = None,
    on: opt.On = "test",
    params: opt.ParamsFile = None,
    assignments: opt.Assignments = None,
    out: opt.Out = None,
    jobs: opt.Jobs = None,
    scheduler: opt.Scheduler = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE.csv", dir_okay=False, help="Write each prediction.")
    ] = None,
    as_json: opt.AsJson = False,
) -> None:
    """Fit one method on one dataset, and score it."""
    from zslkit import files
    from zslkit.methods import registry
    from zslkit.protocol import sources
    from zslkit.protocol.params import Params
    from zslkit.running import planner

    files.check_outputs((predictions, files.PREDICTIONS))
    values = opt.assignments(assignments)
    chosen = Params.read(params, seeds=seeds, out=out, jobs=jobs, scheduler=scheduler)
    with redirect_stdout(sys.stderr):  # a user's method may print
        registry.create(method, values)  # a mistake shows before the data is read
        dataset = sources.load(chosen.dataset(**opt.of_data(locals())), {})
        estimator = chosen.method(method, dataset, **values)
        shared = chosen.model_dump(include={"seeds", "jobs", "scheduler", "out"})
        result = planner.run(estimator, dataset, setting=setting, shots=shots, on=on, **shared)
    print(json.dumps(result.to_dict()) if as_json else result)
    if predictions:
        path = files.expand(predictions)
        path = path.resolve() if path.is_file() else path.absolute()
        files.write_output(files.expand(chosen.out), path, files.to_csv(result.predictions()))


@app.command()
def compare(
    methods: Annotated[list[str], Argument(help="Two or more. Each is tested against the first.")],
    data: opt.Data = None,
    features: opt.Features = None,
    embeddings: opt.Embeddings = None,
    split: opt.Split = None,
    descriptions: opt.Descriptions = None,
    splits: Annotated[
        int | None, Option(min=1, metavar="N", help="Random class splits, in place of its own.")
    ] = None,
    seeds: Annotated[
        int | None, Option(min=1, metavar="N", help="Seeds 0 to N-1. [default: 3]")
    ] = None,
    setting: opt.Setting = "zsl",
    shots: opt.Shots = 0,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="[default: top1, or harmonic with seen classes]")
    ] = None,
    trials: opt.Budget = None,
    on: opt.On = "test",
    calibrate: Annotated[
        bool, Option("--calibrate", help="Give every method a seen-class offset.")
    ] = False,
    params: opt.ParamsFile = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="METHOD.NAME=VALUE", help="A method's parameter. Repeatable."),
    ] = None,
    out: opt.Out = None,
    jobs: opt.Jobs = None,
    scheduler: opt.Scheduler = None,
    as_json: opt.AsJson = False,
) -> None:
    """Say whether methods differ by more than chance, and write a table and a figure."""
    from zslkit import comparison, files
    from zslkit.methods import registry
    from zslkit.protocol import sources
    from zslkit.protocol.params import Params

    chosen = Params.read(
        params, seeds=seeds, trials=trials, out=out, jobs=jobs, scheduler=scheduler
    )
    with redirect_stdout(sys.stderr):
        for name in methods:
            registry.lookup(name)
        dataset = sources.load(chosen.dataset(**opt.of_data(locals())), {})
        options = splits, setting, shots, metric, on, calibrate, opt.assignments(assignments)
        found = comparison.run(methods, dataset, chosen, files.expand(chosen.out), *options)
    print(json.dumps(found.to_dict()) if as_json else found)


@app.command()
def tune(
    method: opt.MethodName,
    data: opt.Data = None,
    features: opt.Features = None,
    embeddings: opt.Embeddings = None,
    split: opt.Split = None,
    descriptions: opt.Descriptions = None,
    setting: opt.Setting = "zsl",
    shots: opt.Shots = 0,
    trials: opt.Trials = None,
    params: opt.ParamsFile = None,
    assignments: opt.Assignments = None,
    out: opt.Out = None,
    jobs: opt.Jobs = None,
    scheduler: opt.Scheduler = None,
) -> None:
    """Search a method's parameters on validation classes, and write a params file.

    Prints the file's path. A parameter that --set gives is not searched. Nor is one in your params
    file, unless its search_space lists it. Run it again to resume, or with more trials to continue.
    """
    from zslkit import files
    from zslkit.methods import registry
    from zslkit.protocol import sources
    from zslkit.protocol.params import Params
    from zslkit.protocol.recipe import Tuning
    from zslkit.running import planner, tuning

    values = opt.assignments(assignments)
    chosen = Params.read(params, trials=trials, out=out, jobs=jobs, scheduler=scheduler)
    with redirect_stdout(sys.stderr):
        registry.create(method, values)
        options = chosen.dataset(**opt.of_data(locals()))
        dataset, folder = sources.load(options, {}), files.expand(chosen.out)
        workers = planner.start_workers(chosen.jobs, chosen.scheduler)
        start = chosen.method(method, dataset, **values)
        space = chosen.search_space(start, dataset, setting, shots, held=values)
        asked = Tuning(start, space, chosen.trials or opt.TRIALS, setting, shots)
        search = tuning.search(asked, dataset, workers, folder)
        print(*search.summary(), sep="\n")
    print(search.save(folder, options))


@app.command()
def methods(as_json: opt.AsJson = False) -> None:
    """List the methods, with their parameters and defaults."""
    from zslkit.methods import registry

    listed = []
    for name, cls in registry.METHODS.items():
        summary, defaults = (cls.__doc__ or "").splitlines()[0], registry.parameters_of(cls())
        listed.append({"name": name, "summary": summary, "params": defaults})
        if not as_json:
            print(f"{name}: {summary}")
            print("".join(f"    {key} = {value}\n" for key, value in defaults.items()))
    if as_json:
        print(json.dumps(listed))


@app.command()
def fetch(
    name: Annotated[str, Argument(help="xlsa17 (AWA1, AWA2, APY, CUB, SUN) or cub-sent.")],
    url: Annotated[str | None, Option(help="A mirror of the file.")] = None,
) -> None:
    """Download benchmarks to ZSLKIT_DATA (default ~/.cache/zslkit), and verify them."""
    from zslkit.data.fetch import fetch

    print(fetch(name, url))


def main() -> None:
    """A user's mistake gives one message and status 2."""
    sys.path.append(str(Path.cwd()))  # where `module:Class` is usually to be found
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="zslkit")
    except (ZslkitError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
