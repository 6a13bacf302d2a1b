"""From a network's tokens or feature maps to one vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from lineal.errors import LinealError

KINDS = ("class", "mean", "both")


@dataclass(frozen=True)
class Pooling:
    """Of each of the last `layers` layers in turn: the class token, the mean of the patches, or both.

    A `kind` of None takes the class token where there is one, and otherwise the mean.
    """

    kind: str | None = None
    layers: int = 1

    def __post_init__(self) -> None:
        if self.kind not in (None, *KINDS):
            raise LinealError(f"pooling must be class, mean or both, not {self.kind!r}.")
        if type(self.layers) is not int or self.layers < 1:
            raise LinealError(f"layers must be a whole number from 1 up, not {self.layers!r}.")

    @property
    def is_default(self) -> bool:
        """Whether the features are the model's own."""
        return self == Pooling()

    def to_json(self) -> dict[str, Any]:
        return {} if self.is_default else {"pooling": self.kind, "layers": self.layers}

    @classmethod
    def from_json(cls, settings: dict[str, Any]) -> Self:
        return cls(settings.get("pooling"), settings.get("layers", 1))

    def check_depth(self, available: int) -> None:
        if self.layers > available:
            raise LinealError(f"layers can be {available} at most for this network, not {self.layers}.")

    def parts(self, has_class_token: bool = True) -> tuple[str, ...]:
        if not has_class_token and self.kind in ("class", "both"):
            raise LinealError("This network has no class token. Choose the mean, or leave the pooling out.")
        return ("class", "mean") if self.kind == "both" else (self.kind or KINDS[not has_class_token],)

    def of_tensors(self, layers: Sequence[Any], prefix: int) -> Any:
        """For PyTorch's maps, (n, d, height, width), or tokens, (n, count, d).

        The first `prefix` tokens are not patches: the class token, then any registers.
        """
        import torch

        self.check_depth(len(layers))
        pooled = []
        for layer in layers[-self.layers :]:
            tokens, first = (layer.flatten(2).mT, 0) if layer.ndim == 4 else (layer, prefix)
            for part in self.parts(first > 0):
                pooled.append(tokens[:, 0] if part == "class" else tokens[:, first:].mean(1))
        return torch.cat(pooled, 1)
