"""Users' names and counts, as they stand in messages and pages."""

import re

# Control characters, line separators, marks that reverse the text's direction, and what is no character.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def plain(text: object) -> str:
    """`text` on one line, with whatever a terminal would act on, or SVG forbids, spelled out as in \\x1b."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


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
