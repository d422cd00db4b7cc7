"""One POST to one URL. Nothing here retries."""

import asyncio
import ssl
import sys
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import aiohttp
import anyio
from yarl import URL

from herakit.engine.errors import InputError
from herakit.engine.models.address import Address, parse_address
from herakit.engine.models.credentials import basic_token
from herakit.engine.version import VERSION

CONNECT_SECONDS = 30.0
MAX_RESPONSE_BYTES = 32 << 20
WANTED_OPEN_FILES = 65536

_UNREACHED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


class NoResponse(Exception):
    """The attempt ended without a whole response."""

    def __init__(self, reason: str, *, connected: bool = True) -> None:
        super().__init__(reason)
        self.connected = connected


class TimedOut(NoResponse):
    """We stopped waiting, and the server may have gone on."""


class Transport:
    """On aiohttp alone: httpx's own pool rescans every connection on every request, and its request and
    response objects over aiohttp's pool cost a fifth of an episode's CPU.
    """

    def __init__(self, url: str, headers: dict[str, str], proxy: Address | None, timeout: float) -> None:
        self._timeout = timeout
        self._headers = {
            "content-type": "application/json",
            "accept": "application/json",
            "accept-encoding": "gzip",
            "user-agent": f"herakit/{VERSION}",
        } | {name.lower(): value for name, value in headers.items()}
        try:
            self._url, self._proxy = URL(url, encoded=url.isascii()), URL(str(proxy)) if proxy else None
        except ValueError:
            raise InputError("The base URL or the proxy's has no valid host. Check its spelling.") from None
        tunnelled, login = self._url.scheme == "https", _proxy_login(proxy)
        # Through a tunnel the request's headers reach the endpoint, which must not learn the proxy's password.
        self._proxy_headers = login if tunnelled else None
        self._headers |= {} if tunnelled else login
        # Plain HTTP has nothing to verify, and the certificate store is slow to load.
        self._trust = _trusted() if tunnelled or (proxy and proxy.scheme == "https") else True
        self._session: aiohttp.ClientSession | None = None
        _allow_many_sockets()

    async def post(self, content: bytes) -> Response:
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._opened().post(
                    self._url,
                    data=content,
                    headers=self._headers,
                    allow_redirects=False,
                    ssl=self._trust,
                    proxy=self._proxy,
                    proxy_headers=self._proxy_headers,
                ) as response,
            ):
                return Response(response.status, response.headers, await _read(response))
        except _UNREACHED as error:
            raise NoResponse(_account(error), connected=False) from None
        except TimeoutError:
            raise TimedOut(f"no reply within the timeout of {self._timeout:g} s") from None
        except (aiohttp.ClientError, OSError) as error:
            raise NoResponse(_account(error)) from None

    async def close(self) -> None:
        if self._session is not None:
            with anyio.CancelScope(shield=True):
                await self._session.close()

    def _opened(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=30),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
            )
        return self._session


async def _read(response: aiohttp.ClientResponse) -> bytes:
    chunks, size = [], 0
    while not response.content.at_eof():
        chunks.append(await response.content.readany())
        size += len(chunks[-1])
        if size > MAX_RESPONSE_BYTES:
            raise NoResponse(f"the response is larger than {MAX_RESPONSE_BYTES >> 20} MB")
    return b"".join(chunks)


def _account(error: Exception) -> str:
    # These two kinds would add the URL, with any key in its query.
    if isinstance(error, aiohttp.ClientResponseError):
        return error.message or type(error).__name__
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return f"no connection within {CONNECT_SECONDS:g} s"
    return str(error) or type(error).__name__


def _trusted() -> ssl.SSLContext:
    """certifi's authorities, which Python lacks on some systems, or those that the environment names."""
    import httpx

    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise InputError(
            f"The trusted certificates cannot be loaded: {error}. Check SSL_CERT_FILE and SSL_CERT_DIR."
        ) from error


def _proxy_login(proxy: Address | None) -> dict[str, str]:
    if proxy is None or not proxy.login:
        return {}
    return {"proxy-authorization": f"Basic {basic_token(proxy.login)}"}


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


def _allow_many_sockets() -> None:
    # Each call in flight holds a socket, and a shell's soft limit is often 256 or 1,024.
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = WANTED_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, WANTED_OPEN_FILES)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
