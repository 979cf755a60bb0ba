"""The two halves of a model of pictures and words. Each is loaded when it is first used."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np

from ..errors import BundleError
from ..geometry.kernel import Floats
from ..runtime.resources import cpu_count
from ..runtime.session import Inference, open_graph
from .settings import IMAGE, IMAGE_GPU, TEXT, TOKENIZER

Read = Callable[[str], bytes]  # a bundle's file, by its name

_REMEMBERED = 4096  # sentences


class ImageTower:
    """It runs as a `Session` does, so that on a GPU a batcher can stand in front of it."""

    def __init__(self, read: Read, device: Literal["cuda", "cpu"]) -> None:
        self._read, self.device = read, device

    @cached_property
    def _session(self) -> Any:
        return _open(self._read, IMAGE_GPU if self.device == "cuda" else IMAGE, self.device)

    def run(self, pictures: Sequence[Any]) -> Inference:
        """An `embedding` for each (side, side, 3) array of bytes."""
        session = self._session
        if self.device == "cuda":
            vectors = session.run(None, {"input": np.array(pictures)})[0]
        else:
            vectors = _on_all_cores(lambda one: _alone(session, one), pictures)
        nothing = np.empty((len(pictures), 0), np.float32)
        return Inference(*[nothing] * len(Inference._fields))._replace(embedding=vectors)


class TextTower:
    def __init__(self, read: Read) -> None:
        self._read = read
        self._vector = lru_cache(_REMEMBERED)(self._compute)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from tokenizers import Tokenizer

        return Tokenizer.from_buffer(self._read(TOKENIZER)), _open(self._read, TEXT, "cpu")

    def tokens(self, sentence: str) -> Any:
        return self._loaded[0].encode(sentence)

    def run(self, sentences: Sequence[str]) -> Floats:
        _ = self._loaded  # once, before the threads ask for it
        return _on_all_cores(self._vector, sentences)

    def _compute(self, sentence: str) -> Floats:
        return _alone(self._loaded[1], np.array(self.tokens(sentence).ids, np.int64))


def _open(read: Read, name: str, device: Literal["cuda", "cpu"]) -> Any:
    graph = read(name)
    try:
        return open_graph(graph, device)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise BundleError(f"The bundle's {name} does not run: {error}") from error


def _alone(session: Any, one: np.ndarray) -> Floats:
    """An int8 product scales its whole batch as one, so company would change the answer."""
    return session.run(None, {"input": one[None]})[0][0]


def _on_all_cores(vector: Callable[[Any], Floats], inputs: Sequence[Any]) -> Floats:
    with ThreadPoolExecutor(cpu_count()) as pool:
        return np.array([*pool.map(vector, inputs)])
