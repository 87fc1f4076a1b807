"""Makes a session's digest from its structure: the request, the last reply, files and commits."""

from collections.abc import Iterator

from mempalace.conversation.messages import Role
from mempalace.digests import digest_queries
from mempalace.digests.digest_queries import Turn
from mempalace.digests.results import Digest, DigestLine, Section
from mempalace.store import sessions
from mempalace.store.connection import Ledger
from mempalace.store.texts import drawer_id_of, has_written, own_text, piece_at, pieces_of
from mempalace.text import prose
from mempalace.work.conclusions import conclusion_of
from mempalace.work.project_paths import ProjectPaths
from mempalace.work.work_state import find_work_state

_GOAL, _RESULT = 300, 400  # characters
_FILES, _COMMITS = 8, 5
_LOOKED_AT = 12  # prompts


def structural(ledger: Ledger, session: int, paths: ProjectPaths | None = None) -> Digest:
    """Make a session's digest without a model. The caller holds a snapshot."""
    turns = digest_queries.turns(ledger, session)
    results = _results(ledger, session, turns)
    lines = [*_goal(ledger, turns), *results, *_work(ledger, session, paths)]
    gist = results[0].text if results else ""
    return Digest(sessions.read(ledger, session).session_id, lines, None, gist)


def by_model(ledger: Ledger, session: int, model: str, title: str, conclusion: str) -> Digest:
    """Make a session's digest from a model's title and conclusion, with the files and commits."""
    turns = digest_queries.turns(ledger, session)
    written = ((Section.GOAL, title, turns[0]), (Section.RESULT, conclusion, turns[-1]))
    lines = [
        DigestLine(section, text, drawer_id_of(ledger, turn.message))
        for section, text, turn in written
        if text
    ]
    name = sessions.read(ledger, session).session_id
    return Digest(name, [*lines, *_work(ledger, session)], model, conclusion)


def _goal(ledger: Ledger, turns: list[Turn]) -> list[DigestLine]:
    """Quote the first prompt that asks for something."""
    for turn in [each for each in turns if each.role != Role.ASSISTANT][:_LOOKED_AT]:
        text = own_text(ledger, turn.message)
        if prose.request_in(text, _GOAL):
            return _quote(ledger, Section.GOAL, turn.message, prose.before_any_paste(text), _GOAL)
    return []


def _results(ledger: Ledger, session: int, turns: list[Turn]) -> list[DigestLine]:
    """Quote the start of the reply that concluded the work, and of the last if that is another."""
    scope = digest_queries.scope_of(ledger, session)
    concluding = conclusion_of(ledger, session, scope, _RESULT).exchange.reply
    last = next((each.message for each in reversed(turns) if each.role == Role.ASSISTANT), 0)
    lines: list[DigestLine] = []
    for reply in dict.fromkeys(filter(None, (concluding, last))):
        ranges = list(prose.sentences(own_text(ledger, reply)))
        lines += _quote(ledger, Section.RESULT, reply, ranges, _RESULT // 2 if lines else _RESULT)
    return lines


def _quote(
    ledger: Ledger, section: Section, message: int, ranges: list[prose.Range], room: int
) -> list[DigestLine]:
    """Make lines of a message's leading sentences that fit in `room`, each with its drawer.

    Only the first sentence is ever cut: where it is too long, or its drawer ends.
    """
    pieces = pieces_of(ledger, message)
    text = "".join(piece.text for piece in pieces)
    lines: list[DigestLine] = []
    for start, stop in ranges:
        piece = piece_at(pieces, start)
        piece_end = sum(len(each.text) for each in pieces if each.drawer <= piece.drawer)
        end = min(stop, piece_end, start + room)
        if end == stop or not lines:
            lines.append(DigestLine(section, text[start:end], piece.drawer_id, end < stop))
        if end < stop:
            break
        room -= stop - start
    if lines[1:] and lines[-1].text.rstrip("*").endswith((":", "：")):
        lines.pop()  # what it leads to did not fit
    return lines


def _work(ledger: Ledger, session: int, paths: ProjectPaths | None = None) -> Iterator[DigestLine]:
    """Yield a line for each of a session's most edited files, and for each of its last commits."""
    work = find_work_state(ledger, session, digest_queries.scope_of(ledger, session), paths)
    for file in work.files[:_FILES]:
        yield DigestLine(Section.FILE, file.path, file.drawer)
    for commit in work.commits[-_COMMITS:]:
        # A commit that was picked or merged has a subject that anyone may have written.
        if commit.subject and has_written(ledger, commit.call, commit.subject):
            yield DigestLine(Section.COMMIT, commit.subject, commit.drawer)
