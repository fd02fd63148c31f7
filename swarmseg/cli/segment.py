"""`swarmseg segment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from swarmseg.cli import options
from swarmseg.cli.console import complain, progress_bar

if TYPE_CHECKING:
    from swarmseg.pipeline.batch import Outcome


def segment(
    context: Context,
    scans: Annotated[list[Path], Argument(metavar="SCAN...", help="Files, or folders or zips of slices.")],
    out: Annotated[Path, Option("--out", "-o", help="The folder for the results.")],
    model: Annotated[str, Option(help="A folder that train wrote.")] = "bundled",
    voxel_size: options.VoxelSize = None,
    threshold: Annotated[
        list[float] | None, Option(help="Write the binary map at this probability.", show_default="0.5, 0.2")
    ] = None,
    format: Annotated[str, Option(metavar="tiff|zarr|nifti|nrrd", help="How volumes are saved.")] = "tiff",
    device: options.Device = "auto",
    block: Annotated[int | None, Option(metavar="VOXELS", help="The side of a block; less saves memory.")] = None,
    cluster: Annotated[str | None, Option(metavar="local|ADDRESS", help="Predict on Dask workers.")] = None,
    quick: Annotated[bool, Option("--quick", help="Give hard scans no second, slower pass.")] = False,
    overwrite: options.Overwrite = False,
    skip_done: Annotated[bool, Option("--skip-done", help="Pass over scans that are done or under way.")] = False,
    no_report: Annotated[bool, Option("--no-report", hidden=True, help="No report is written either way.")] = False,
    axes: options.Axes = None,
    array: options.Array = None,
    series: options.Series = None,
    channel: options.Channel = None,
    shape: options.RawShape = None,
    dtype: options.RawType = None,
    offset: options.RawOffset = 0,
) -> None:
    """Find every bee in one or more scans."""
    from swarmseg.pipeline.batch import Job, segment_files
    from swarmseg.pipeline.result import THRESHOLDS
    from swarmseg.pipeline.segment import segmenter

    failed = False
    with (
        segmenter(model, device, block, cluster, quick) as ready,
        progress_bar() as bar,
    ):
        job = Job(
            ready,
            voxel_size,
            format,
            threshold or THRESHOLDS,
            overwrite,
            skip_done,
            options.read_options(context),
        )
        for outcome in segment_files(job, scans, out, bar):
            show(outcome)
            failed |= outcome.status == "failed"
    raise Exit(int(failed))


def show(outcome: "Outcome") -> None:
    name, summary = outcome.scan.absolute().name, outcome.summary
    if outcome.status == "failed":
        complain(f"{name} failed: {outcome.error}")
    elif outcome.status == "running" or not summary:
        print(f"{name}: skipped, another run is at it")
    else:
        for kind in ("note", "warning"):
            for sentence in summary[f"{kind}s"]:
                complain(f"{kind}: {name}: {sentence}")
        found = "binary maps" if summary["bees"] is None else f"{summary['bees']:,} bees"
        doubt = " (doubtful: see the warning)" if summary["warnings"] else ""
        when = "done before" if outcome.status == "skipped" else f"{summary['seconds']:.1f} s"
        print(f"{name}: {found}{doubt}, {when}, in {outcome.folder}", flush=True)
