"""What the usual names of folders, files and columns mean."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_SPLITS = {
    "train": r"train(?:ing|val)?",
    "val": r"val(?:id|idation|idate)?|dev|eval(?:uation)?",
    "test": r"test(?:ing)?|h[eo]ldout",
}
_CONTAINER = r"(?:jpe?g|png)?(?:images|imgs?)|jpe?g|png|data(?:sets?)?|files"
_FILLER = rf"{_CONTAINER}|image|photos|pictures|(?:sub)?set|split|part|batch|fold(?:er)?|dir|list|labels?"
_SPLIT_WORD = re.compile(
    "(?:" + "|".join(f"(?P<{name}>{words})" for name, words in _SPLITS.items()) + f")(?:{_FILLER})?"
)
_PART = re.compile(r"(.*(images?|imgs?|photos)(part)?|(.*data)?(part|batch|chunk|shard))\d+")

UNLABELLED_NAME = re.compile(
    r"no(t)?label(s|l?ed)?|un(label+ed|tagged|sorted|annotated)(images|data)?|to(label|sort|predict)"
)
"""A folder or a label that stands for no label."""
MASK_FOLDER = re.compile(r"(.*masks?|.*segmentations?|segs?|groundtruths?|gt|annotations?|labels|trimaps)")
FIGURE_FOLDER = re.compile(
    r"docs?|assets|static|fig(ure)?s|plots|results?|outputs?|(s|ex)amples?|screenshots|previews?|demo|meta"
)
PREDICTIONS = re.compile(r"submission|predict|^preds?$")
"""A table of a model's guesses, or of placeholders for them."""

PATH_HEADING = re.compile(
    r"(image|img|file|photo|picture)?(path|file|filename)s?|(image|img|photo|picture)(s|name|id)?|fname"
)
ID_HEADING = re.compile(r"|id|idx|index|key|name|unnamed\d*|row(id)?")
LABEL_HEADINGS = [
    re.compile(headings)
    for headings in (
        r"label",
        r"(label|class|category|target)(name|s|es)?|categories",
        r"(label|class|category|target)(id|idx|index|num|number)|(class|image|true|fine)label|y",
    )
]
"""Headings that say that a column holds the labels, the plainest first."""
LIKELY_LABEL_HEADING = re.compile(
    r"choices?|tags?|dx|diagnosis|finding(s|labels?)?|species|breed|grade|groundtruth|.+labels?"
)
SPLIT_HEADING = re.compile(r"(data)?split|set|subset|partition")
GROUP_HEADING = re.compile(
    r"groups?(id)?|patient|participant|lesion|subject|(patient|participant|lesion|subject|person|individual"
    r"|case|study|specimen|slide|site|session|video|scene|series|sequence|object)"
    r"(id|uid|no|number)"
)


def squashed(name: str) -> str:
    """A name in lower case, with its letters and digits alone."""
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(4096)
def split_in(name: str) -> tuple[str | None, str]:
    """The split that a name mentions, and its other words: ("train", "seg") for `seg_train_images`."""
    splits, others = set(), []
    for word in map(str.lower, _WORD.findall(name)):
        if match := _SPLIT_WORD.fullmatch(word):
            splits.add(match.lastgroup)
        elif not re.fullmatch(_FILLER, word):
            others.append(word)
    splits -= {"val"} if "train" in splits else set()
    return splits.pop() if len(splits) == 1 else None, " ".join(others)


def plain_split(name: str) -> str | None:
    """The split of a name that says nothing else, such as `Training`, `test_images` or `val2017`."""
    split, others = split_in(name)
    return None if others else split


def splits_among(names: Iterable[str]) -> dict[str, str]:
    """The names that differ from another only in their split, as `seg_train` and `seg_test` do."""
    families: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        split, others = split_in(name)
        if split:
            families[others][name] = split
    return {
        name: split
        for family in families.values()
        if len(set(family.values())) > 1
        for name, split in family.items()
    }


def is_container(name: str) -> bool:
    """Whether a folder's name says only that it holds images, as `JPEGImages` and `images_part_1` do."""
    name = squashed(name)
    return bool(re.fullmatch(rf"(all)?({_CONTAINER})\d*", name) or _PART.fullmatch(name))


def are_numbered(names: Iterable[str]) -> bool:
    """Whether names count sites, days or the like (`site1`, `site2`; `2023`, `2024`), and not classes."""
    names = list(map(squashed, names))
    stems = {re.sub(r"\d+", "", name) for name in names}
    if stems == {""}:
        return all(re.match(r"(19|20)\d\d", name) for name in names)
    return len(stems) == 1 and not re.fullmatch(r"c|n|s|.*(class|label|grade|level|stage|type)", stems.pop())
