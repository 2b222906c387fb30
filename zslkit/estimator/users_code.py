"""What the code of a user's subclass can read, as far as its text shows."""

import inspect
from types import CodeType, FunctionType

from zslkit.source import LIBRARIES


def functions(cls: type) -> list[FunctionType]:
    """The methods and properties that a user has written for `cls`, but for a constructor."""
    members = [
        getattr(member, "fget", None) or getattr(member, "func", member)
        for base in filter(_is_users, cls.__mro__)
        for name, member in vars(base).items()
        if name != "__init__"
    ]
    return [inspect.unwrap(member) for member in members if isinstance(member, FunctionType)]


def unread_parameters(cls: type) -> set[str]:
    """Those that a user has declared, and that none of the user's `functions` mentions."""
    mentioned, pending = set[str](), functions(cls)
    for function in pending:  # which grows by the functions that it calls
        names = _names(function.__code__)
        mentioned |= names
        called = (function.__globals__.get(name) for name in names)
        pending += [one for one in called if isinstance(one, FunctionType) and one not in pending]
    if "get_params" in mentioned:
        return set()
    ours = [base for base in cls.__mro__ if not _is_users(base)]
    known = {name for base in ours for name in inspect.get_annotations(base)}
    return getattr(cls, "__dataclass_fields__", {}).keys() - mentioned - known


def _names(part: object) -> set[str]:
    """In some code, with its texts, which `getattr` may take, and the functions inside it."""
    if isinstance(part, CodeType):
        return {*part.co_names} | _names(part.co_consts)
    if isinstance(part, tuple | frozenset):
        return set[str]().union(*map(_names, part))
    return {part} if isinstance(part, str) else set()


def _is_users(cls: type) -> bool:
    return cls.__module__.partition(".")[0] not in {"zslkit", "builtins", *LIBRARIES}
