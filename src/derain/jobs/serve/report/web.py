"""The status page, its JSON and metrics, and each camera's pictures and streams."""

import asyncio
import base64
import hmac
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from derain.jobs.serve.camera import Camera, Pair
from derain.jobs.serve.config import is_loopback
from derain.jobs.serve.outputs import LIVE_BACKLOG, Backlog
from derain.jobs.serve.report.metrics import registry_for
from derain.jobs.serve.site import Site
from derain.pages import render_page
from derain.video.broadcast.packets import MemoryMuxer
from derain.video.broadcast.pictures import jpeg, slate

_POLL = 0.02  # seconds between a viewer's looks for a new frame
_VIEWS = {"before": ["before"], "after": ["after"], "both": ["before", "after"]}
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def application(site: Site) -> web.Application:
    routes = _Routes(site)
    app = web.Application(middlewares=[routes.guard])
    camera, view = "/cameras/{name:[^/]+}", f"{{view:{'|'.join(_VIEWS)}}}"
    app.router.add_get("/", routes.page)
    app.router.add_get("/healthz", routes.health)
    app.router.add_get("/status", routes.status)
    app.router.add_get("/metrics", routes.metrics)
    app.router.add_get(f"{camera}/{view}.jpg", routes.picture)
    app.router.add_get(f"{camera}/{view}.mjpeg", routes.pictures, allow_head=False)
    app.router.add_get(f"{camera}/after.ts", routes.stream, allow_head=False)
    app.on_response_prepare.append(_add_headers)
    return app


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


class _Routes:
    def __init__(self, site: Site) -> None:
        self._site, self._registry = site, registry_for(site)
        self._page = render_page("status.html", title="Cameras")
        self._no_signal = Pair(*[slate(640, 360)] * 2)
        self._painter = ThreadPoolExecutor(1, "derain-jpeg")  # however many viewers there are
        self._painted: dict[tuple[str, str], tuple[Pair, asyncio.Future[bytes]]] = {}

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        token = self._site.plan.server.token
        if request.path == "/healthz":  # it tells nothing, and supervisors have no token
            return await handler(request)
        if token and not hmac.compare_digest(_token_in(request), token.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="derain", charset="UTF-8"'}
            raise web.HTTPUnauthorized(headers=challenge, text="Give the token as the password.\n")
        # A web site could point its own name at this machine, and so read the cameras.
        if not token and not is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(text="Under any name but localhost, server.token is needed.\n")
        return await handler(request)

    async def page(self, _: web.Request) -> web.Response:
        return web.Response(text=self._page, content_type="text/html")

    async def health(self, _: web.Request) -> web.Response:
        if not all(camera.is_healthy for camera in self._site.cameras.values()):
            raise web.HTTPServiceUnavailable(text="stuck\n")
        return web.Response(text="ok\n")

    async def status(self, _: web.Request) -> web.Response:
        return web.json_response(self._site.status())

    async def metrics(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(self._registry), headers=headers)

    async def picture(self, request: web.Request) -> web.Response:
        picture = await self._jpeg(self._camera(request), request.match_info["view"])
        return web.Response(body=picture, content_type="image/jpeg")

    async def pictures(self, request: web.Request) -> web.StreamResponse:
        """Motion JPEG. A slow viewer gets fewer frames."""
        camera = self._camera(request)
        response = await _begin(request, "multipart/x-mixed-replace; boundary=frame")
        with suppress(ConnectionError):
            while not camera.stopping.is_set():
                shown, picture = camera.latest, await self._jpeg(camera, request.match_info["view"])
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(picture)}"
                await response.write(f"{head}\r\n\r\n".encode() + picture + b"\r\n")
                for _ in range(round(1 / _POLL)):  # in an outage, the slate comes once a second
                    if camera.latest is shown:
                        await asyncio.sleep(_POLL)
        return response

    async def stream(self, request: web.Request) -> web.StreamResponse:
        """The camera's H.264 as MPEG-TS. A slow viewer skips ahead."""
        camera, backlog, muxer = self._camera(request), Backlog(LIVE_BACKLOG), None
        response = await _begin(request, "video/mp2t")
        camera.viewers += (backlog,)
        try:
            while not camera.stopping.is_set():
                if not (coded := backlog.peek(0)):
                    await asyncio.sleep(_POLL)
                elif muxer and not muxer.takes(coded):
                    break
                elif backlog.take(coded):
                    muxer = muxer or MemoryMuxer("mpegts", coded)
                    await response.write(muxer.write(coded))
        except ConnectionError:
            pass
        finally:
            camera.viewers = tuple(other for other in camera.viewers if other is not backlog)
        return response

    def _camera(self, request: web.Request) -> Camera:
        if not (camera := self._site.cameras.get(request.match_info["name"])):
            raise web.HTTPNotFound(text="There is no such camera.\n")
        return camera

    async def _jpeg(self, camera: Camera, view: str) -> bytes:
        """All viewers share one encoding of a frame."""
        pair, key = camera.latest or self._no_signal, (camera.name, view)
        if key not in self._painted or self._painted[key][0] is not pair:
            work = self._painter.submit(jpeg, [getattr(pair, side) for side in _VIEWS[view]])
            self._painted[key] = pair, asyncio.wrap_future(work)
        return await asyncio.shield(self._painted[key][1])


async def _begin(request: web.Request, kind: str) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": kind})
    await response.prepare(request)
    return response


def _token_in(request: web.Request) -> bytes:
    """Programs send it as a bearer token. Browsers ask for it as a password, with any user."""
    kind, _, value = request.headers.get("Authorization", "").partition(" ")
    if kind.lower() != "basic":
        return value.encode(errors="replace")
    try:
        return base64.b64decode(value).partition(b":")[2]
    except ValueError:
        return b""
