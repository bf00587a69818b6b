"""One HTTP request. No redirect is followed, so credentials go only where they were sent."""

import logging
import ssl
from typing import Any
from urllib.request import getproxies, proxy_bypass

_LARGEST_REPLY = 8 << 20

# At a lower level, httpx would quote the server on each request.
logging.getLogger("httpx2").setLevel(logging.WARNING)


class NoReply(Exception):
    """The message never quotes the server, whose words could echo the credentials."""


def base_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def proxy_for(url: str) -> str | None:
    """Only for https, so that a proxy never sees more than an encrypted tunnel."""
    scheme, _, host, *_ = url.split("/")
    proxy = getproxies().get("https")
    if not proxy or scheme != "https:" or proxy_bypass(host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def request(
    method: str,
    url: str,
    *,
    tls: ssl.SSLContext | bool = True,
    proxy: str | None = None,
    seconds: int = 10,
    **content: Any,
) -> tuple[int, bytes]:
    """The status, and the body up to a limit. `content` is `auth`, `headers`, `data` or `json`."""
    import httpx2  # At the top, this import would add 0.2 s to the start of every command.

    headers = {"User-Agent": "auc-monitor", "Accept-Encoding": "identity"}
    try:
        with (
            httpx2.Client(verify=tls, proxy=proxy, trust_env=False, headers=headers) as client,
            client.stream(method, url, timeout=seconds, **content) as reply,
        ):
            return reply.status_code, next(reply.iter_raw(_LARGEST_REPLY), b"")
    except httpx2.TimeoutException:
        raise NoReply(f"did not answer in {seconds} s") from None
    except httpx2.ProxyError:
        raise NoReply("cannot be reached (the proxy refused)") from None
    except httpx2.RequestError as error:
        raise NoReply(_what_happened(error)) from None
    except (httpx2.InvalidURL, ImportError, ValueError):  # SOCKS would need another package
        raise NoReply("was not asked: its URL, or the proxy's, cannot be used") from None


def _what_happened(error: BaseException | None) -> str:
    while error and not isinstance(error, OSError):
        error = error.__cause__ or error.__context__
    match error:
        case ssl.SSLCertVerificationError():
            return f"has a certificate that is not trusted ({error.verify_message})"
        case ssl.SSLError():
            return f"refused TLS or the client certificate ({error.reason})"
        case OSError() if not isinstance(error, ConnectionResetError | BrokenPipeError):
            return f"cannot be reached ({error.strerror or type(error).__name__})"
    return "broke off; it may want https, or a client certificate"
