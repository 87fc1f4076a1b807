"""The Python API. The command line and the MCP server call these same methods.

Importing every feature would slow a search down, so whatever `search` does not need is imported by
the method that uses it.
"""

from __future__ import annotations

import os
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from mempalace.core.config import Config, full_model_name, home_folder
from mempalace.core.errors import PalaceError
from mempalace.core.files import AnyPath
from mempalace.core.progress import Progress
from mempalace.facts import fact_queries
from mempalace.projects.wing_choice import find_wing_here
from mempalace.search import engine
from mempalace.search.meaning import MeaningIndex
from mempalace.store import drawer_reader, lookup, opening
from mempalace.store.opening import open_for_writing, open_snapshot
from mempalace.store.results import Hit, Hits, Passage
from mempalace.store.selection import Filters
from mempalace.text.dates import parse_bound

if TYPE_CHECKING:
    from mempalace.browse.api import Browser
    from mempalace.capture.results import MineReport
    from mempalace.digests.results import CompressReport, Digest
    from mempalace.facts.api import Facts
    from mempalace.facts.graph import Graph
    from mempalace.forget.results import Deletion, Masking
    from mempalace.health.api import Maintenance
    from mempalace.health.results import Status
    from mempalace.install.api import Setup
    from mempalace.learning.llm.server import ModelServer
    from mempalace.learning.results import LearnReport
    from mempalace.notes.api import Notes
    from mempalace.projects.api import Wings
    from mempalace.recall.api import Recall
    from mempalace.rules.api import Rules
    from mempalace.store.results import Conversation, Session
    from mempalace.transfer.api import Transfer
    from mempalace.transfer.sync.syncing import SyncReport
    from mempalace.work.results import Change, FixAttempt, LogEntry, WorkingCommand, WorkRecord


