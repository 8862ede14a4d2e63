"""Run a site until it is told to stop."""

import asyncio
import logging
import os
import signal
from contextlib import suppress

from aiohttp import web

from derain.errors import DerainError
from derain.jobs.serve import memory
from derain.jobs.serve.report.mqtt import Announcer
from derain.jobs.serve.report.web import application
from derain.jobs.serve.site import Site
from derain.jobs.serve.status import log

_ANNOUNCE_EVERY = 1  # seconds


async def serve(site: Site) -> None:
    """Until it is cancelled, or by Ctrl-C or SIGTERM. SIGHUP reloads the site's file."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    with suppress(NotImplementedError):  # on Windows, Ctrl-C cancels the task
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop.set)
        loop.add_signal_handler(signal.SIGHUP, loop.run_in_executor, None, site.reload)
    # Its log would quote a malformed request, with the token in it.
    silent = logging.Logger("derain.serve.web", logging.CRITICAL)
    runner = web.AppRunner(
        application(site),
        access_log=None,
        logger=silent,
        handler_cancellation=True,
        shutdown_timeout=0.1,
    )
    await runner.setup()
    try:
        await _listen(runner, *site.plan.server.listen)
        memory.prepare()
        site.start()
        tidying = asyncio.create_task(memory.keep_tidy())
        await _announce(site, stop)
        tidying.cancel()
    finally:
        await asyncio.gather(asyncio.to_thread(site.stop), runner.cleanup())


async def _listen(runner: web.AppRunner, host: str, port: int) -> None:
    listener = web.TCPSite(runner, host, port)
    try:
        await listener.start()
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise DerainError(f"server.listen: cannot listen on {host}:{port}: {why}") from None
    log.info("the status page is at %s", listener.name)


async def _announce(site: Site, stop: asyncio.Event) -> None:
    announcer = None
    try:
        while not stop.is_set():
            if announcer and announcer.config != site.plan.mqtt:
                announcer.close()
                announcer = None
            if site.plan.mqtt:
                announcer = announcer or Announcer(site.plan.mqtt)
                announcer.update({name: camera.status for name, camera in site.cameras.items()})
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _ANNOUNCE_EVERY)
    finally:
        if announcer:
            announcer.close()
