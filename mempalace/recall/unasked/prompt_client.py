"""Lets a hook use the model that a running MCP server has loaded, over a socket in our folder.

The client's own `mcp_tool` hooks would show an error at each prompt while there is no server, and
hold the prompt while one starts.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from zlib import crc32

from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.json_lines import Record

LONGEST_MESSAGE = 1 << 16
PATIENCE = 1.0  # seconds
GREETING = b"\n"  # shows that the server is awake: a suspended one accepts connections too

_GREETING_PATIENCE = 0.05


def socket_folder(config: Config) -> str:
    """Return the folder with the sockets on which MCP servers answer prompt hooks."""
    return platform.join(config.home, "servers")


def socket_name(config: Config, process: int | str = "") -> str:
    """Return the name of a server process's socket for this palace, or the names' common prefix."""
    return f"{crc32(os.fsencode(platform.realpath(config.palace))):08x}-{process}"


@contextmanager
def working_in(folder: str) -> Iterator[None]:
    """Change the working folder for a moment, as a socket's path may have only about 100 bytes."""
    before = os.open(".", os.O_RDONLY)
    try:
        os.chdir(folder)
        yield
    finally:
        os.chdir(before)
        os.close(before)


def ask(
    config: Config, request: Record, meanwhile: Callable[[], object] = lambda: None
) -> Record | None:
    """Send a request to a running server and return its answer, or None if none answers in time.

    `meanwhile` is called while the server works.
    """
    names: list[str] = []
    with suppress(OSError):
        names = [n for n in os.listdir(socket_folder(config)) if n.startswith(socket_name(config))]
    for name in names:
        with closing(platform.local_socket()) as connection:
            connection.settimeout(_GREETING_PATIENCE)
            try:
                with working_in(socket_folder(config)):
                    connection.connect(name)
                connection.recv(len(GREETING))
                connection.settimeout(PATIENCE)
                connection.sendall(json.dumps(request).encode() + b"\n")
                meanwhile()
                answer = b"".join(iter(lambda: connection.recv(LONGEST_MESSAGE), b""))
            except OSError:
                continue
            if answer:
                return dict(json.loads(answer))
    return None
