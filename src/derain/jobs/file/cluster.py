"""Share a job's parts among processes or machines that see the same files."""

import logging
import os
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from derain.engine.backend import Backend
from derain.errors import DerainError, needs_extra
from derain.files import exists
from derain.jobs.file.input import FileInput, Mark
from derain.jobs.file.parts import NO_FRAMES, Encodings, PartMaker
from derain.jobs.workspace import Workspace
from derain.options import Notes, Options, Tally
from derain.threads import CORES, WORKERS
from derain.weights.file import Weights

_POLL = 0.1  # seconds
_WEIGHTS = "weights.safetensors"
_loaded: dict[str, Backend] = {}  # a worker's last model, by its digest


class _Job(NamedTuple):
    """What a worker needs to make any part."""

    path: Path
    work: Workspace
    options: Options
    encodings: Encodings
    digest: str  # of the weights, which lie in the workspace


@contextmanager
def connect(address: str) -> Iterator[Executor]:
    """To a Dask scheduler, or for `local` to workers started here: one a GPU, if there are any."""
    with needs_extra("cluster"):
        import distributed

    with ExitStack() as stack:
        scheduler: str | distributed.SpecCluster = address
        if address == "local":
            places = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in _gpus()] or [{}] * (CORES // WORKERS)
            here = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
            limits = {"nthreads": 1, "memory_limit": 0, "silence_logs": logging.ERROR}
            workers = {
                i: {"cls": distributed.Nanny, "options": here | limits | {"env": place}}
                for i, place in enumerate(places)
            }
            head = {"cls": distributed.Scheduler, "options": here}
            cluster = distributed.SpecCluster(workers, head, silence_logs=logging.ERROR)
            scheduler = stack.enter_context(cluster)
        try:
            client = stack.enter_context(distributed.Client(scheduler, timeout=10))
        except (OSError, ValueError) as error:
            raise DerainError(f"{address}: no Dask scheduler answers there") from error
        yield client.get_executor(pure=False)


def spread(
    maker: PartMaker, first: int, since: Mark | None, executor: Executor, tally: Tally
) -> None:
    """Read through the source to mark where parts begin, and hand each out as it is found."""
    work, weights = maker.work, maker.backend.weights
    weights.save(work.folder / _WEIGHTS)
    options = replace(maker.options, mask=maker.options.mask_path, matte=maker.options.matte_path)
    job = _Job(maker.source.path.absolute(), work, options, maker.encodings, weights.digest())
    tasks: dict[int, Future[int]] = {}

    def hand_out(index: int, start: Mark | None) -> None:
        tally.check_stop()
        if index >= first and index not in tasks:
            tasks[index] = executor.submit(_make_part, job, index, start)

    try:
        hand_out(first, since)
        deque(maker.derained(since, NO_FRAMES, hand_out), maxlen=0)
        for task in tasks.values():
            tally.advance(_result(task, tally))
    finally:
        for task in tasks.values():
            task.cancel()


def _result(task: Future[int], tally: Tally) -> int:
    while not wait([task], _POLL).done:
        tally.check_stop()
    return task.result()


def _make_part(job: _Job, index: int, since: Mark | None) -> int:
    """On a worker. Returns the number of frames, which is 0 just past the end."""
    work, notes = job.work, Notes()
    if not exists(job.path) or not work.folder.exists():
        raise DerainError("a worker cannot see it or the output's folder under the same path")
    if not work.record(index):
        if not (backend := _loaded.get(job.digest)):
            _loaded.clear()
            backend = Backend.open(Weights.load(work.folder / _WEIGHTS), "auto")
            _loaded[job.digest] = backend
            if torch := sys.modules.get("torch"):  # Dask holds it to one thread by OMP_NUM_THREADS
                torch.set_num_threads(max(torch.get_num_threads(), CORES // WORKERS))
        with closing(FileInput(job.path, job.options, notes)) as source:
            maker = PartMaker(source, work, backend, job.options, notes, job.encodings)
            maker.make(index, since, 1, lambda: None)
    record = work.record(index)
    return record["frames"] if record else 0


def _gpus() -> list[str]:
    if "CUDA_VISIBLE_DEVICES" in os.environ or not shutil.which("nvidia-smi"):
        return os.environ.get("CUDA_VISIBLE_DEVICES", "").replace(",", " ").split()
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if listed.returncode else listed.stdout.split()
