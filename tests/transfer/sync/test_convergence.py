"""Three palaces write, forget and sync at once, while syncs are killed and the server crashes."""

import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from threading import Barrier

import psycopg
import pytest

from mempalace.core.errors import NotFoundError, ServerError
from tests.support.inspecting import assert_sound, drawers_by_id, query, shared_state
from tests.support.running import MEMPALACE, wait_until

STEPS = 24


class Person:
    def __init__(self, palace, seed):
        self.palace, self.dice = palace, random.Random(seed)
        self.said, self.forgotten = set(), set()
        self.sessions = [palace.talk("Hello")]

    def word(self):
        word = f"{self.palace.config.machine}{len(self.said)}x"
        self.said.add(word)
        return word

    def drawer(self):
        return self.dice.choice(query(self.palace, "SELECT name FROM drawers") or [("none",)])[0]

    def talk(self):
        if self.dice.random() < 0.4:
            self.sessions.append(self.palace.talk(self.word()))
        self.sessions[-1].exchange(self.word(), "Long. " * self.dice.choice((1, 300))).bash(
            "ls", "a"
        )
        self.palace.save()

    def note(self):
        self.palace.notes.add(self.word(), wing="shop", room="notes")
        self.palace.facts.add("shop", "has", self.dice.choice("ab"))

    def edit(self):
        self.palace.notes.update(self.drawer(), room=self.dice.choice(("left", "right")))
        self.palace.facts.invalidate("shop", "has", self.dice.choice("ab"))

    def forget(self):
        before, drawer = self.words(), self.palace.drawer(self.drawer()).drawer
        if drawer.session_id and self.dice.random() < 0.3:
            self.forgotten.add(drawer.session_id)
            self.palace.forget(drawer.session_id)
        else:
            self.palace.forget(drawer.id)
        self.forgotten |= before - self.words()

    def sync(self):
        self.palace.share()

    def words(self):
        return {
            text.split()[0]
            for text in drawers_by_id(self.palace).values()
            if text.split() and text.split()[0].endswith("x")
        }

    def live(self, midway):
        for step in range(STEPS):
            if step == STEPS // 2:
                midway.wait()
            with suppress(NotFoundError, ServerError):
                self.dice.choice([self.talk, self.note, self.edit, self.forget, *[self.sync] * 2])()


def interrupt_a_push(palace, database, interrupt):
    """A lock holds the push between its records and its drawers."""
    palace.notes.add("Interrupted " + os.urandom(4).hex(), wing="shop", room="notes")
    command = [*MEMPALACE, "sync", "--no-embed", "--palace", palace.path]
    waits = """SELECT 1 FROM pg_stat_activity
               WHERE application_name = 'victim' AND wait_event = 'relation'"""
    url = f"{database.url()}?application_name=victim"
    with suppress(psycopg.OperationalError), psycopg.connect(database.url()) as holder:
        holder.execute("LOCK mempalace.drawers IN SHARE MODE")
        process = subprocess.Popen(command, env={**os.environ, "MEMPALACE_SYNC_URL": url})
        wait_until(lambda: process.poll() is not None or database.sql(waits))
        interrupt(process)
    assert process.wait() != 0


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", 3))))
def test_three_palaces_end_equal(machine, database, postgres, seed):
    people = [Person(machine(name), f"{name}{seed}") for name in ("desk", "laptop", "box")]
    for person in people:
        person.palace.share("shop")

    def crash(process):
        midway.wait()
        postgres.stop()
        postgres.start()

    midway = Barrier(4, timeout=120)
    with ThreadPoolExecutor(3) as pool:
        lives = [pool.submit(person.live, midway) for person in people]
        wait_until(lambda: midway.n_waiting == 3 or any(life.done() for life in lives))
        interrupt_a_push(people[0].palace, database, subprocess.Popen.kill)
        interrupt_a_push(people[1].palace, database, crash)
        for life in lives:
            life.result()
    for person in people * 3:
        person.sync()

    fresh = machine("fresh")
    fresh.share("shop")
    first, *others = (shared_state(each) for each in (*(p.palace for p in people), fresh))
    for other in others:
        for ours, theirs in zip(chain(*first), chain(*other), strict=True):
            assert ours == theirs
    assert sorted(database.sql("SELECT name FROM mempalace.drawers")) == [(d.id,) for d in first[1]]
    left, forgotten = people[0].words(), set().union(*(person.forgotten for person in people))
    assert not left & forgotten
    ended = [
        each.path.read_text() for p in people for each in p.sessions if each.session in forgotten
    ]
    lost = set().union(*(person.said for person in people)) - left - forgotten
    assert all(any(word in text for text in ended) for word in lost)
    assert_sound(people[0].palace)
