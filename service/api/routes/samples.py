"""The routes that give generated shapes to try."""

from functools import cache

from fastapi import Response
from pydantic import BaseModel

from ....model.samples import SAMPLES, binary_stl, sample_mesh
from ...errors import NotFoundError
from ..collection_access import attachment
from ..openapi import answers
from ..routing import shapes_router

router = shapes_router("samples")

_STL = "model/stl"


class Samples(BaseModel):
    samples: list[str]


@router.get("/samples")
async def list_samples() -> Samples:
    """The names of the generated shapes."""
    return Samples(samples=list(SAMPLES))


@router.get("/samples/{name}", response_class=Response, responses=answers(_STL))
def get_sample(name: str) -> Response:
    """A generated shape in metres, as STL, finely divided so that its parts have clean edges."""
    if name not in SAMPLES:
        raise NotFoundError(f"There is no sample {name[:80]!r}. Ask for: {', '.join(SAMPLES)}.")
    return Response(_stl(name), headers=attachment(f"{name}.stl"), media_type=_STL)


@cache
def _stl(name: str) -> bytes:
    return binary_stl(sample_mesh(name, fine=True))
