import asyncio
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

from mempalace.web.app import create_app
from tests.support.running import run


def ask(viewer, target, method="GET", **headers):
    parts = urlsplit(viewer)
    connection = HTTPConnection(parts.netloc, timeout=60)
    connection.request(method, target.replace("TOKEN", parts.query), headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode(), response.headers


def test_only_this_machines_browser_with_the_token_gets_in(palace, session, viewer):
    palace.mine(session.exchange("The walrus?").path, embed=False)
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", viewer)
    status, body, headers = ask(viewer, "/?TOKEN")
    assert status == 200 and "walrus" in body
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert "unsafe" not in headers["Content-Security-Policy"]

    forget = f"/forget?id={session.session}"
    refused = [
        *(ask(viewer, target) for target in ("/", "/?token=", "/?token=%C3%A9", "/?launch=")),
        ask(viewer, "/?TOKEN", Host="rebound.example"),
        ask(viewer, "/?TOKEN", Host="127.0.0.1.example"),
        ask(viewer, forget, "POST"),
        ask(viewer, f"{forget}&TOKEN", "POST", Origin="http://127.0.0.1:1"),
        ask(viewer, f"{forget}&TOKEN", "POST", Origin="null"),
    ]
    assert {(status, "walrus" in body) for status, body, _ in refused} == {(403, False)}
    assert ask(viewer, f"{forget}&TOKEN")[0] == 200 and palace.sessions()


def test_bad_addresses_get_a_sentence_and_create_nothing(viewer, home):
    answers = {
        "/nowhere?": (404, "There is no such page"),
        "/session?id=zz&": (404, "No session has an id"),
        "/project?offset=-1&": (400, "no number as its offset"),
        "/search?q=a&since=never&": (200, "never"),
        f"/search?q={'a' * 60_000}&": (414, "too long"),
        "/health?checks=1&": (200, "mempalace install"),
    }
    for target, (status, words) in answers.items():
        found = ask(viewer, f"{target}TOKEN")
        assert found[0] == status and words in found[1], target[:40]
    assert not (home / ".mempalace").exists()


def test_show_writes_a_page_for_a_fact_and_for_a_file(palace, home):
    (home / "shop").mkdir()
    (home / "shop/cart.py").write_text("walrus = 1\n")
    palace.mine(home / "shop", mode="projects", embed=False)
    palace.facts.add("shop", "feeds", "heron")
    for word in ("walrus", "heron"):
        assert word in run("show", palace.search(word)[0].id, "--html").stdout


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on port {port}" in run("serve", "--port", port, status=1).stderr


def test_the_launch_code_is_exchanged_for_the_token_once(palace):
    app = create_app(palace, "the-token", launch_code="the-code")
    request = {"type": "http", "method": "GET", "path": "/", "query_string": b"launch=the-code"}
    sent = []

    async def send(message):
        sent.append(message)

    with ThreadPoolExecutor() as pool:  # Playwright may have an event loop running in this thread
        for _ in range(2):
            answering = app({**request, "headers": [(b"host", b"localhost")]}, None, send)
            pool.submit(asyncio.run, answering).result()
    first, second = (message for message in sent if "status" in message)
    assert (first["status"], second["status"]) == (303, 403)
    assert (b"location", b"/?token=the-token") in first["headers"]