class Palace:
    """A store of saved conversations, by default the configured one.

    Making a Palace writes nothing and holds nothing open. It may be shared between threads, and
    each call sees all that was saved before it.
    """

    def __init__(self, path: AnyPath | None = None) -> None:
        self.config = Config(path)
        self.path = self.config.palace
        self._meaning = MeaningIndex(self.config)

    def search(
        self,
        query: str = "",
        limit: int = 10,
        *,
        wing: str | None = None,
        room: str | None = None,
        session: str | None = None,
        role: str | None = None,
        branch: str | None = None,
        file: str | None = None,
        since: str | date | None = None,
        before: str | date | None = None,
        source_file: str | None = None,
        agent: str | None = None,
        keyword: bool = False,
        superseded: bool = False,
        shared: bool = False,
        everywhere: bool = False,
    ) -> Hits:
        """Find the drawers that best match a query, by keyword and meaning.

        With filters alone, it lists the latest exchanges that pass them. Hits from the current
        folder's project come first, unless `everywhere` is set. A `shared` search asks the sync
        server, and not this palace.
        """
        start, stop = parse_bound(since), parse_bound(before)
        filters = Filters(wing, room, session, role, branch, file, start, stop, source_file, agent)
        with open_snapshot(self.path) as ledger:
            meaning = None if keyword else self._meaning
            if shared:
                from mempalace.transfer.sync.syncing import require_server

                require_server(self.config)  # before psycopg is imported, which may be missing
                from mempalace.transfer.sync import search

                return search.search(ledger, self.config, query, filters, limit, meaning)
            preferred_wing = 0
            if not (everywhere or wing or session):
                preferred_wing = find_wing_here(ledger, self.config, self.config.current_folder)
            request = engine.Request(query, filters, limit, meaning, superseded, preferred_wing)
            return engine.search(ledger, self.config, request)

    def duplicates(self, text: str, threshold: float = 0.9) -> list[tuple[Hit, float]]:
        """Find the drawers that already say this text, each with its similarity from 0 to 1."""
        from mempalace.search.duplicates import find_duplicates

        return find_duplicates(
            partial(self.search, everywhere=True), self._meaning, text, threshold
        )

    def wake_up(
        self, *, wing: str | None = None, room: str | None = None, budget: int | None = None
    ) -> str:
        """Return the text that a new session is told about a wing, by default this folder's."""
        return self.recall.briefing(wing, room, budget).text

    def sessions(
        self,
        *,
        wing: str | None = None,
        limit: int | None = None,
        since: str | date | None = None,
        before: str | date | None = None,
        agent: str | None = None,
    ) -> list[Session]:
        """List the saved sessions, the latest first."""
        from mempalace.store import sessions

        with open_snapshot(self.path) as ledger:
            wing_row = lookup.wing(ledger, wing) if wing else None
            start, stop = parse_bound(since), parse_bound(before)
            return sessions.latest(ledger, wing_row, limit, start, stop, agent)

    def log(
        self,
        *,
        wing: str | None = None,
        limit: int | None = None,
        since: str | date | None = None,
        before: str | date | None = None,
        agent: str | None = None,
    ) -> list[LogEntry]:
        """List what each session did and left open: the current branch's, then the latest."""
        from mempalace.work.log import log

        return log(self.config, wing, limit, parse_bound(since), parse_bound(before), agent)

    def handoff(self, session_id: str | None = None, *, budget: int = 8000) -> str:
        """Write a brief, of about `budget` characters, for another agent to carry a session on.

        By default that is the last session on the current branch, or else in the current project.
        """
        from mempalace.recall.handoff import handoff, session_to_hand_over

        if not 2000 <= budget <= 10_000:
            raise PalaceError(f"The budget is {budget}; give 2000 to 10000 characters.")
        with open_snapshot(self.path) as ledger:
            if session_id is None:
                return handoff(ledger, session_to_hand_over(ledger, self.config), budget)
            return handoff(ledger, lookup.session(ledger, session_id), budget)

    def why(
        self, target: str, *, wing: str | None = None, limit: int | None = None
    ) -> list[Change]:
        """Find the exchanges whose edits made a file, `file:line` or commit, the latest first."""
        from mempalace.work.why.changes import why

        return why(self.config, target, wing, limit)

    def how(self, words: str, *, wing: str | None = None) -> list[WorkingCommand]:
        """Find the shell commands that match the given words and succeeded in earlier sessions.

        It looks in `wing`, by default the current folder's, or else in all wings.
        """
        from mempalace.work.api import how

        return how(self.config, words, wing)

    def fix(self, error: str, *, wing: str | None = None) -> list[FixAttempt]:
        """List the fixes tried when this error occurred before, and their outcomes, best first."""
        from mempalace.work.api import fix

        return fix(self.config, error, wing)

    def session(self, session_id: str) -> Conversation:
        """Read every message of a session, in order. The start of its id is enough."""
        from mempalace.store import sessions

        with open_snapshot(self.path) as ledger:
            return sessions.conversation(ledger, lookup.session(ledger, session_id))

    def work(self, session_id: str) -> WorkRecord:
        """Read a session's tool calls and outcomes, edits, commits, pull requests and tasks."""
        from mempalace.work import work_record

        with open_snapshot(self.path) as ledger:
            return work_record.read(ledger, lookup.session(ledger, session_id))

    def drawer(self, drawer_id: str, *, context: int = 1) -> Passage:
        """Read a drawer with `context` neighbours on each side. The start of its id is enough."""
        with open_snapshot(self.path) as ledger:
            if fact := fact_queries.read_passage(ledger, drawer_id):
                return fact
            return drawer_reader.passage(ledger, lookup.drawer(ledger, drawer_id), context)

    def show(self, any_id: str, *, context: int = 1) -> Conversation | Passage:
        """Read the session or the drawer that has the given id, whichever of the two exists."""
        from mempalace.store import sessions

        with open_snapshot(self.path) as ledger:
            if fact := fact_queries.read_passage(ledger, any_id):
                return fact
            table, row = lookup.identify(ledger, any_id, "sessions", "drawers")
            if table == "sessions":
                return sessions.conversation(ledger, row)
            return drawer_reader.passage(ledger, row, context)

    def status(self) -> Status:
        """Report what the palace holds, how large it is, and whether saving is paused."""
        from mempalace.health.doctor import status

        with open_snapshot(self.path, catch_up=False) as ledger:
            return status(ledger, self.config)

    def mine(
        self,
        *paths: AnyPath,
        mode: str | None = None,
        wing: str | None = None,
        embed: bool = True,
        scheduled: bool = False,
        progress: Progress | None = None,
        all_agents: bool = True,
    ) -> MineReport:
        """Save what is new in files or folders, by default the coding agents' own transcripts.

        `mode` is "convos" or "projects"; without it, the content decides. With no paths, it then
        syncs the shared wings and, if `embed` is set, brings digests up to date. With `scheduled`,
        or without `all_agents`, it reads only the agents that `install` set up.
        """
        from mempalace.capture import mining
        from mempalace.transfer.sync import syncing

        if wing is not None and not wing.strip():
            raise PalaceError("The wing's name is empty; give one, or leave the option out.")
        report = mining.mine(
            self.config,
            [os.fspath(path) for path in paths],
            mode=mode,
            wing=wing,
            embed=embed,
            automatic=scheduled,
            all_agents=all_agents,
            progress=progress,
        )
        if not paths:
            report.sync_error = syncing.sync_after_mine(self.config, embed, progress or Progress())
        if not paths and embed:
            self.compress(progress=progress)
        return report

    def compress(
        self,
        *,
        wing: str | None = None,
        llm: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> CompressReport:
        """Make a digest of each session that is new or has grown.

        With `llm`, it first does `learn`, in which a language model writes them.
        """
        from mempalace.digests.compress import compress

        if not llm:
            return compress(self.config, progress or Progress(), wing, dry_run)
        from mempalace.learning.learn import compress_by_model

        return compress_by_model(self.config, progress or Progress(), wing, dry_run)

    def learn(
        self,
        *,
        wing: str | None = None,
        limit: int | None = None,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> LearnReport:
        """Have a language model find rules and facts in the new or grown sessions, at a cost.

        A dry run sends nothing, and reports the requests.
        """
        from mempalace.learning.learn import learn

        return learn(self.config, progress or Progress(), wing, limit, dry_run)

    def digest(self, session_id: str) -> Digest:
        """Return a session's digest: its goal, result, files and commits."""
        from mempalace.digests.compress import digest_of

        with open_snapshot(self.path) as ledger:
            return digest_of(ledger, lookup.session(ledger, session_id))

    def sync(
        self,
        *wings: str,
        archive: bool | None = None,
        again: bool = False,
        embed: bool = True,
        progress: Progress | None = None,
    ) -> SyncReport:
        """Push and pull every shared wing, through the sync server.

        `wings` are shared from now on. `archive` says whether their raw transcripts are shared too;
        with no `wings`, it applies to every shared wing.
        """
        from mempalace.transfer.sync import syncing

        request = syncing.SyncRequest(wings, archive, again)
        return syncing.sync(self.config, request, embed, progress or Progress())

    def unshare(self, *wings: str) -> None:
        """Stop syncing these wings. What was sent stays on the server until it is deleted here."""
        from mempalace.transfer.sync import syncing

        syncing.stop_sharing(self.config, wings)

    def reembed(self, model: str | None = None, *, progress: Progress | None = None) -> int:
        """Embed every drawer again, and count them. A given model becomes the configured one."""
        from mempalace.vectors.indexer import reembed

        if model:
            self.config.model = full_model_name(model)
        return reembed(self.config, progress or Progress(), remember_model=bool(model))

    def forget(
        self,
        any_id: str,
        *,
        drawer_only: bool = False,
        exchange: bool = False,
        dry_run: bool = False,
        preview: str | None = None,
    ) -> Deletion:
        """Delete a session, or the messages in a drawer, for good from all of the palace's files.

        With `exchange`, the drawer's prompt goes with all its replies, tool traffic and subagents.
        Given the `preview` from a dry run, it deletes no more than that run listed.
        """
        from mempalace.forget.forgetting import Consent, forget

        tables = ("drawers",) if drawer_only or exchange else ("sessions", "drawers")
        with open_snapshot(self.path) as ledger:
            lookup.identify(ledger, any_id, *tables)  # a wrong id must not create a palace
        with open_for_writing(self.config) as ledger:
            consent = Consent(dry_run, preview)
            return forget(ledger, self.config, any_id, *tables, exchange=exchange, consent=consent)

    def forget_matching(self, text: str, *, dry_run: bool = False) -> Masking:
        """Mask a secret wherever it is stored, and wherever it turns up later."""
        from mempalace.forget.remasking import remask

        return remask(self.config, text, dry_run)

    def remask(self, *, dry_run: bool = False) -> Masking:
        """Apply today's masking rules to all that is stored."""
        from mempalace.forget.remasking import remask

        return remask(self.config, None, dry_run)

    def send_deletions(self) -> str | None:
        """Sync now if a shared wing has changes waiting. Returns a warning if that fails."""
        from mempalace.transfer.sync.syncing import send_waiting

        return send_waiting(self.config)

    def clean(
        self,
        wing: str,
        *,
        room: str | None = None,
        before: str | date | None = None,
        dry_run: bool = False,
        preview: str | None = None,
    ) -> Deletion:
        """Delete a wing for good, or only one of its rooms or what was said before a date."""
        from mempalace.forget.forgetting import Consent, clean

        with open_snapshot(self.path) as ledger:
            lookup.wing(ledger, wing)
        if room == "" or before == "":  # an unset shell variable must not widen a deletion
            raise PalaceError("The room or date is empty; give one, or leave the option out.")
        filters = Filters(wing, room, before=parse_bound(before))
        with open_for_writing(self.config) as ledger:
            return clean(ledger, self.config, filters, Consent(dry_run, preview))

    def was_emptied(self) -> bool:
        """True if `nuke` has run, and no mine has refilled the palace since."""
        return opening.was_emptied(self.path)

    @staticmethod
    def pause() -> bool:
        """Stop saving what is said, in every palace. Returns False if already paused."""
        from mempalace.screen.pauses import Pauses

        return Pauses(home_folder()).pause()

    @staticmethod
    def unpause() -> bool:
        """Start saving again after `pause`. Returns False if saving was not paused."""
        from mempalace.screen.pauses import Pauses

        return Pauses(home_folder()).unpause()

    @staticmethod
    def setup(
        path: str | None = None, project: str | None = None, agent: str | None = None
    ) -> Setup:
        """Return the installer for one agent, by default Claude Code, in a project or globally."""
        from mempalace.install.api import Setup

        return Setup(path, project, agent)

    @staticmethod
    def assistant_name(client: str | None) -> str:
        """Return the display name of the assistant who replies in this client's sessions."""
        from mempalace.agents import registry

        return registry.agent_named(client).assistant

    @staticmethod
    def agent_name(client: str) -> str:
        """Return the display name of a client program, such as Claude Code."""
        from mempalace.agents import registry

        return registry.title_of(client)

    @property
    def wings(self) -> Wings:
        """The methods that list, rename, merge and split projects."""
        from mempalace.projects.api import Wings

        return Wings(self.config)

    @property
    def recall(self) -> Recall:
        """The methods that preview the memories an agent gets unasked, and turn that on or off."""
        from mempalace.recall.api import Recall

        return Recall(self.config, self._meaning)

    @property
    def browse(self) -> Browser:
        """The methods that read overviews and pages of sessions, as the viewer shows them."""
        from mempalace.browse.api import Browser

        return Browser(self.config)

    @property
    def maintenance(self) -> Maintenance:
        """The methods that check, repair, back up and restore the palace."""
        from mempalace.health.api import Maintenance

        return Maintenance(self.config)

    @property
    def llm(self) -> ModelServer:
        """The local server of the language model that `learn` may use."""
        from mempalace.learning.llm.server import ModelServer

        return ModelServer(self.config)

    @property
    def transfer(self) -> Transfer:
        """The methods that export and import."""
        from mempalace.transfer.api import Transfer

        return Transfer(self.config)

    @property
    def notes(self) -> Notes:
        """The methods that add and edit drawers by hand, and keep diaries."""
        from mempalace.notes.api import Notes

        return Notes(self.config)

    @property
    def rules(self) -> Rules:
        """The user's standing instructions. Call the result to list them."""
        from mempalace.rules.api import Rules

        return Rules(self.config)

    @property
    def facts(self) -> Facts:
        """The methods that record and query dated facts."""
        from mempalace.facts.api import Facts

        return Facts(self.config)

    @property
    def graph(self) -> Graph:
        """The methods that list rooms, and link them across wings by tunnels."""
        from mempalace.facts.graph import Graph

        return Graph(self.config)
