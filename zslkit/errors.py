"""The kit's errors and warnings."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

_warned: dict[Any, Any] = {}  # Python's record, so that a loop gives a warning once


class ZslkitError(ValueError):
    """Something that the user can correct. The message names the cause and what to do."""

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows these lines in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class MissingData(ZslkitError):
    """A dataset's file is not there. `downloads` names what `zslkit fetch` would have to bring."""

    def __init__(self, message: str, downloads: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.downloads = list(downloads)


class Unsupported(ZslkitError):
    """This data or this method cannot do what is asked, such as 20 shots from 20 rows."""


class NothingRun(ZslkitError):
    """A notebook has no result to go on with. `zslkit reproduce` takes that as its normal end."""


class Interrupted(KeyboardInterrupt):
    """The user has stopped a notebook's training. Where it stood is of no interest."""

    def _render_traceback_(self) -> list[str]:
        return [f"Interrupted. {self}"]


class ZslkitWarning(UserWarning):
    """A result or an input should be checked."""


def warn(message: str | Warning) -> None:
    """It names no file and no line, since ours would tell a user nothing."""
    warnings.warn_explicit(message, ZslkitWarning, "zslkit", 0, "zslkit", _warned)


def suggest(word: object, known: Iterable[object]) -> str:
    """The sentence that ends a message about an unknown name."""
    names = {str(name).casefold(): str(name) for name in known}
    if close := get_close_matches(str(word).casefold(), names, n=1):
        return f'Did you mean "{names[close[0]]}"?'
    shown = list(names.values())[:20]
    return f"Known: {', '.join(shown) or 'none'}{', ...' if len(names) > len(shown) else ''}."
