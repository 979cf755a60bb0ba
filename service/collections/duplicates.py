"""The search for duplicates, on all cores, among a folder's files or a collection's shapes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from ...model.errors import InputError
from ...model.matching.duplicates.descriptors import Key
from ...model.matching.duplicates.grouping import Cache, Criteria, Group, Outcome, group
from ..engine.dispatcher import Dispatcher
from ..engine.tasks.comparing import Draw, FindKey, Judge
from ..engine.upload import Input


class Shapes(Protocol):
    """Shapes by name, and what has been learnt of them, so that a second search resumes."""

    names: list[str]

    @property
    def outcomes(self) -> Cache: ...

    def input(self, name: str) -> Input | InputError: ...

    def known_key(self, name: str) -> bytes | None: ...

    def remember(self, name: str, key: bytes, sample: bytes | None) -> None: ...

    def failed(self, name: str, error: InputError) -> None: ...


def find_duplicates(
    dispatcher: Dispatcher,
    shapes: Shapes,
    criteria: Criteria,
    progress: Callable[[int, int], object],
) -> tuple[list[Group], int]:
    """The groups, and the count of shapes that could be read. Each counts twice in `progress`."""
    known, total = {name: shapes.known_key(name) for name in shapes.names}, len(shapes.names)
    keys = {name: Key.from_bytes(key) for name, key in known.items() if key}
    unknown = [name for name in known if name not in keys]
    tasks = (i if isinstance(i, InputError) else FindKey(i) for i in map(shapes.input, unknown))
    results = zip(unknown, dispatcher.map(tasks), strict=True)
    for done, (name, result) in enumerate(results, len(keys) + 1):
        if isinstance(result, InputError):
            shapes.failed(name, result)
        else:
            keys[name], sample = result
            shapes.remember(name, keys[name].to_bytes(), sample)
        progress(done, 2 * total)

    def task(pair: tuple[str, str]) -> Judge | InputError:
        source, target = map(shapes.input, pair)
        if isinstance(source, InputError):
            return source
        return target if isinstance(target, InputError) else Judge(source, target, criteria)

    def judge_all(pairs: list[tuple[str, str]]) -> Iterator[Outcome | None]:
        for (name, _), result in zip(pairs, dispatcher.map(map(task, pairs)), strict=True):
            if isinstance(result, InputError):
                shapes.failed(name, result)
            yield None if isinstance(result, InputError) else result

    def grouping(done: int, count: int) -> None:
        progress(2 * total - count + done, 2 * total)

    return group(keys, judge_all, criteria, shapes.outcomes, grouping), len(keys)


def pictures(
    dispatcher: Dispatcher, input: Callable[[str], Input | InputError], pixels: int
) -> Callable[[Sequence[str]], dict[str, bytes]]:
    """What a report draws its shapes with. Those that have gone are left out."""

    def draw(names: Sequence[str]) -> dict[str, bytes]:
        tasks = (i if isinstance(i, InputError) else Draw(i, pixels) for i in map(input, names))
        drawn = zip(names, dispatcher.map(tasks), strict=True)
        return {name: png for name, png in drawn if isinstance(png, bytes)}

    return draw
