"""However calls, results and prompts interleave, a reader meets each message once."""

import random
from collections import Counter

import pytest

from mempalace.store import former_drawers
from mempalace.store.opening import open_for_writing


def write_at_random(session, seed):
    chance, open_calls = random.Random(seed), []
    session.prompt("Begin")
    for number in range(400):
        text = f"text {number} " * chance.choice([1, 1, 150])
        kind = chance.choice(["prompt", "reply", "call", "call", "result", "result", "odd"])
        if kind in ("prompt", "reply"):
            getattr(session, kind)(text)
        elif kind == "call":
            open_calls.append(session.call("Bash", {"command": text}))
        elif kind == "result" and open_calls:
            call = open_calls.pop(chance.randrange(len(open_calls)))
            session.result(call, text)
            open_calls += [call] * (chance.random() < 0.2)  # it is answered twice
        elif number % 3:
            session.result(f"toolu_{number}", text)
            if number % 2:
                session.reply({"type": "tool_use", "id": f"toolu_{number}", "name": f"T{number}"})
        else:
            session.subagent(f"a{number}").exchange(f"task {number}", text)


@pytest.mark.parametrize("seed", range(2))
def test_the_pages_have_each_message_once_and_lead_to_each_drawer(palace, session, seed):
    write_at_random(session, seed)
    palace.mine(embed=False)
    messages = palace.session(session.session).messages
    with palace.browse.reading(session.session) as reader:
        whole = [entry for each in reader.whole().exchanges for entry in each.entries()]
        assert Counter(e.text for e in whole) == Counter(m.text for m in messages)

        page = reader.page()
        exchanges = page.exchanges
        while page.later:
            page = reader.page(start=page.later)
            exchanges += page.exchanges
        own = {m.text for m in messages if not m.agent}
        paged = [entry for each in exchanges for entry in each.entries()]
        assert paged == [entry for entry in whole if entry.text in own]

        for step in (step for each in exchanges for step in each.steps if not step.thread):
            assert reader.step("", step.entry.id) == step
        for drawer in sorted({name for entry in whole for name in entry.drawers})[::4]:
            assert any(each.holds(drawer) for each in reader.page(at=drawer).exchanges)


def test_the_page_at_the_end_has_the_last_exchanges(palace, session):
    palace.mine(session.exchanges(30).path, embed=False)
    with palace.browse.reading(session.session) as reader:
        page = reader.page(at="end")
    assert page.exchanges[-1].first.text == "Question 29 on topic?"
    assert page.earlier and not page.later


def test_a_former_id_opens_the_page_at_the_drawer_that_has_its_text(palace, session):
    palace.mine(session.exchanges(30).path, embed=False)
    last = palace.session(session.session).messages[-1]
    with open_for_writing(palace.config) as ledger, ledger.writing():
        former_drawers.add(ledger, "0123456789abcdef", last.uuid, part=0, position=0)
    with palace.browse.reading(session.session) as reader:
        page = reader.page(at="0123456789abcdef")
    assert page.at == last.drawer_id
    assert page.exchanges[-1].holds(last.drawer_id)
