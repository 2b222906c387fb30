"""A class has a label, which the user wrote and gets back, and a name, which a model reads.

The name depends on the label alone, so a class is read alike in every list that has it.
"""

import re
from collections import Counter
from collections.abc import Iterable

ID = re.compile(r"[-+]?\d+(\.0)?|n\d{8}|/[mg]/[\w]{2,9}|Q\d{3,}|LABEL_\d+")
"""A number, or an id of WordNet, Freebase, Wikidata or transformers."""
LEADING_ID = re.compile(r"(?:(\d+)[.)]|(0\d+|n\d{8})[-_ ])[-_ ]*(?=[^\W\d])")
# All the folders of a path, or just the letter that Places and SUN put before "inn/indoor".
# "Train/Tram delays" is no path, so one folder counts only in lower case, before a single word.
FOLDERS = re.compile(
    r"/?[a-z]/(?=\w\w)|(?:\.{0,2}|~|[A-Za-z]:|(?:data(?:set)?s?|images|train|val|valid|test)"
    r"(?=\S+$|.+[/\\].))[/\\].*?(?=[^/\\]+[/\\]?$)"
)
JOINTS = re.compile(r"[_/\\]|(?<=\w)[-\u2010\u2011–+](?=\w)|(?<=[a-z]{2})(?=[A-Z][a-z])")


def name(label: str) -> str:
    """001.Black_footed_Albatross, house-wren and /a/art_studio as a person would write them."""
    return " ".join(JOINTS.sub(" ", _parts(label)[1]).split()) or label


def name_in_format_2(label: str) -> str:
    """The vectors in those dataset folders, and the models fitted on them, are of these names."""
    label = re.sub(r"^(\d+[.)]|0\d+[-_ ])[_ ]*(?=[^\W\d])", "", label)
    return " ".join(re.sub(r"_|(?<=\w)\+(?=\w)|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", label).split())


def is_id(text: str) -> bool:
    return bool(ID.fullmatch(text))


def key(label: str) -> str:
    """Equal for two spellings of one name, or of one number."""
    return (label.lstrip("0") or "0") if label.isdecimal() else name(label).casefold()


def same_class(label: str) -> tuple[str, str]:
    """Equal for a repeated name, but not for two that their ids keep apart."""
    return _parts(label)[0], name(label).casefold()


def spellings(labels: Iterable[str], ids: Iterable[tuple[str, str]] = ()) -> dict[str, str]:
    """The label that a folder or a cell stands for: by its own text, or else by its `key`.

    `ids` has pairs of an id and a label. A spelling that could mean two classes means none.
    """
    labels = list(labels)
    pairs = {(key(label), label) for label in labels}
    pairs |= {(key(_parts(label)[0]), label) for label in labels if _parts(label)[0]}
    pairs |= {(key(text), label) for text, label in ids}
    counts = Counter(spelling for spelling, _ in pairs)
    unique = {spelling: label for spelling, label in pairs if counts[spelling] == 1}
    return unique | {label: label for label in labels}


def label_of(text: str, spellings: dict[str, str]) -> str:
    """The class that a cell or a folder names. It is empty if there is none."""
    return text and (spellings.get(text) or spellings.get(key(text), ""))


def _parts(label: str) -> tuple[str, str]:
    """The id at the start of a label, if it has one, and the rest without any folders."""
    if folders := FOLDERS.match(label):
        label = label[folders.end() :]
    if found := LEADING_ID.match(label):
        return found[1] or found[2], label[found.end() :]
    return "", label
