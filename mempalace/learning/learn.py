"""`learn`: asks a model about each session that is new or has grown, and stores what it finds."""

from mempalace.core import clock, locks, platform
from mempalace.core.config import Config
from mempalace.core.errors import LanguageModelError, LedgerBusyError
from mempalace.core.progress import Progress
from mempalace.core.skipping import SkippedOnError
from mempalace.digests import composing, digest_queries
from mempalace.digests.compress import compress, count_digest, digest_of
from mempalace.digests.results import CompressReport
from mempalace.learning import learning_queries
from mempalace.learning.answer import Answer, parse_answer, store_item
from mempalace.learning.instructions import with_instructions
from mempalace.learning.learning_queries import Reading, UnreadSession
from mempalace.learning.llm.client import TooLongError
from mempalace.learning.llm.models import BYTES_PER_TOKEN, LEAST_ROOM, Model, Models
from mempalace.learning.request import Request, build_request
from mempalace.learning.results import LearnReport, ModelRequest
from mempalace.recall.excluded import is_session_excluded
from mempalace.store import lookup, markers, titles
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_writing, open_snapshot
from mempalace.titles.naming import name_session

_USUAL_ANSWER = 400  # bytes


class LearnAlreadyRunningError(LedgerBusyError):
    """Another process is learning from this palace."""


def learn(
    config: Config,
    progress: Progress,
    wing: str | None = None,
    limit: int | None = None,
    dry_run: bool = False,
    in_background: bool = False,
) -> LearnReport:
    """Learn from the sessions that are new or have grown, or from the latest `limit` of them.

    They are taken oldest first, so that a reversal meets the rule that it reverses. The background
    may not get far within its budget, so it takes the newest first.
    """
    with Models(config) as models:
        run = _Run(config, in_background)
        wanted = run.choose_sessions(models, wing, limit)
        if dry_run:
            run.preview(wanted)
        elif wanted:
            progress.start("Learning", len(wanted))
            busy = LearnAlreadyRunningError("Another `learn` is running; try again later.")
            with locks.holding(platform.join(config.palace, "learn.lock"), 0, busy):
                for session, model in wanted:
                    with SkippedOnError(f"learning from session {session.name}"):
                        run.learn_from(session, model)
                    progress.advance(1)
    return run.report


def compress_by_model(
    config: Config, progress: Progress, wing: str | None, dry_run: bool
) -> CompressReport:
    """Learn, which writes digests too, and then make those that are still missing."""
    learned = learn(config, progress, wing, dry_run=dry_run)
    report = compress(config, progress, wing, dry_run)
    report.fell_back = learned.failed
    with open_snapshot(config.palace) as ledger:
        for name in learned.sessions:
            if name not in report.sessions:
                session = lookup.session(ledger, name)
                count_digest(report, ledger, session, digest_of(ledger, session))
    return report


