"""How a client knows a server that shares its token."""

import ssl
from functools import lru_cache


@lru_cache(maxsize=16)
def trusting_holders_of(token: str) -> ssl.SSLContext:
    # This import costs memory, which a process that meets no such server need not pay.
    from schedrift.sources.certificates import authority_certificate

    tls = ssl.create_default_context(cadata=authority_certificate(token).decode())
    # The token is the server's identity. It cannot know the addresses by which it is reached.
    tls.check_hostname = False
    return tls
