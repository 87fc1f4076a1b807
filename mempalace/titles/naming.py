"""Makes a title for a session that its agent has not named, from the best evidence of its work."""

from collections.abc import Iterator

from mempalace.conversation.messages import Client, Title, TitleRank
from mempalace.store import titles
from mempalace.store.connection import Ledger
from mempalace.store.scope import OWN
from mempalace.store.texts import has_written, message_text, own_text
from mempalace.text import prose
from mempalace.work.command_queries import stored_call
from mempalace.work.conclusions import conclusion_of
from mempalace.work.forge_items import title_given

_LOOKED_AT = 12  # messages of each kind
_FEW_WORDS = 5
_PROMPTS = "m.role IN ('user', 'command', 'plan', 'imported', 'subagent_prompt')"
# The wake-up shows our titles, so none is made of what a teammate added to a session of ours.
_FIRST = f"""SELECT m.id, k.subject FROM threads t JOIN entries e ON e.thread = t.id
             JOIN messages m ON m.id = e.message LEFT JOIN commits k ON k.call = m.id
             WHERE t.session = :session AND t.agent = :agent AND {{}}
             AND ({OWN.message()} OR NOT {OWN.title(":session")})
             ORDER BY e.id, k.number LIMIT {_LOOKED_AT}"""


class _Evidence:
    """The sources of a session's title."""

    def __init__(self, ledger: Ledger, session: int, is_legacy: bool) -> None:
        self._ledger = ledger
        self._session = session
        self._is_legacy = is_legacy
        self._thread = {"session": session, "agent": Client.LEGACY if is_legacy else ""}

    def titles(self) -> Iterator[str]:
        """Yield candidates, the best first: a model's, pull requests, a plan, commits, requests.

        Some may be empty.
        """
        learned = "SELECT title FROM learned WHERE session = ?"
        yield from (title for (title,) in self._ledger.execute(learned, (self._session,)))
        for message, _ in self._rows("m.id IN (SELECT message FROM pull_requests)"):
            if call := stored_call(self._ledger, message):
                yield title_given(call.arguments)
        yield from (prose.request_in(plan, titles.ROOM) for plan in self._texts("m.role = 'plan'"))
        commits = self._rows("k.subject != ''")
        subjects = [text for call, text in commits if has_written(self._ledger, call, text)]
        # A commit after further requests, such as a version's bump, may be for only one of those.
        before = list(filter(None, self._requests(f"m.id < {commits[0][0]}" if commits else "0")))
        if len(before) > 1 and self._names_the_work(before[0]):
            yield before[0]
        yield from subjects
        yield from filter(self._names_the_work, self._requests("1"))

    def stand_ins(self) -> Iterator[str]:
        """Yield candidates that are not as good: the conclusion, and any topic of a prompt."""
        conclusion = conclusion_of(self._ledger, self._session, OWN, titles.LONGEST).text
        found = (conclusion[a:b].replace("**", "") for a, b in prose.sentences(conclusion))
        for each in filter(prose.is_whole, found):
            if not each.endswith("?") and len(prose.topic_words(each)) > 1:
                yield each
        for prompt in self._texts(_PROMPTS):
            if not (prompt.startswith("/") or prose.opens_with_assent(prompt)):
                yield from filter(
                    _has_topic, (prompt[a:b] for a, b in prose.typed_sentences(prompt))
                )

    def _requests(self, condition: str) -> Iterator[str]:
        """Yield the request in each of the first prompts that meet an SQL condition, or ""."""
        prompts = self._texts(f"{_PROMPTS} AND {condition}")
        return (prose.request_in(prompt, titles.ROOM) for prompt in prompts)

    def _names_the_work(self, request: str) -> bool:
        """True if a request has a subject, as "Work on it now" has not in any language.

        Where the agent went to work on a few words, it must have used one of them.
        """
        if len(request.split()) > _FEW_WORDS or request.endswith("?") or not request.isascii():
            return True
        has_worked = self._rows("m.role = 'tool_call'") and self._rows("m.role = 'assistant'")
        return _has_topic(request) and (not has_worked or self._is_taken_up(request))

    def _is_taken_up(self, request: str) -> bool:
        """True if the agent's first replies or calls have a request's word."""
        rows = self._rows("m.role = 'assistant'") + self._rows("m.role = 'tool_call'")
        said = " ".join(message_text(self._ledger, message) for message, _ in rows).lower()
        words = [word[:5] for word in prose.topic_words(request) if len(word) > 3]
        return any(word in said for word in words)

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
    """Give a session the best title that its messages allow."""
    query = "SELECT name, client FROM sessions WHERE id = ?"
    name, client = ledger.execute(query, (session,)).fetchone()
    is_legacy = client == Client.LEGACY
    evidence = _Evidence(ledger, session, is_legacy)
    best = next(filter(None, evidence.titles()), "")
    text = best or next(filter(None, evidence.stand_ins()), "")
    # What MemPalace 3.x had of a session gives way to its transcript, if that is mined.
    rank = TitleRank.DERIVED if best and not is_legacy else TitleRank.STAND_IN
    titles.set_title(ledger, Title(text, rank, name), force=True)


def _has_topic(sentence: str) -> bool:
    """True if at least a third of a sentence's words are about something."""
    topics = [word for word in prose.topic_words(sentence) if len(word) > 2]
    return 3 * len(topics) >= len(sentence.split()) > 0


def _legacy_prompt(drawer: str) -> str:
    """Return the prompt's first line from a drawer that MemPalace 3.x wrote."""
    return drawer.removeprefix("> ").removeprefix("USER: ").partition("\n")[0]
