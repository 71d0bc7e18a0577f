"""Succeeds if the server on a local port is healthy, with or without TLS: healthcheck.py PORT"""

import ssl
import sys
from http.client import HTTPConnection, HTTPException, HTTPSConnection


def is_healthy(port: int) -> bool:
    # Nothing secret is sent, and the certificate does not name the loopback address.
    unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unverified.check_hostname = False
    unverified.verify_mode = ssl.CERT_NONE
    for connection in (
        HTTPConnection("127.0.0.1", port, timeout=4),
        HTTPSConnection("127.0.0.1", port, timeout=4, context=unverified),
    ):
        try:
            connection.request("GET", "/-/healthy")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            continue
    return False


if __name__ == "__main__":
    sys.exit(0 if is_healthy(int(sys.argv[1])) else 1)
