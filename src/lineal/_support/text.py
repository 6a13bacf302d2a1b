"""Users' names and counts, as they stand in messages and pages."""

import os
import re
from collections.abc import Iterable, Sequence

# Control characters, line separators, marks that reverse the text's direction, and what is no character.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SEPARATOR, _ABSOLUTE = re.compile(r"[\\/]+"), re.compile(r"([A-Za-z]:)?[\\/]")


def plain(text: object) -> str:
    """`text` on one line, with whatever a terminal would act on, or SVG forbids, spelled out as in \\x1b."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def shortened(name: str, most_bytes: int) -> str:
    """For a file name, whose limit is in bytes. No character is cut in two."""
    return name.encode(errors="replace")[:most_bytes].decode(errors="ignore")


def counted(count: int, noun: str) -> str:
    """As in "1 image" and "1,200 images"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def certificate(objective: float, gap: float) -> str:
    """What a fit's gap proves. A wide one, as the textbook solvers leave, says more as a bound."""
    if gap <= 0.01:
        return f"proven within a relative gap of {gap:.1e} of the optimum"
    if gap > 0.01:
        return (
            f"not converged: the optimum may be as low as {max(objective * (1 - gap), 0):.4g} (gap {gap:.2g})"
        )
    return "with no certificate of its distance from the optimum"


def listing(names: Iterable[object], most: int = 5) -> str:
    """The first few names, quoted so that a control character in one stays harmless."""
    quoted = [repr(str(name)) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def shared_folder(names: Sequence[str]) -> str:
    """The folder that holds all these files, with its closing separator."""
    shared = os.path.commonprefix(list(names))  # noqa: RUF071
    return shared[: max(shared.rfind("/"), shared.rfind("\\")) + 1]


def shareable_names(names: Sequence[str], folders: Sequence[str] | None = None) -> list[str]:
    """File names without the folders above the data, which may be private.

    Each is relative to the first of `folders` that holds it; by default, to the one that holds them all. An
    absolute path keeps only its last part if none does, or only one as shallow as `/home/`.
    """
    folders = [shared_folder(names)] if folders is None else folders

    def shortened(name: str) -> str:
        folder = next(filter(name.startswith, folders), "")
        if _ABSOLUTE.match(name) and len(_SEPARATOR.findall(folder)) <= 2:
            return _SEPARATOR.split(name)[-1]
        return name.removeprefix(folder)

    return list(map(shortened, names))
