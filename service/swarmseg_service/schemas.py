"""What requests and answers hold."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Status = Literal["queued", "running", "done", "failed", "cancelled"]
Short = Annotated[str, Field(max_length=1000)]


class Request(BaseModel):
    """The query parameters of an upload. They mean what the options of `swarmseg segment` mean."""

    model_config = ConfigDict(extra="forbid")

    name: Short | None = Field(None, description="The file's name, if the body is the file itself.")
    model: Short | None = Field(None, description="One of `GET /models`; by default the first.")
    voxel_size: Short | None = Field(None, description="Millimetres, such as `0.6` or `1.2,0.6,0.6`.")
    threshold: list[Annotated[float, Field(gt=0, lt=1)]] = Field([0.5, 0.2], max_length=20)
    format: Literal["tiff", "nifti", "nrrd"] = "tiff"
    axes: Short | None = None
    array: Short | None = None
    series: Short | None = None
    channel: int | None = Field(None, ge=0, le=10**6)
    shape: Short | None = None
    dtype: Short | None = None
    offset: int = Field(0, ge=0, le=2**53)

    def read_options(self) -> dict[str, Any]:
        return self.model_dump(include={"axes", "array", "series", "channel", "shape", "dtype", "offset"})


class Job(BaseModel):
    id: str
    name: str
    model: str
    status: Status
    progress: float = Field(description="From 0 to 1.")
    doing: str | None = Field(description="The step that a running job is at.")
    error: str | None
    files: list[str]
    summary: dict[str, Any] | None = Field(description="The content of summary.json.")
    created: datetime
    finished: datetime | None


class View(BaseModel):
    """The copies of a result that the page's viewer reads."""

    status: Literal["queued", "running", "done", "failed"]
    progress: float
    error: str | None


class ModelOffer(BaseModel):
    name: str
    default: bool
    finds_bees: bool = Field(description="False for a model that gives only the binary maps.")
    voxel_mm: tuple[float, float, float] | None


class Problem(BaseModel):
    detail: str
