"""`anypose doctor`."""

import statistics
import time
from typing import TYPE_CHECKING, Annotated

import typer

from ...model.printing import printable
from ...model.runtime.resources import Device, cpu_count
from .common import reporting_errors, settings_with

if TYPE_CHECKING:
    from ...model.geometry.patches import Patches
    from ...model.runtime.session import Session

_SAMPLES, _VIEWS = ("chair", "table", "bottle", "lamp"), 8
_AGREEMENT = 1e-3


def doctor(
    model: Annotated[
        list[str] | None, typer.Option(help="As given to `serve`. Default: the shipped models.")
    ] = None,
    device: Annotated[Device | None, typer.Option(help="As given to `serve`.")] = None,
) -> None:
    """Say what the service would run on and why, time it, and check a GPU against the CPU.

    The exit code is 1 if a GPU's answers differ, or it leaves nodes to the CPU.
    """
    from ...model.runtime.bundle import shipped

    with reporting_errors():
        settings = settings_with(model=model, device=device)
        print(f"{cpu_count()} CPU cores. Times are of the network alone; on a CPU, of one core.")
        healthy = [_examine(name, settings.device) for name in settings.model or shipped()]
    raise typer.Exit(0 if all(healthy) else 1)


def _examine(name: str, device: Device) -> bool:
    from ...model.preparation import prepare
    from ...model.runtime.bundle import GRAPH, Bundle
    from ...model.runtime.session import Session
    from ...model.samples import sample_mesh

    bundle = Bundle.open(name)
    graph, geometry = bundle.read(GRAPH), bundle.manifest.geometry
    shapes = [v for each in _SAMPLES for v in prepare(sample_mesh(each), geometry, _VIEWS).views]
    session = Session(graph, shapes[0], device)
    print(printable(f"{bundle.manifest.name} runs on {session.device}: {session.reason}."))
    print(_timed(session, shapes))
    if session.device == "cpu":
        return True
    reference = Session(graph, shapes[0], "cpu")
    print(_timed(reference, shapes))
    gap = session.run(shapes).gap(reference.run(shapes))
    print(f"  On {len(shapes)} shapes, its outputs differ from the CPU's by up to {gap:.1e}.")
    print(printable(f"  Nodes left to the CPU: {', '.join(session.nodes_on_cpu) or 'none'}."))
    return gap <= _AGREEMENT and not session.nodes_on_cpu


def _timed(session: Session, shapes: list[Patches]) -> str:
    def seconds(batch: list[Patches]) -> float:
        start = time.perf_counter()
        session.run(batch)
        return time.perf_counter() - start

    alone = statistics.median(seconds([each]) for each in shapes)
    rate = len(shapes) / statistics.median(seconds(shapes) for _ in range(3))
    return (
        f"  {session.device}: {1000 * alone:.2f} ms for one shape, and {rate:,.0f} shapes a second "
        f"in batches of {len(shapes)}"
    )


COMMANDS = (doctor,)