class _Run:
    """One run of `learn`. The ledger is closed while a model thinks, so nothing waits for that."""

    def __init__(self, config: Config, in_background: bool) -> None:
        self.report = LearnReport()
        self._config = config
        self._in_background = in_background
        self._began = clock.now()
        self._is_budget_spent = False

    def choose_sessions(
        self, models: Models, wing: str | None, limit: int | None
    ) -> list[tuple[UnreadSession, Model]]:
        """List the sessions to ask about, in order, each with the model that may see it."""
        wanted = []
        with open_snapshot(self._config.palace) as ledger:
            chosen = lookup.wing(ledger, wing) if wing else None
            for session in learning_queries.unread_sessions(ledger, chosen):
                # An agent in `llm.run` may save our request, which would be sent back without end.
                is_our_own = session.folder == platform.realpath(self._config.home)
                if is_our_own or is_session_excluded(ledger, self._config, session.row):
                    continue
                if model := models.for_client(session.client):
                    wanted.append((session, model))
                else:
                    self.report.without_model += 1
            self.report.waiting = len(wanted)
            wanted = wanted[:limit]
            if not self._in_background:
                wanted.sort(key=lambda each: each[0].ended)
            # Sessions that always fail must not stand in the way of the others.
            wanted.sort(key=lambda each: learning_queries.reading_of(ledger, each[0].row).failures)
        return wanted

    def preview(self, wanted: list[tuple[UnreadSession, Model]]) -> None:
        """Add to the report each request that would be sent, as things stand."""
        with open_snapshot(self._config.palace) as ledger:
            for session, model in wanted:
                self.report.waiting -= 1
                reading, is_last = learning_queries.reading_of(ledger, session.row), False
                while not is_last:
                    request = build_request(ledger, self._config, session, reading, model.room)
                    reading, is_last = reading._replace(turns=request.turns), request.is_last
                    if request.passages:
                        text, tokens = with_instructions(request.text), _estimate(request)
                        self.report.requests.append(
                            ModelRequest(session.name, model.recipient, text, tokens)
                        )
        self.report.sessions = list(dict.fromkeys(r.session_id for r in self.report.requests))
        self.report.tokens = sum(each.tokens for each in self.report.requests)

    def learn_from(self, session: UnreadSession, model: Model) -> None:
        """Ask about what is unread of a session: in one call, unless that is too long for one."""
        room = model.room
        while self._may_go_on():
            with open_snapshot(self._config.palace) as ledger:
                reading = learning_queries.reading_of(ledger, session.row)
                if not self._may_try(ledger, reading, model):
                    return
                deletions = markers.deletion_count(ledger)
                request = build_request(ledger, self._config, session, reading, room)
                if request.passages and not self._is_within_budget(ledger, request):
                    return
            try:
                answer = self._ask(model, request) if request.passages else None
            except LanguageModelError as error:
                if isinstance(error, TooLongError) and room >= 2 * LEAST_ROOM:
                    room = max(min(room, len(request.text.encode())) // 2, LEAST_ROOM)
                    continue
                self._record_failure(session, error)
                return
            with open_for_writing(self._config) as ledger, ledger.writing():
                if not digest_queries.last_entry(ledger, session.row):
                    return  # it has been forgotten, or the palace emptied
                if deletions != markers.deletion_count(ledger):
                    # Rows may have moved, or the answer may be about what has just been deleted.
                    reading, asked = learning_queries.reading_of(ledger, session.row), request
                    request = build_request(ledger, self._config, session, reading, room)
                    if request.text != asked.text:
                        return
                self._store(ledger, session, request, answer, model)
            if request.is_last:
                self.report.waiting -= 1
                return

    def _may_go_on(self) -> bool:
        """True unless the background has spent its budget, or has been turned off meanwhile."""
        if not self._in_background:
            return True
        self._config = Config(self._config.palace)  # which may also exclude more by now
        return bool(self._config.learn) and not self._is_budget_spent

    def _may_try(self, ledger: Ledger, reading: Reading, model: Model) -> bool:
        """True unless the model keeps failing or, in the background, the session failed lately."""
        if self._in_background and reading.retry_at > clock.now():
            return False
        since = None if self._in_background else self._began
        return not learning_queries.keeps_failing(ledger, model.recipient, since)

    def _is_within_budget(self, ledger: Ledger, request: Request) -> bool:
        """True if a request may be sent. Only the background has a budget."""
        tokens, budget = _estimate(request), self._config.learn_tokens
        if not self._in_background or learning_queries.tokens_today(ledger) + tokens <= budget:
            return True
        self._is_budget_spent = tokens <= budget  # one that can never fit stops no other
        return False

    def _ask(self, model: Model, request: Request) -> Answer:
        """Send a request, record what the call cost, and read the answer."""
        tokens, has_failed = 0, True
        try:
            reply = model.ask(request.text)
            tokens = reply.tokens or _estimate(request, len(reply.text.encode(errors="replace")))
            answer = parse_answer(reply.text)
            has_failed = False
        except TooLongError:
            has_failed = False  # the model is well, and a shorter request follows
            raise
        finally:
            self.report.tokens += tokens
            with open_for_writing(self._config) as ledger, ledger.writing():
                learning_queries.add_call(ledger, model.recipient, tokens, has_failed)
        return answer

    def _record_failure(self, session: UnreadSession, error: LanguageModelError) -> None:
        """Note why a session failed, so that it is reported and tried again later."""
        reason = str(error).rstrip(".")
        self.report.failed[session.name] = reason
        with open_for_writing(self._config) as ledger, ledger.writing():
            if digest_queries.last_entry(ledger, session.row):
                reading = learning_queries.reading_of(ledger, session.row)
                failed = reading._replace(
                    failures=reading.failures + 1, failed_at=clock.now(), error=reason
                )
                learning_queries.store_reading(ledger, session.row, failed)

    def _store(
        self,
        ledger: Ledger,
        session: UnreadSession,
        request: Request,
        answer: Answer | None,
        model: Model,
    ) -> None:
        """Store an answer's rules, facts, title and digest, and how far the session is read."""
        reading = learning_queries.reading_of(ledger, session.row)._replace(
            entry=request.entry if request.is_last else 0, turns=request.turns, failures=0, error=""
        )
        if answer:
            for kind, item in answer.items:
                store_item(ledger, request, kind, item, model.name, self.report)
            reading = reading._replace(
                model=model.name,
                title=answer.title or reading.title,
                conclusion=answer.conclusion or reading.conclusion,
            )
            if session.name not in self.report.sessions:
                self.report.sessions.append(session.name)
        learning_queries.store_reading(ledger, session.row, reading)
        if reading.entry and (reading.title or reading.conclusion):
            written = reading.model, reading.title, reading.conclusion
            digest = composing.by_model(ledger, session.row, *written)
            digest_queries.store(ledger, session.row, reading.entry, digest)
        if reading.title and titles.needs_title(ledger, session.row):
            name_session(ledger, session.row)


def _estimate(request: Request, answer: int = _USUAL_ANSWER) -> int:
    """Estimate the tokens of a request and of an answer with so many bytes."""
    return (len(with_instructions(request.text).encode()) + answer) // BYTES_PER_TOKEN
