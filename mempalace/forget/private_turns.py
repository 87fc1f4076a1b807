"""Takes out what was saved within a `<private>` span before its closing tag was written."""

from mempalace.agents import records
from mempalace.agents.archive_reader import messages_of
from mempalace.conversation.messages import Message
from mempalace.core.json_lines import Record
from mempalace.forget import erasing, mentions
from mempalace.masking.masker import mask_for
from mempalace.masking.private_spans import FROM_BEFORE
from mempalace.screen.private_talk import TaggedPrompt
from mempalace.store import archive, editing, features, refiling, sources, titles, tombstones
from mempalace.store.connection import Ledger
from mempalace.store.texts import message_text, messages_at, pieces_of


def erase_between(
    ledger: Ledger, session_name: str, opener: TaggedPrompt, closer: TaggedPrompt
) -> None:
    """Erase a session's messages between the prompts that open and close a private span.

    It runs in the caller's transaction. A subagent's messages, and a prompt that is not stored, are
    placed by their times.
    """
    session = ledger.number("SELECT id FROM sessions WHERE name = ?", session_name)
    rows = ledger.execute(
        """SELECT m.id, m.uuid, m.timestamp, t.agent FROM threads t
           JOIN entries e ON e.thread = t.id JOIN messages m ON m.id = e.message
           WHERE t.session = ? ORDER BY e.id""",
        (session,),
    ).fetchall()
    places = {uuid: place for place, (_, uuid, _, agent) in enumerate(rows) if not agent}
    start, stop = places.get(opener.uuid), places.get(closer.uuid)
    messages = set()
    for place, (message, uuid, time, agent) in enumerate(rows):
        if agent:
            is_after = time >= opener.time
            is_before = time < closer.time
        else:
            is_after = time > opener.time if start is None else place > start
            is_before = time < closer.time if stop is None else place < stop
        if is_after and is_before and uuid != closer.uuid:
            messages.add(message)
    if not messages and tombstones.has(ledger, tombstones.PARTLY_FORGOTTEN, session_name):
        return
    # Even with nothing between them, the client's copies of the second prompt must go.
    tombstones.add(ledger, tombstones.PARTLY_FORGOTTEN, [session_name])
    mentions.request_purge(ledger, [session_name])
    titles.clear_unless_chosen(ledger, session)  # the agent's title may sum up the private talk
    erasing.erase(ledger, messages | erasing.dependent_messages(ledger, messages))
    for feature in features.all_features():
        feature.after_deletion(ledger, [session])


def _replace_text(ledger: Ledger, message: Message, may_be_older: bool) -> dict[int, str]:
    """Overwrite a stored message with its more masked version, and return the sessions changed.

    The text goes into its first drawer. The others hold a mask until the archive is read again.
    """
    if not (found := messages_at(ledger, message.uuid, message.part)):
        return {}
    stored = found[0]
    text = message_text(ledger, stored)
    if text == message.text or (may_be_older and text.startswith(message.text)):
        return {}
    first, *others = (piece.drawer for piece in pieces_of(ledger, stored))
    pieces = {first: message.text} | dict.fromkeys(others, mask_for("private"))
    editing.rewrite_message(ledger, stored, pieces, {})
    sessions = erasing.sessions_of(ledger, [stored])
    for name in sessions.values():
        refiling.request(ledger, name)
    mentions.request_purge(ledger, ())
    return sessions


def mask_saved(ledger: Ledger, lines: list[tuple[bytes, Record]]) -> None:
    """Overwrite saved messages and archive lines with versions whose private text is masked.

    It runs in the caller's transaction.
    """
    changed: dict[str, bytes] = {}
    sessions: set[int] = set()
    for line, record in lines:
        for message in messages_of(record, 0, []):
            if found := _replace_text(ledger, message, FROM_BEFORE not in record):
                changed[message.uuid] = line
                sessions.update(found)
    versions = (each for session in sessions for each in sources.of_session(ledger, session))
    for source in {source for source, _, _ in versions}:
        for row, offset, stop in archive.rows_at(ledger, source):
            data = archive.read(ledger, row)
            masked = b"".join(
                changed.get(records.uuid_of(value), line) if isinstance(value, dict) else line
                for line, value in records.split_all_records(data)
            )
            if masked != data:
                archive.replace(ledger, row, archive.Chunk(offset, stop, masked))
