"""Runs `forget` and `clean`. One transaction deletes the text, and a purge clears its traces."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from mempalace.agents import own_output
from mempalace.agents.archive_reader import spill_keys
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.facts import tunnels
from mempalace.forget import archive_index, copies, erasing, mentions
from mempalace.forget.purging import purge
from mempalace.forget.results import Deletion, Glimpse
from mempalace.projects import wing_changes
from mempalace.screen import imported_phrases
from mempalace.store import editing, lookup, selection, tombstones
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.scope import EVERYTHING
from mempalace.store.selection import Filters
from mempalace.store.texts import first_drawer_id, message_text

_GLIMPSE_LENGTH = 120  # characters


class Consent(NamedTuple):
    """What the user agreed to: a dry run or a deletion, and the `preview` that they saw, if any."""

    dry_run: bool
    preview: str | None


def forget(
    ledger: Ledger, config: Config, any_id: str, *tables: str, exchange: bool, consent: Consent
) -> Deletion:
    """Delete a session, an exchange, or the messages that a drawer holds, each of them whole."""
    archive_index.catch_up(ledger)
    with ledger.snapshot() if consent.dry_run else ledger.writing(frees_space=True):
        table, row = lookup.identify(ledger, any_id, *tables)
        if table == "sessions":
            deletion = _delete(ledger, erasing.messages_of(ledger, row), {row}, True, consent)
        else:
            drawers = erasing.exchange_drawers(ledger, row) if exchange else {row}
            messages = erasing.messages_in(ledger, drawers)
            named = erasing.sessions_owning(ledger, [row])
            listed = list(_glimpses(ledger, messages))
            deletion = replace(_delete(ledger, messages, named, False, consent), listed=listed)
    warnings = [] if consent.dry_run else purge(ledger, config, is_awaited=True)
    return replace(deletion, warnings=warnings)


def clean(ledger: Ledger, config: Config, filters: Filters, consent: Consent) -> Deletion:
    """Delete the messages of every drawer that matches the filters, and sessions left empty."""
    archive_index.catch_up(ledger)
    with ledger.snapshot() if consent.dry_run else ledger.writing(frees_space=True):
        drawers = selection.all_ids(ledger, selection.where(ledger, filters, EVERYTHING))
        messages = erasing.messages_in(ledger, drawers)
        named = erasing.sessions_owning(ledger, drawers)
        deletion = _delete(ledger, messages, named, True, consent)
        if filters == Filters(filters.wing):
            wing = lookup.wing(ledger, filters.wing or "")
            deletion = replace(deletion, tunnels=tunnels.count_of_wing(ledger, wing))
            if not consent.dry_run:
                tunnels.drop_of_wing(ledger, wing)
                wing_changes.drop_if_empty(ledger, wing)
                mentions.request_purge(ledger, ())
    warnings = [] if consent.dry_run else purge(ledger, config, is_awaited=True)
    return replace(deletion, warnings=warnings)


def _glimpses(ledger: Ledger, messages: set[int]) -> Iterator[Glimpse]:
    """Yield the role, first words and drawer of each message, for a deletion's preview."""
    query = f"""SELECT m.id, role, {first_drawer_id("m.id")}
                FROM messages m WHERE id {IN_LIST} ORDER BY timestamp, id"""
    for message, role, drawer in ledger.execute(query, (id_list(messages),)):
        words = message_text(ledger, message)[: 4 * _GLIMPSE_LENGTH].split()
        yield Glimpse(role, " ".join(words)[:_GLIMPSE_LENGTH], drawer)


def _delete(
    ledger: Ledger, chosen: set[int], named: set[int], ends_sessions: bool, consent: Consent
) -> Deletion:
    """Delete the chosen messages and their copies, unless it is a dry run, and report what goes.

    `named` are the sessions that the user meant; others that share the text are forks. With
    `ends_sessions`, a named session that loses every message is never saved again.
    """
    messages = chosen | erasing.dependent_messages(ledger, chosen)
    sessions = erasing.sessions_of(ledger, messages)
    emptied = erasing.emptied_by(ledger, sessions, messages)
    whole = emptied & named if ends_sessions else set()
    repeating = copies.copies_of(ledger, messages)
    deletion = Deletion(
        messages=len(messages),
        drawers=len(editing.drawers_of(ledger, messages)),
        sessions=[sessions[session] for session in whole],
        forks=[name for session, name in sessions.items() if session not in named],
        incomplete=[name for session, name in sessions.items() if session not in emptied],
        emptied=[sessions[session] for session in emptied - whole],
        imported=[sessions[each] for each in erasing.imported_sessions(ledger, named - whole)],
        files=erasing.project_files(ledger, messages),
        copies=list(erasing.sessions_of(ledger, repeating).values()),
        preview=erasing.fingerprint(ledger, messages),
    )
    if consent.preview not in (None, deletion.preview):
        raise PalaceError(
            "What this would delete has changed since its preview, so nothing was deleted; "
            "look at it again."
        )
    if messages and not consent.dry_run:
        quoting = list(_calls_that_quote(ledger, messages))
        tombstones.add(ledger, tombstones.QUOTE, quoting)
        tombstones.add(ledger, tombstones.SESSION, deletion.sessions)
        if not ends_sessions or named - whole:
            imported_phrases.remember(ledger, chosen)
        mentions.request_purge(ledger, quoting)
        erasing.erase(ledger, messages, repeating)
    return deletion


def _calls_that_quote(ledger: Ledger, messages: set[int]) -> Iterator[str]:
    """Yield the keys of the calls to mempalace whose output has words of these messages.

    A pipe may have cut the ids off that output, and then only its words tell what it quotes.
    """
    if not (places := mentions.chunks_with(ledger, mentions.OUTPUT_WITHOUT_IDS)):
        return
    texts = (message_text(ledger, each) for each in messages)
    lost = {phrase for text in texts for phrase in copies.phrases_to_seek(text)}
    for place in places:
        for line, record in archive_index.own_output_at(ledger, *place):
            is_clipped = any(spill_keys(record))  # the rest is in a file, and may be anything
            if is_clipped or not lost.isdisjoint(copies.phrases_in(own_output.all_text(record))):
                yield from own_output.output_keys(line, record)
