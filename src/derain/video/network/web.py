"""Fetch HLS with every certificate checked.

FFmpeg checks the certificate of the first playlist only: it does not hand its TLS options on to
the requests for further playlists, segments and keys. So Python's client makes all the requests.
"""

import base64
import errno
import io
import re
import ssl
import string
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse, responses
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urljoin, urlsplit

import av
from av.container import InputContainer

TRUST_ADVICE = "to trust a certificate of your own, name its file in SSL_CERT_FILE"
_SIGNATURE = b"#EXTM3U"
_LINK = re.compile(r'(?<=URI=")[^"]+|^[^#\s][^\r\n]*', re.MULTILINE)
_LARGEST = 2**28  # bytes in a playlist or a segment, each of which is held in memory
_STALE = 3  # timeouts for which a playlist may bring nothing new, as segments take a while


class WebClient:
    """Makes requests on behalf of one address. Its password goes to its own host alone."""

    def __init__(self, url: str, timeout: float) -> None:
        self.url, self.timeout = url, timeout
        self.is_live = False  # whether a playlist is still growing
        self._passwords = request.HTTPPasswordMgrWithDefaultRealm()
        self._opener = request.OpenerDirector()
        for handler in (
            _OnlyTls() if url.startswith("https") else request.HTTPHandler(),
            request.HTTPSHandler(context=ssl.create_default_context()),
            request.UnknownHandler(),  # refuses local files, and all other schemes
            request.ProxyHandler(),
            request.HTTPRedirectHandler(),
            request.HTTPCookieProcessor(),
            request.HTTPBasicAuthHandler(self._passwords),
            request.HTTPDigestAuthHandler(self._passwords),
            request.HTTPErrorProcessor(),
            request.HTTPDefaultErrorHandler(),
        ):
            self._opener.add_handler(handler)

    def is_playlist(self) -> bool:
        with self._get(self.url, {}) as response:
            return response.read(len(_SIGNATURE)) == _SIGNATURE

    def fetch(self, url: str, options: dict[str, str]) -> bytes:
        """`url` and `options` are as FFmpeg's HLS demuxer gives them."""
        first, stop = int(options.get("offset", 0)), int(options.get("end_offset", 0))
        headers = {"Range": f"bytes={first}-{stop - 1}"} if stop else {}
        with self._get(url.removeprefix("crypto+"), headers) as response:
            data = response.read(_LARGEST + 1)
            if len(data) > _LARGEST:
                raise OSError(errno.EFBIG, f"a segment has more than {_LARGEST >> 20} MB")
            if response.length:
                raise ConnectionError(errno.EIO, "a segment broke off")
        if stop and response.status != HTTPStatus.PARTIAL_CONTENT:
            data = data[first:stop]
        if url.startswith("crypto+"):
            return _decrypt(data, options["key"], options["iv"])
        if data.startswith(_SIGNATURE):  # FFmpeg cannot know where a redirection has led
            text = data.decode(errors="replace")
            self.is_live = self.is_live or ("#EXTINF" in text and "#EXT-X-ENDLIST" not in text)
            return _LINK.sub(lambda link: urljoin(response.url, link[0]), text).encode()
        return data

    @contextmanager
    def _get(self, url: str, headers: dict[str, str]) -> Iterator[HTTPResponse]:
        """Its errors never quote the address."""
        try:
            with self._opener.open(self._request(url, headers), timeout=self.timeout) as response:
                yield response
        except HTTPError as error:
            answer = f"{error.code} {responses.get(error.code, '')}".strip()
            number = errno.ENOENT if error.code == HTTPStatus.NOT_FOUND else errno.EIO
            raise OSError(number, f"the server answered {answer}") from None
        except URLError as error:
            raise _explained(error.reason) from None
        except HTTPException, ValueError:
            raise ConnectionError(errno.EIO, "the address or the answer is not valid") from None

    def _request(self, url: str, headers: dict[str, str]) -> request.Request:
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        if parts.username is not None:
            user, password = unquote(parts.username), unquote(parts.password or "")
            self._passwords.add_password(None, f"{parts.scheme}://{host}/", user, password)
        bare = quote(parts._replace(netloc=host).geturl(), safe=string.punctuation)
        return request.Request(bare, headers={"User-Agent": "derain"} | headers)


class _OnlyTls(request.BaseHandler):
    def http_open(self, _: request.Request) -> None:
        raise ConnectionError(errno.EACCES, "it leads from https to plain http, which is refused")


@contextmanager
def open_playlist(client: WebClient, options: dict[str, str]) -> Iterator[InputContainer]:
    """FFmpeg passes over a segment that fails. Here the stream ends, and the failure is raised."""
    failures = list[OSError]()

    def open_part(url: str, _flags: int, part_options: dict[str, str]) -> _Download:
        try:
            return _Download(b"" if failures else client.fetch(url, part_options))
        except OSError as error:
            # A live playlist also lists gaps, and segments that have just expired.
            if not (client.is_live and isinstance(error, FileNotFoundError)):
                failures.append(error)
            return _Download(b"")

    options = options | {
        "format_whitelist": options["format_whitelist"] + ",hls,mp3,ac3,eac3,webvtt",
        "http_persistent": "0",  # it works only on FFmpeg's own connections
        "http_multiple": "0",
    }
    try:
        with av.open(
            client.url,
            "r",
            "hls",
            container_options=options,
            io_open=open_part,
            timeout=(None, _STALE * client.timeout),
        ) as container:
            yield container
    except Exception:
        if not failures:
            raise
    if failures:
        raise failures[0]


class _Download:
    """It cannot seek, so FFmpeg does not look for a byte range within what is that range."""

    def __init__(self, data: bytes) -> None:
        self.read = io.BytesIO(data).read


def _decrypt(data: bytes, key: str, iv: str) -> bytes:
    """AES-128, by FFmpeg's protocol for it."""
    url = "crypto:data:video/mp2t;base64," + base64.b64encode(data).decode()
    options = {"key": key, "iv": iv, "protocol_whitelist": "crypto,data"}
    try:
        with av.open(url, "r", "data", container_options=options) as plain:
            return b"".join(map(bytes, plain.demux()))
    except av.FFmpegError:
        raise ConnectionError(errno.EIO, "a segment cannot be decrypted") from None


def _explained(cause: BaseException | str) -> OSError:
    if isinstance(cause, ssl.SSLCertVerificationError):
        problem = cause.verify_message.rstrip(".")
        return ConnectionError(errno.EACCES, f"TLS failed ({problem}); {TRUST_ADVICE}")
    if isinstance(cause, OSError):
        return cause
    return ConnectionError(errno.EINVAL, "it leads to something that is not on the web")
