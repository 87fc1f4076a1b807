"""A save that loses the race to commit must not assume that the winner read as much as it did."""

import json
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from threading import Event, current_thread, main_thread

import pytest

from mempalace import Palace
from mempalace.agents import registry
from mempalace.agents.contract import HookPayload
from mempalace.hooks import events
from mempalace.store import archive
from tests.support.agent_histories import Gemini
from tests.support.every_agent import WRITERS
from tests.support.inspecting import archived, assert_sound, said

PATIENCE = 60  # seconds


class GeminiDocument(Gemini):
    """The format of older releases: one JSON document, written anew at every message."""

    def begin(self):
        self.path = self.root() / f"tmp/shop/chats/session-{self.session[:8]}.json"
        self.path.parent.mkdir(parents=True)
        self.document = {"sessionId": self.session, "projectHash": "0" * 64, "messages": []}

    def add(self, kind, text):
        messages = self.document["messages"]
        message = {"id": f"m{len(messages)}", "timestamp": self.stamp(), "type": kind}
        messages.append(message | {"content": text})
        self.path.write_text(json.dumps(self.document))

    def prompt(self, text, context=""):
        self.add("user", text)

    def reply(self, text):
        self.add("gemini", text)


@pytest.fixture
def overtake(monkeypatch):
    """Run `winner` and `loser` so that both read, with `change` in between, before either commits.

    The winner then ends before the loser goes on. With `midway`, it stops after its first commit.
    """

    def race(winner, change, loser, midway=False):
        make_chunk, stops, may_go_on, lost = archive.Chunk, Queue(), Queue(), Event()

        def chunk_after_waiting(*arguments):  # every save makes one between reading and committing
            if current_thread() is not main_thread():
                if not lost.is_set():
                    stops.put("has read")
                    may_go_on.get(timeout=PATIENCE)
            elif not overtaken:
                overtaken.append(True)
                may_go_on.put(None)
                while stops.get(timeout=PATIENCE) != "has ended" and not midway:
                    may_go_on.put(None)
            return make_chunk(*arguments)

        overtaken = []
        monkeypatch.setattr(archive, "Chunk", chunk_after_waiting)
        with ThreadPoolExecutor(1) as pool:
            winning = pool.submit(winner)
            winning.add_done_callback(lambda _: stops.put("has ended"))
            try:
                assert stops.get(timeout=PATIENCE) == "has read"
                change()
                result = loser()
            finally:
                lost.set()
                may_go_on.put(None)
            winning.result()
        assert overtaken
        return result

    return race


def mine():
    return Palace().mine(embed=False)


def stop(agent, path):
    events.stop(HookPayload(), registry.live_agent(agent).history(str(path)), Palace().config)


@pytest.mark.parametrize("writer", [*WRITERS, GeminiDocument], ids=lambda each: each.__name__)
@pytest.mark.parametrize("loser", ["stop", "mine"])
def test_a_save_that_is_overtaken_by_an_older_read_still_saves_the_reply(
    writer, loser, palace, overtake
):
    recording = writer().exchange("First?", "One.")
    mine()
    recording.prompt("Second?")
    savers = {"stop": lambda: stop(recording.agent, recording.path), "mine": mine}
    overtake(mine, lambda: recording.reply("Two."), savers[loser])
    assert said(palace, recording) == ["First?", "One.", "Second?", "Two."]
    assert mine().messages == 0
    assert_sound(palace)


def test_a_stop_does_not_leave_a_rewritten_file_to_a_mine_that_is_midway(palace, overtake):
    recording = GeminiDocument().exchange("First?", "One.")
    recording.prompt("Second?")

    def stop_and_look():
        stop(recording.agent, recording.path)
        return said(palace, recording)

    saved = overtake(mine, lambda: recording.reply("Two."), stop_and_look, midway=True)
    assert saved == said(palace, recording) == ["First?", "One.", "Second?", "Two."]


def test_a_mine_leaves_a_rewritten_file_to_one_that_is_midway(palace, overtake):
    recording = GeminiDocument().exchange("First?", "One.")
    report = overtake(mine, lambda: None, mine, midway=True)
    assert report.skipped == {"being saved by another mine": [str(recording.path)]}
    assert said(palace, recording) == ["First?", "One."]


def test_a_side_file_is_saved_whole_though_a_mine_saved_half_of_it(palace, session, overtake):
    session.exchanges(1)
    mine()
    output = session.side_folder / "tool-results/build.txt"
    output.parent.mkdir(parents=True)
    output.write_text("compiling\n")
    overtake(
        mine,
        lambda: output.write_text("compiling\ndone\n"),
        lambda: stop("claude-code", session.path),
    )
    assert archived(palace, output) == b"compiling\ndone\n"
