"""Run a job from asyncio, where it is stopped by cancelling its task."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


async def until_cancelled[T](job: Callable[[threading.Event], T]) -> T:
    """`job` takes its stop event. A cancelled task ends only once the job has closed its output."""
    stop = threading.Event()
    own_thread = ThreadPoolExecutor(1, "derain-job")  # a camera would hold a shared one for ever
    running = asyncio.get_running_loop().run_in_executor(own_thread, job, stop)
    own_thread.shutdown(wait=False)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        stop.set()
        await asyncio.gather(running, return_exceptions=True)
        raise
