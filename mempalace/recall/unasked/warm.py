"""Lets a hook use the model that a running MCP server has loaded, over a socket in our folder.

The client's own `mcp_tool` hooks would show an error at each prompt while there is no server, and
hold the prompt while one starts.
"""

from __future__ import annotations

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
GREETING = b"\n"  # the system accepts a call for a suspended server too, but that says nothing

_GREETING_PATIENCE = 0.05


def folder_of(config: Config) -> str:
    return platform.join(config.home, "servers")


def name_of(config: Config, process: int | str = "") -> str:
    return f"{crc32(os.fsencode(platform.realpath(config.palace))):08x}-{process}"


@contextmanager
def within(folder: str) -> Iterator[None]:
    """A socket's path may have only about 100 bytes, so it is named from its folder."""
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
    """None if no server is ready, or it went away or is slow. `meanwhile` runs while one works."""
    names: list[str] = []
    with suppress(OSError):
        names = [n for n in os.listdir(folder_of(config)) if n.startswith(name_of(config))]
    for name in names:
        with closing(platform.local_socket()) as line:
            line.settimeout(_GREETING_PATIENCE)
            try:
                with within(folder_of(config)):
                    line.connect(name)
                line.recv(len(GREETING))
                line.settimeout(PATIENCE)
                line.sendall(json.dumps(request).encode() + b"\n")
                meanwhile()
                answer = b"".join(iter(lambda: line.recv(LONGEST_MESSAGE), b""))
            except OSError:
                continue
            if answer:
                return dict(json.loads(answer))
    return None
