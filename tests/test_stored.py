"""What users stored must open in every later release. The samples in tests/stored are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np

import swarmseg
from swarmseg_service.jobs import Jobs

STORED = Path(__file__).parent / "stored"


def test_a_model_of_format_1_predicts_what_it_did():
    result = swarmseg.segment(STORED / "scan.tif", STORED / "model-1")
    then = np.asarray(swarmseg.read(STORED / "result-1" / "probability.tif"))
    assert np.abs(result.probability.astype(int) - then).mean() < 2
    assert swarmseg.evaluate(STORED / "result-1", result.labels).f1 > 0.8


def test_a_result_folder_of_format_1_counts_as_done_and_can_be_replaced(run, tmp_path):
    out = shutil.copytree(STORED / "result-1", tmp_path / "out")
    bees = json.loads((out / "summary.json").read_text())["bees"]
    assert f"{bees} bees, done before" in run("segment", STORED / "scan.tif", "-o", out, "--skip-done")[1]
    assert run("segment", STORED / "scan.tif", "-o", out, "--overwrite")[0] == 0


def test_a_job_database_of_format_1_keeps_its_results_and_its_queue(tmp_path):
    shutil.copy(STORED / "jobs-1.sqlite", tmp_path / "jobs.sqlite")
    jobs = Jobs(tmp_path)
    jobs.recover()
    assert [(job.name, job.status) for job in jobs.newest(9, 0)] == [("b.tif", "queued"), ("a.tif", "done")]
    assert "labels.tif" in jobs.newest(9, 0)[1].files
    assert jobs.claim().request.voxel_size == "0.6"
    jobs.close()
