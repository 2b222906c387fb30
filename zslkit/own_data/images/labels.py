"""Which folder names an image's class."""

from pathlib import Path

from zslkit.errors import ZslkitError, warn
from zslkit.own_data.classes import names
from zslkit.own_data.tables import sheets


def of(images: list[str], classes: dict[str, str] | None, source: Path) -> dict[str, str]:
    """By image, the highest folder on its path that is one of `classes`, or else the top one.

    `classes` has the labels by their `names.spellings`.
    So with a class table, train/wren/ and SUN's a/abbey/ are read too. Without one, a top folder
    that holds only folders may be a class or a group of classes, and is refused.
    """
    folders = {
        image: tuple(map(sheets.label, printable(image).split("/")[:-1])) for image in images
    }
    paths = sorted(set(folders.values()))
    if classes is None and (deep := [path for path in paths if len(path) > 1]):
        groups = [path for path in deep if path[:1] not in paths]
        if groups:
            raise ZslkitError(
                f"{source.joinpath(*groups[0][:2])} lies one level too deep to be a class, and "
                f'"{groups[0][0]}" has no images of its own. Say which folders are the classes, '
                "by listing them in a table for --classes, or move them to the top."
            )
        warn(f'The images in {source.joinpath(*deep[0])} are taken to be of "{deep[0][0]}".')
    labels = {path: _label(path, classes or {}) for path in paths}
    return {image: labels[path] for image, path in folders.items()}


def printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _label(path: tuple[str, ...], classes: dict[str, str]) -> str:
    """SUN names some classes by two folders: inn/indoor is inn_indoor."""
    joined = [
        joint.join(path[start:end])
        for start in range(len(path))
        for end in range(len(path), start, -1)
        for joint in "/_ "
    ]
    return next(filter(None, (names.label_of(name, classes) for name in joined)), path[0])
