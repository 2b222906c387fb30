"""Text files with no header, as AwA and CUB ship them: lists of names, and matrices."""

import re
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from zslkit import checks
from zslkit.errors import ZslkitError


def names(path: Path) -> list[str]:
    """One a line, without the numbers in front of them."""
    try:
        text = normalize("NFC", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ZslkitError(f"{path} is not UTF-8 text. Save it as that.") from None
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    numbered = [re.fullmatch(r'"?\d+"?[\s,;]+(.+)', line) for line in lines]
    found = [match[1] for match in numbered if match] if all(numbered) else lines
    return [re.sub(r'^"(.*)"$', r"\1", name).strip() for name in found]


def matrix(path: Path, dtype: type = np.float64) -> np.ndarray:
    """Numbers that blanks separate."""
    with path.open("rb") as text:
        first = text.readline(2**24)
    checks.size(path, (path.stat().st_size // max(1, len(first)), len(first.split())), columns=1)
    try:
        return pd.read_csv(path, sep=r"\s+", header=None, dtype=dtype, na_filter=False).to_numpy()
    except ValueError as error:
        raise ZslkitError(f"{path} is damaged or cut short ({error}).") from error
