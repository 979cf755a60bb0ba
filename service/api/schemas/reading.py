"""The options of every route that takes a shape."""

from pydantic import BaseModel, Field

from ....model.shape import Unit
from ....model.sources import ReadOptions


class ReadQuery(BaseModel):
    format: str | None = Field(None, description="Overrides the file's name and signature.")
    units: Unit | None = Field(None, description="The unit of a file that states none.")
    intrinsics: str | None = Field(None, description="Of a depth image: fx,fy,cx,cy in pixels.")
    depth_unit: float | None = Field(
        None, description="Of a depth image: the metres in one step. Default: 0.001."
    )
    viewpoint: str | None = Field(None, description="Of a scan: x,y,z of its sensor.")

    def reading(self) -> ReadOptions:
        return ReadOptions.of(**{name: getattr(self, name) for name in ReadOptions._fields})
