"""Do the methods predict as they did at another commit? `python -m studies.unchanged COMMIT`.

A study need not be run again if none of its methods is listed for its settings. Both sides run on
this machine, with seed 0, on generated data. Only public names are used, so any release will do.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
SMALL = {"hidden": 32, "latent": 8, "epochs": 4, "adapt_rounds": 2, "samples": 20, "lr": 3e-3}
TASKS = [("zsl", 0), ("zsl", 2), ("gzsl", 0), ("transductive", 0), ("transductive", 2)]
TASKS += [("transductive-gzsl", 0)]


def predictions() -> dict[str, list[str]]:
    """Of whichever zslkit is imported: every method in every setting that it can take."""
    import zslkit as zk

    rng, y = np.random.default_rng(0), np.arange(32).repeat(25)
    attributes = rng.random((32, 12))
    means = (attributes - 0.5) @ rng.normal(size=(12, 24))
    X = means[y] + 1.2 * rng.normal(size=(len(y), 24))  # so that many rows are near a boundary
    names = pd.DataFrame(means + 0.5 * rng.normal(size=means.shape)).add_prefix("text_")
    described = pd.DataFrame(attributes).add_prefix("att_")
    by_attributes = zk.Dataset.from_arrays(X, y, described)
    by_names = zk.Dataset.from_arrays(X, y, names.join(described), shared_space=True)

    classes: list[Any] = [zk.VZSL, zk.DETC, zk.KernelGaussian, zk.TextGaussian]
    classes += [getattr(zk.baselines, name) for name in zk.baselines.__all__]
    methods = {
        cls.__name__: cls(**{k: v for k, v in SMALL.items() if k in cls().get_params()})
        for cls in classes
    }
    methods["DETC*"] = zk.DETC(**methods["DETC"].get_params() | {"classifier": "softmax"})
    found = {}
    for name, method in methods.items():
        data = by_names if method.needs_shared_space else by_attributes
        for setting, shots in TASKS:
            for calibrate in (False, True):
                with suppress(zk.ZslkitError):
                    method.set_params(calibrate=calibrate)
                    result = zk.run(method, data, setting=setting, shots=shots)
                    task = f"{name}, {setting}, {shots} shots, calibrate={calibrate}"
                    found[task] = list(map(str, result.predictions()["predicted"]))
    return found


def predictions_of(checkout: Path) -> dict[str, list[str]]:
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-P", __file__]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    return json.loads(done.stdout)


def main(commit: str) -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        archive = subprocess.check_output(["git", "archive", commit, "zslkit", "params"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        then, now = pool.map(predictions_of, [Path(folder), ROOT])
    changed = [task for task in then | now if then.get(task) != now.get(task)]
    for task in changed:
        if task in then and task in now:
            print(f"{task}: {np.not_equal(then[task], now[task]).mean():.1%} of the rows differ")
        else:
            print(f"{task}: runs only {'now' if task in now else f'at {commit}'}")
    print(f"{len(changed)} of {len(then | now)} runs differ from {commit}.")
    sys.exit(bool(changed))


if __name__ == "__main__":
    if sys.argv[1:]:
        main(sys.argv[1])
    else:
        warnings.simplefilter("ignore")
        print(json.dumps(predictions()))
