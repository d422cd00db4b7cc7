"""One POST to one URL. Nothing here retries."""

import sys
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, cast

import aiohttp
import anyio
import httpx
from httpx_aiohttp import AiohttpTransport

from herakit.engine.errors import InputError
from herakit.engine.models.address import Address, parse_address
from herakit.engine.version import VERSION

CONNECT_SECONDS = 30.0
MAX_RESPONSE_BYTES = 32 << 20
WANTED_OPEN_FILES = 65536


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


class NoResponse(Exception):
    """The attempt ended without a whole response."""

    def __init__(self, reason: str, *, connected: bool = True) -> None:
        super().__init__(reason)
        self.connected = connected


class Transport:
    """httpx over aiohttp's pool, because httpx's own rescans every connection on every request."""

    def __init__(self, url: str, headers: dict[str, str], proxy: Address | None, timeout: float) -> None:
        common = {
            "content-type": "application/json",
            "accept": "application/json",
            "accept-encoding": "gzip",
            "user-agent": f"herakit/{VERSION}",
        }
        self._headers, self._timeout = httpx.Headers(common | headers), timeout
        encrypted = url.startswith("https:") or (proxy is not None and proxy.scheme == "https")
        try:
            self._url = httpx.URL(url)
            # The pool is used without an httpx client, which would log each URL with any key in its query.
            self._pool = AiohttpTransport(
                # Plain HTTP has nothing to verify, and the certificate store is slow to load.
                verify=encrypted,
                limits=httpx.Limits(max_connections=None, keepalive_expiry=30),
                proxy=_as_httpx(proxy) if proxy else None,
            )
        except httpx.InvalidURL:
            raise InputError("The base URL or the proxy's has no valid host. Check its spelling.") from None
        except OSError as error:
            raise InputError(
                f"The trusted certificates cannot be loaded: {error}. Check SSL_CERT_FILE and SSL_CERT_DIR."
            ) from error
        _allow_many_sockets()

    async def post(self, content: bytes) -> Response:
        timeouts = {"timeout": {"connect": CONNECT_SECONDS}}
        # As a stream, which spares httpx working out the host and length that aiohttp sends anyway.
        body = httpx.ByteStream(content)
        request = httpx.Request("POST", self._url, headers=self._headers, stream=body, extensions=timeouts)
        request.read()
        try:
            with anyio.move_on_after(self._timeout):
                return await _read(await self._pool.handle_async_request(request))
        except (httpx.HTTPError, aiohttp.ClientError, OSError) as error:
            unreached = isinstance(error, httpx.ConnectTimeout | httpx.ProxyError) or isinstance(
                error.__cause__, aiohttp.ClientConnectorError
            )
            raise NoResponse(str(error) or type(error).__name__, connected=not unreached) from None
        raise NoResponse(f"no reply within the timeout of {self._timeout:g} s")

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._pool.aclose()


async def _read(response: httpx.Response) -> Response:
    content = bytearray()
    # httpx's decoders cost a twentieth of an episode's CPU, even when there is nothing to decode.
    plain = "content-encoding" not in response.headers
    try:
        async for chunk in cast(httpx.AsyncByteStream, response.stream) if plain else response.aiter_bytes():
            content += chunk
            if len(content) > MAX_RESPONSE_BYTES:
                raise NoResponse(f"the response is larger than {MAX_RESPONSE_BYTES >> 20} MB")
    finally:
        await response.aclose()
    return Response(response.status_code, response.headers, bytes(content))


def find_proxy(address: Address) -> Address | None:
    """The proxy that the environment sets for this address. Loopback never goes through one."""
    if address.is_loopback:
        return None
    proxies = urllib.request.getproxies()
    scheme = address.scheme if address.scheme in proxies else "all"
    host = f"{address.host}:{address.port}" if address.port else address.host
    if scheme not in proxies or urllib.request.proxy_bypass(host):
        return None
    url, variable = proxies[scheme], f"{scheme.upper()}_PROXY"
    if url.startswith("socks"):
        raise InputError(f"{variable} is a SOCKS proxy. Give an HTTP proxy, or add {host} to NO_PROXY.")
    return parse_address(url if "://" in url else f"http://{url}", variable)


def _as_httpx(proxy: Address) -> httpx.Proxy:
    user, _, password = proxy.login.partition(":")
    return httpx.Proxy(str(proxy), auth=(user, password) if proxy.login else None)


def _allow_many_sockets() -> None:
    # Each call in flight holds a socket, and a shell's soft limit is often 256 or 1,024.
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = WANTED_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, WANTED_OPEN_FILES)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
