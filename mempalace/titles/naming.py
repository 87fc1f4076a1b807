"""Makes a title for a session that its agent has not named, from its stored messages."""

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
_FIRST = f"""SELECT m.id, k.subject FROM threads t JOIN entries e ON e.thread = t.id
             JOIN messages m ON m.id = e.message LEFT JOIN commits k ON k.call = m.id
             WHERE t.session = :session AND t.agent = :agent AND {{}}
             AND ({OWN.message()} OR NOT {OWN.title(":session")})
             ORDER BY e.id, k.number LIMIT {_LOOKED_AT}"""


class _Opening:
    """The first messages of a session, from which its title is made."""

    def __init__(self, ledger: Ledger, session: int, is_legacy: bool) -> None:
        self._ledger = ledger
        self._is_legacy = is_legacy
        self._thread = {"session": session, "agent": Client.LEGACY if is_legacy else ""}

    def requests(self) -> Iterator[str]:
        """Yield the request in each of the session's first prompts, or "" if there is none."""
        return (prose.request_in(prompt, titles.ROOM) for prompt in self._texts(_PROMPTS))

    def stand_ins(self) -> Iterator[str]:
        """Yield fallback titles: commit subjects, then prompts' topics, then replies' sentences."""
        for call, subject in self._rows("k.subject != ''"):
            if has_written(self._ledger, call, subject):
                yield subject
        yield from map(_topic, self._texts(_PROMPTS))
        yield from map(_first_statement, self._texts("m.role = 'assistant'"))

    def _texts(self, condition: str) -> Iterator[str]:
        """Yield the text, without pastes, of the first messages that meet an SQL condition."""
        for message, _ in self._rows(condition):
            if self._is_legacy:
                yield _legacy_prompt(message_text(self._ledger, message))
            else:
                yield own_text(self._ledger, message)

    def _rows(self, condition: str) -> list[tuple[int, str]]:
        """List the first messages that meet an SQL condition, each with any commit's subject."""
        return self._ledger.execute(_FIRST.format(condition), self._thread).fetchall()


def name_session(ledger: Ledger, session: int) -> None:
    """Title a session by its first request, or else by a commit subject, a topic or a reply."""
    query = "SELECT name, client FROM sessions WHERE id = ?"
    name, client = ledger.execute(query, (session,)).fetchone()
    is_legacy = client == Client.LEGACY
    opening = _Opening(ledger, session, is_legacy)
    request = next(filter(None, opening.requests()), "")
    text = request or next(filter(None, opening.stand_ins()), "")
    # What MemPalace 3.x had of a session gives way to its transcript, if that is mined.
    rank = TitleRank.FIRST_PROMPT if request and not is_legacy else TitleRank.STAND_IN
    titles.set_title(ledger, Title(text, rank, name), force=True)


def _legacy_prompt(drawer: str) -> str:
    """Return the prompt's first line from a drawer that MemPalace 3.x wrote."""
    return drawer.removeprefix("> ").removeprefix("USER: ").partition("\n")[0]


def _topic(prompt: str) -> str:
    """Return the topic that a prompt names, such as "changelog", or an empty string."""
    own = (prompt[start:stop] for start, stop in prose.typed_sentences(prompt))
    named = (each for each in own if any(len(word) > 2 for word in prose.topic_words(each)))
    return "" if prompt.startswith("/") or prose.opens_with_assent(prompt) else next(named, "")


def _first_statement(reply: str) -> str:
    """Return a reply's first whole sentence that says something and is no question."""
    found = (reply[start:stop].replace("**", "") for start, stop in prose.sentences(reply[:2000]))
    whole = (each for each in found if prose.is_whole(each) and not each.endswith("?"))
    return next((each for each in whole if len(prose.topic_words(each)) > 1), "")
