"""Unasked recall on real sessions: for labelled questions, and in a replay of the sessions.

FOLDER is as for `benchmarks.real_sessions`. The replay, of the first palace, gives each prompt,
read and failure only what was said before it. Words are as rare as in the whole palace.
"""

from collections import Counter
from pathlib import Path
from statistics import mean

from benchmarks.real_sessions import arguments, load
from benchmarks.scratch import scratch_home
from mempalace.agents.contract import HookPayload
from mempalace.core import clock
from mempalace.core.config import Moment
from mempalace.hooks.recalling import has_failed
from mempalace.recall import recalls
from mempalace.recall.unasked import injection
from mempalace.recall.unasked.state import RecallTrigger
from mempalace.search.meaning import MeaningIndex
from mempalace.store import lookup
from mempalace.store.opening import open_for_writing
from mempalace.store.scope import TEAM
from mempalace.work import command_queries


def gate(questions, keyword):
    given = [q.palace.recall.preview(q.text, wing=q.wing, keyword=keyword) for q in questions]
    pairs = [*zip(given, questions, strict=True)]
    quiet = mean(not text for text, question in pairs if not question.evidence)
    found = mean(question.is_answered_by(text) for text, question in pairs if question.evidence)
    return f"quiet for {quiet:.0%} of those with no answer, evidence for {found:.0%} of the others"


def events(palace, ledger, session):
    """The time, moment and text of all in a session's main thread that a hook would see."""
    name = session.session_id
    for message in palace.session(name).messages:
        if moment := {"user": Moment.PROMPT, "plan": Moment.PROMPT}.get(message.role):
            yield clock.parse(message.timestamp), moment, message.text
        elif message.role == "summary" and message.text.startswith("This session is being contin"):
            yield clock.parse(message.timestamp), recalls.COMPACTION, ""
    for call in palace.work(name).calls:
        if call.action == "read" and call.outcome == "passed" and not call.agent:
            yield clock.parse(call.timestamp), Moment.READ, call.input["file_path"]
    for call in command_queries.session_commands(
        ledger, lookup.session(ledger, name), 10_000, TEAM
    ):
        payload = HookPayload()
        payload.command, payload.output = call.command, call.output()
        payload.has_failed = call.outcome == "failed"
        if has_failed(payload):
            yield call.time, Moment.FAILURE, payload.output


def replay(palace, keyword):
    """Each event's moment, its text, and what it was given."""
    index = None if keyword else MeaningIndex(palace.config)
    with open_for_writing(palace.config) as ledger:
        ledger.execute("DELETE FROM recalls")
        for session in reversed(palace.sessions()):
            name = session.session_id
            for time, moment, text in sorted(events(palace, ledger, session)):
                if moment == recalls.COMPACTION:
                    recalls.add(ledger, (name, ""), moment, time)
                    continue
                trigger = RecallTrigger(moment, text, "", name)
                items = injection.find_items(ledger, palace.config, trigger, time, index)
                yield moment, text, items and injection.inject(ledger, trigger, items, time).context


def main():
    parser = arguments(__doc__)
    parser.add_argument("--out", type=Path, help="write what the replay gave here, to label it")
    given = parser.parse_args()
    with scratch_home() as home:
        questions = load(given, home)
        palace = questions[0].palace
        for keyword, label in ((True, "keywords"), (False, "meaning")):
            for group in sorted({each.group for each in questions}):
                own = [each for each in questions if each.group == group]
                print(f"{label}, {group}: {gate(own, keyword)}")
            played = [*replay(palace, keyword)]
            spoken = Counter(moment for moment, _, context in played if context)
            for moment, times in Counter(moment for moment, _, _ in played).items():
                print(f"{label}, replay: spoke at {spoken[moment]} of {times} of kind {moment}")
        if given.out:
            parts = (
                f"# {moment}\n{text}\n{context}\n" for moment, text, context in played if context
            )
            given.out.write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main()
