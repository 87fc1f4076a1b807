import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.running import free_port, wait_until


class ChromaServer:
    """A real `chroma run` on loopback."""

    def __init__(self, folder):
        self.port = free_port()
        self.folder, self.url = folder, f"http://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        options = ["--path", self.folder, "--host", "127.0.0.1", "--port", str(self.port)]
        command = [Path(sys.executable).with_name("chroma"), "run", *options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(self.is_listening)

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def chroma_server(home):
    server = ChromaServer(home / "chroma-server")
    yield server
    server.stop()
