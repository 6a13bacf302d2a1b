"""Run ONNX graphs on the processor."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
from PIL import Image

from lineal.errors import LinealError
from lineal.features.backbone.framing import Framing

# Decoding a JPEG smaller changes its pixels. With eight times the side that is needed, the change is lost in
# the resize that follows; with just that side, it is well below the noise of 8-bit arithmetic.
DECODE_MARGIN = {"int8": 1, "float16": 1, "float32": 8}
NO_FOLDER = os.devnull


class Runner(Protocol):
    """A loaded network. Both methods are called from many threads at once."""

    framing: Framing
    min_side: int
    batch_size: int
    #: As `Extractor._feeder`.
    feeder: Callable[[Image.Image], Any] | None

    def prepare(self, image: Image.Image) -> Any: ...

    def compute(self, batch: Sequence[Any]) -> np.ndarray: ...


class GraphRunner:
    """One image and one thread a call: threads never wait for each other, and no image affects another."""

    batch_size = 1
    feeder: Callable[[Image.Image], Any] | None = None

    def __init__(self, name: str, graph: bytes, framing: Framing, precision: str) -> None:
        self._name, self.framing = name, framing
        self.min_side = framing.min_side * DECODE_MARGIN[precision]
        with explained(name):
            self._session = open_session(graph)

    def prepare(self, image: Image.Image) -> np.ndarray:
        return self.framing.pixels(image)

    def compute(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        with explained(self._name):
            return np.concatenate([self._session.run(None, {"image": image})[0] for image in batch])


def open_session(graph: bytes, optimize: bool = True) -> Any:
    """A quiet, single-threaded `InferenceSession`. Optimising does not pay for a single run."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import; it would store events to upload
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")
    # A graph may name files that hold its weights. One that came in a model file must not read any.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", NO_FOLDER)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"], enable_fallback=0)


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Name the network in ONNX Runtime's errors, which share no base class below `Exception`."""
    try:
        yield
    except Exception as error:
        raise LinealError(f"ONNX Runtime cannot run {name}: {str(error).strip()}") from error
