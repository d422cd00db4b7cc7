"""Joins standard input and output to a Unix socket, for a client that can only start a server of its own.

It runs as a script, once an episode, so it imports nothing that is slow to load.
"""

import os
import socket
import sys
import threading
from contextlib import suppress

CHUNK = 1 << 16


def main(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(path)
        threading.Thread(target=_send_input, args=(server,), daemon=True).start()
        with suppress(OSError):
            while data := server.recv(CHUNK):
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()


def _send_input(server: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(sys.stdin.fileno(), CHUNK):
            server.sendall(data)
        server.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    main(sys.argv[1])
