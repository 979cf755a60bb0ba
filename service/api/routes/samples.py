"""The routes that give generated files to try."""

from fastapi import Response
from pydantic import BaseModel, Field

from ....model.render.painting import MEDIA_TYPES
from ....model.sample_files import SAMPLE_FILES
from ....model.samples import SAMPLES
from ....model.shape import Unit
from ...errors import NotFoundError
from ..collection_access import attachment
from ..openapi import answers
from ..routing import shapes_router

router = shapes_router("samples")

_TYPES = {"stl": "model/stl", "ply": MEDIA_TYPES["ply"], "glb": MEDIA_TYPES["glb"]}


class Sample(BaseModel):
    file: str = Field(description="The name to save it under.")
    units: Unit
    about: str


class Samples(BaseModel):
    samples: list[str] = Field(description="The everyday objects, each an STL in metres.")
    files: dict[str, Sample] = Field(description="Those, and the parts and scans, by name.")


@router.get("/samples")
async def list_samples() -> Samples:
    """The names of the generated files."""
    files = {name: Sample(**each._asdict()) for name, each in SAMPLE_FILES.items()}
    return Samples(samples=list(SAMPLES), files=files)


@router.get("/samples/{name}", response_class=Response, responses=answers(*_TYPES.values()))
def get_sample(name: str) -> Response:
    """A generated file."""
    if not (sample := SAMPLE_FILES.get(name)):
        names = ", ".join(SAMPLE_FILES)
        raise NotFoundError(f"There is no sample {name[:80]!r}. Ask for: {names}.")
    return Response(sample.data(), 200, attachment(sample.file), _TYPES[sample.file[-3:]])
