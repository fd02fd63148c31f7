"""Kills, crashes, cancellations and a full disk."""

import contextlib
import sqlite3
import sys
import time

import psutil
import pytest

from benchmarks.server import Server
from benchmarks.service import load
from swarmseg.errors import InputError
from swarmseg_service.jobs import Jobs
from swarmseg_service.worker import Fault, Worker

linux = pytest.mark.skipif(sys.platform != "linux", reason="changes the limits of another process")


def predicting(server, id):
    """The worker's process, once the job has been seen to make progress."""
    for _ in range(3000):
        job = server.client.get(f"/jobs/{id}").json()
        if job["doing"] == "predicting":
            assert 0 < job["progress"] < 1
            return max(server.family(), key=lambda process: process.memory_info().rss)
        time.sleep(0.02)
    raise TimeoutError(job)


def test_jobs_from_many_clients_all_finish_although_the_server_is_killed(tmp_path):
    figures = load(tmp_path, jobs=24, clients=4, kills=1)
    assert (figures["right"], figures["stored_jobs_not_done"], figures["kills"]) == (24, 0, 1)


def test_a_running_job_outlives_a_kill_and_a_stop_and_leaves_no_process(tmp_path, slow):
    with Server(tmp_path / "data") as server:
        id = server.submit(slow)
        for end in (server.kill, server.stop):
            worker = predicting(server, id)
            end()
            with contextlib.suppress(psutil.NoSuchProcess):
                time.sleep(1)
                assert worker.status() == psutil.STATUS_ZOMBIE
            server.start()
        assert server.wait(id)["summary"]["bees"] == pytest.approx(27 * 150, rel=0.03)


def test_cancelling_ends_the_worker_and_deletes_the_files(server, slow, small):
    id, waiting = server.submit(slow), server.submit(small)
    worker = predicting(server, id)
    server.client.delete(f"/jobs/{id}")
    assert not worker.is_running()
    assert server.client.get(f"/jobs/{id}").json()["status"] == "cancelled"
    assert not (server.data / "jobs" / id).exists()
    assert server.wait(waiting)["status"] == "done"


def test_a_job_that_keeps_crashing_its_worker_fails_and_the_queue_moves_on(server, slow, small):
    id, waiting = server.submit(slow), server.submit(small)
    for _ in range(3):
        predicting(server, id).kill()
        server.wait(id, ("queued", "failed"))
    assert "3 times" in server.wait(id)["error"]
    assert server.wait(waiting)["status"] == "done"


@linux
def test_a_disk_that_fills_during_an_upload_gives_507_and_harms_no_other_job(tmp_path, slow, small):
    with Server(tmp_path / "data") as server:
        server.family()[0].rlimit(psutil.RLIMIT_FSIZE, (2 * 10**6, psutil.RLIM_INFINITY))
        assert server.client.post("/jobs?name=a.tif", content=slow.read_bytes()).status_code == 507
        assert not list((server.data / "jobs").iterdir())
        server.family()[0].rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
        assert server.wait(server.submit(small))["status"] == "done"


@linux
def test_a_disk_that_fills_during_a_job_fails_only_that_job(server, slow, small):
    id, waiting = server.submit(slow), server.submit(small)
    predicting(server, id).rlimit(psutil.RLIMIT_FSIZE, (1000, 1000))
    assert server.wait(id)["status"] == "failed"
    assert not (server.data / "jobs" / id / "results").exists()
    assert server.wait(waiting)["status"] == "done"


def test_a_task_that_runs_out_of_memory_fails_and_gets_a_fresh_process():
    worker = Worker()
    with pytest.raises(Fault, match="out of memory"):
        worker.run(next, map(bytes, [2**60]))
    assert not worker.alive


def test_results_expire_only_if_the_operator_says_so(tmp_path, small):
    with Server(tmp_path / "data") as server:
        id = server.wait(server.submit(small))["id"]
        server.stop()
        server.start()
        assert server.client.get(f"/jobs/{id}/files/bees.csv").status_code == 200
        server.stop()
        server.settings["retention_days"] = 1e-6
        server.start()
        time.sleep(1)
        assert server.client.get("/jobs").json() == list((server.data / "jobs").iterdir()) == []


def test_a_database_of_a_later_format_is_left_alone(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="upgrade swarmseg"):
        Jobs(tmp_path)
