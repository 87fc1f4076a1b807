"""Makes a title for a session that its agent has not named, from its stored messages."""

from __future__ import annotations

from collections.abc import Iterator

from mempalace.conversation.messages import Client, Title, TitleRank
from mempalace.store import titles
from mempalace.store.connection import Ledger
from mempalace.store.scope import OWN
from mempalace.store.texts import has_written, message_text, own_text
from mempalace.text import prose

_LOOKED_AT = 12  # messages of each kind
_PROMPTS = "m.role IN ('user', 'command', 'plan', 'imported', 'subagent_prompt')"
# The wake-up shows our titles, so none is made of what a teammate added to a session of ours.
_FIRST = f"""SELECT {{}} FROM threads t JOIN entries e ON e.thread = t.id
             JOIN messages m ON m.id = e.message LEFT JOIN commits k ON k.call = m.id
             WHERE t.session = :session AND t.agent = :agent AND {{}}
             AND ({OWN.message()} OR NOT {OWN.title(":session")})
             ORDER BY e.id, k.number LIMIT {_LOOKED_AT}"""


def name_session(ledger: Ledger, session: int) -> None:
    """By its first prompt that says something. Until there is one, it gets a stand-in."""
    query = "SELECT name, iif(client = ?, client, '') FROM sessions WHERE id = ?"
    name, agent = ledger.execute(query, (Client.LEGACY, session)).fetchone()

    def first(column: str, condition: str) -> list[str]:
        rows = ledger.execute(
            _FIRST.format(column, condition), {"session": session, "agent": agent}
        )
        return [str(value) for (value,) in rows]

    def said(condition: str) -> Iterator[str]:
        for message in map(int, first("m.id", condition)):
            yield _old_prompt(message_text(ledger, message)) if agent else own_text(ledger, message)

    def stand_ins() -> Iterator[str]:
        commits = (first(column, "k.subject != ''") for column in ("m.id", "k.subject"))
        for call, subject in zip(*commits, strict=True):
            if has_written(ledger, int(call), subject):
                yield subject
        yield from map(_topic, said(_PROMPTS))
        yield from map(_statement, said("m.role = 'assistant'"))

    requests = (prose.request_in(prompt, titles.ROOM) for prompt in said(_PROMPTS))
    request = next(filter(None, requests), "")
    text = request or next(filter(None, stand_ins()), "")
    # What MemPalace 3.x had of a session gives way to its transcript, if that is mined.
    rank = TitleRank.FIRST_PROMPT if request and not agent else TitleRank.STAND_IN
    titles.set_title(ledger, Title(text, rank, name), force=True)


def _old_prompt(drawer: str) -> str:
    return drawer.removeprefix("> ").removeprefix("USER: ").partition("\n")[0]


def _topic(prompt: str) -> str:
    """A prompt of a word or two, such as "changelog"."""
    own = (prompt[start:stop] for start, stop in prose.own_words(prompt))
    named = (each for each in own if any(len(word) > 2 for word in prose.topic_words(each)))
    return "" if prompt.startswith("/") or prose.assents(prompt) else next(named, "")


def _statement(reply: str) -> str:
    found = (reply[start:stop].replace("**", "") for start, stop in prose.sentences(reply[:2000]))
    whole = (each for each in found if prose.is_whole(each) and not each.endswith("?"))
    return next((each for each in whole if len(prose.topic_words(each)) > 1), "")
