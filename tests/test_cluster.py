import json
import os
import subprocess
import sys
from contextlib import ExitStack

import distributed
import numpy as np
import psutil
import pytest

import derain
from clips import rain_on, read_video, scene, write_video
from derain.jobs.file.cluster import connect
from servers import free_port, is_listening, wait_until

DERAIN = [sys.executable, "-m", "derain", "run"]


def test_a_job_survives_a_killed_worker_and_equals_one_process(tmp_path, model):
    source = write_video(tmp_path / "a.mp4", np.tile(rain_on(scene(50)), (10, 1, 1, 1)))
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address = f"tcp://127.0.0.1:{port}"
    here = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*words, **options):
            process = stack.enter_context(subprocess.Popen(words, **options))
            stack.callback(process.kill)
            return process

        start(*dask, "scheduler", *here, "--port", str(port))
        wait_until(lambda: is_listening(port))
        for _ in range(2):
            start(*dask, "worker", address, *here, "--no-nanny", "--nthreads", "1")
        client = stack.enter_context(distributed.Client(address))
        client.wait_for_workers(2)
        pids = client.run(os.getpid)
        job = start(*DERAIN, source, "-o", tmp_path / "b.mp4", "--cluster", address)
        wait_until(lambda: all(client.run(lambda dask_worker: dask_worker.active_keys).values()))
        psutil.Process(pids.popitem()[1]).kill()
        assert job.wait() == 0
    expected = read_video(derain.run(source, model=model).output)
    assert np.array_equal(read_video(tmp_path / "b.mp4"), expected)


def test_a_local_cluster_takes_many_files(tmp_path, rainy):
    inputs = [write_video(tmp_path / f"{name}.mp4", rainy) for name in "ab"]
    (tmp_path / "c.mp4").write_text("broken")
    command = [*DERAIN, *inputs, tmp_path / "c.mp4", "--cluster", "local", "--json"]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    assert [result["frames"] for result in report["results"]] == [8, 8]
    assert len(report["errors"]) == 1


def test_a_local_cluster_listens_on_loopback_alone():
    with connect("local") as executor:
        assert executor.submit(abs, -1).result() == 1
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        hosts = {c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"}
    assert hosts == {"127.0.0.1"}


def test_a_stream_is_refused():
    with pytest.raises(derain.DerainError, match="cannot be spread"):
        derain.run("-", "-", executor=object())
