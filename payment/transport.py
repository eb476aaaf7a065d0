"""HTTP for the `stripe` library, on urllib3. Going through `requests` nearly doubles its CPU."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any

import stripe
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies, prepend_scheme_if_needed, select_proxy
from urllib3 import PoolManager, Timeout
from urllib3.exceptions import ConnectTimeoutError, HTTPError

POOL_SIZE = 64


class NeverConnected(stripe.APIConnectionError):
    """No byte of the request was sent."""


class Transport(stripe.HTTPClient):
    """It never repeats a request. `direct` passes over any proxy that the environment names."""

    name = "urllib3"

    def __init__(self, address: str, seconds: float, *, direct: bool) -> None:
        super().__init__()
        self._pools = _pools(address, direct, os.getpid())
        # A plain number would be allowed once for connecting and again for the reply.
        self._timeout = Timeout(total=seconds)

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None,
        post_data: Any = None,
        *,
        _usage: list[str] | None = None,
    ) -> tuple[str, int, Mapping[str, str]]:
        try:
            reply = self._pools.urlopen(
                method.upper(),
                url,
                body=post_data,
                headers=headers,
                timeout=self._timeout,
                retries=False,
                redirect=False,
            )
        # urllib3 files a refused connection and a failed name lookup under this too.
        except ConnectTimeoutError as error:
            raise NeverConnected("Could not connect.") from error  # type: ignore[no-untyped-call]
        except HTTPError as error:
            raise stripe.APIConnectionError("No reply.") from error  # type: ignore[no-untyped-call]
        return reply.data.decode(errors="replace"), reply.status, reply.headers


@cache
def _pools(address: str, direct: bool, pid: int) -> PoolManager:
    # Threads may share a pool, but a forked worker must not share its parent's sockets.
    proxy = None if direct else select_proxy(address, get_environ_proxies(address))
    if not proxy:
        return PoolManager(maxsize=POOL_SIZE, ca_certs=stripe.ca_bundle_path)
    through_proxy: PoolManager = HTTPAdapter(pool_maxsize=POOL_SIZE).proxy_manager_for(
        prepend_scheme_if_needed(proxy, "http"), ca_certs=stripe.ca_bundle_path
    )
    return through_proxy
