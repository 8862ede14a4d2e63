"""`derain serve`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from derain.errors import needs_extra


def serve(
    config: Annotated[Path, Argument(help="A TOML file that names the cameras.")],
    check: Annotated[
        bool, Option("--check", help="Report the file's mistakes, and start nothing.")
    ] = False,
) -> None:
    """Derain many cameras, unattended. SIGHUP applies changes to the file.

    \b
    [cameras.gate]
    source = "rtsp://user:${GATE_PASSWORD}@camera/stream"
    publish = "rtsp://localhost:8554/gate"
    record = "recordings/gate"
    """
    import asyncio

    with needs_extra("serve"):
        from derain.jobs.serve import server
        from derain.jobs.serve.site import Site

    site = Site(config)
    if check:
        print(f"{config} is valid. Its cameras are: {', '.join(site.plan.cameras)}")
        return
    logging.getLogger("derain.serve").setLevel(logging.INFO)
    asyncio.run(server.serve(site))
