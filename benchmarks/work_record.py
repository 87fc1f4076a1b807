"""The work record against an independent count from Claude Code's and Codex's transcripts.

Each FOLDER is a project with `transcripts/`. Items are matched one to one within a session. A
commit is matched by its sha, or by its subject if either side has none, and an edit by its path
and the time of its call.
"""

import argparse
import random
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from benchmarks import raw_work
from benchmarks.scratch import scratch_home
from mempalace import Palace

KINDS = ("commits", "pull requests", "tickets", "edits")


@dataclass
class Ours:
    kind: str
    session: str
    name: str
    sha: str | None = None
    timestamp: str | None = None
    drawer: str | None = None
    raw: raw_work.Item | None = None
    is_repeat: bool = False


def recorded(palace, session):
    """List what the work record has for a session."""
    work = palace.work(session)
    ours = [
        Ours("commits", session, c.subject, c.sha, c.timestamp, c.drawer_id) for c in work.commits
    ]
    ours += [Ours("pull requests", session, url) for url in work.pull_requests]
    ours += [Ours("tickets", session, url) for url in work.tickets]
    return ours + [
        Ours("edits", session, e.path, None, e.timestamp, e.drawer_id) for e in work.edits
    ]


def is_same(ours, raw):
    """Say whether an item of the work record is this one of the raw count."""
    if ours.kind != raw.kind or ours.session not in raw.sessions:
        return False
    if ours.sha and raw.shas:
        return any(sha.startswith(ours.sha) or ours.sha.startswith(sha) for sha in raw.shas)
    if ours.kind == "edits":
        # A patch may give a path from its working folder, and Codex reports the whole one.
        is_path = raw.names[0] == ours.name or raw.names[0].endswith(f"/{ours.name}")
        return is_path and raw.call.started <= ours.timestamp <= raw.call.ended
    # A merge with git's own message has no subject in the transcript.
    return ours.name in raw.names or (raw.names == [""] and ours.name.startswith("Merge"))


def match(ours, raw):
    """Pair each of our items with a raw one, and give the raw ones that are left."""
    left = {id(item): item for item in raw}
    for mine in sorted(ours, key=lambda mine: mine.sha is None):
        same = [item for item in raw if is_same(mine, item)]
        mine.raw = next((left.pop(id(item)) for item in same if id(item) in left), None)
        mine.is_repeat = bool(same) and mine.raw is None
    return list(left.values())


def describe(mine, paths):
    """Say what one of our items is, and where to check it."""
    place = mine.raw.call.place if mine.raw else first_mention(mine, paths)
    repeat = " (repeat)" if mine.is_repeat else ""
    what = f"{mine.sha} {mine.name}" if mine.sha else mine.name
    return f"{mine.kind}{repeat}: {what}  session {mine.session}  drawer {mine.drawer}  {place}"


def first_mention(mine, paths):
    """Find the first line with an item's sha, time or URL."""
    for path in paths:
        with path.open(encoding="utf-8") as file:
            for number, line in enumerate(file, 1):
                if (mine.sha or mine.timestamp or mine.name) in line:
                    return f"{path}:{number}"
    return "not in the transcript"


def sample(palace, groups, size, seed):
    """Draw items at random, taking one from each kind of each project in turn."""
    chance = random.Random(seed)
    shuffled = [chance.sample(group, len(group)) for group in chance.sample(groups, len(groups))]
    drawn = [mine for row in zip_longest(*shuffled) for mine in row if mine][:size]
    for mine in drawn:
        if mine.drawer is None and mine.raw:
            # A URL has no drawer of its own, so take that of the call that gave it.
            call = mine.raw.call
            calls = palace.work(mine.session).calls
            during = (c.drawer_id for c in calls if call.started <= c.timestamp <= call.ended)
            mine.drawer = next(during, None)
    return drawn


def explained(palace, sessions):
    """Count the commits that `log` lists, those with a sha, and those for which `why` answers."""
    counts = Counter()
    for entry in palace.log():
        for commit in entry.commits if entry.session_id in sessions else []:
            counts["listed"] += 1
            counts["with a sha"] += bool(commit.sha)
            counts["answered"] += bool(palace.why(commit.sha or commit.drawer_id, wing=entry.wing))
    return counts


def report(name, raw, ours, confirmed, why):
    """Print the figures of one project, or of all."""
    print(f"{name:32}{'raw':>6}{'found':>7}{'only ours':>11}{'(repeats)':>11}")
    for kind in KINDS:
        counted = Counter(evidence_of(item) for item in raw if item.kind == kind)
        mine = [each for each in ours if each.kind == kind]
        found = Counter(evidence_of(each.raw) for each in mine if each.raw)
        extra, repeats = len(mine) - found.total(), sum(each.is_repeat for each in mine)
        print(f"  {kind:30}{counted.total():6}{found.total():7}{extra:11}{repeats:11}")
        for evidence in sorted(counted) if len(counted) > 1 else []:
            print(f"    {evidence:28}{counted[evidence]:6}{found[evidence]:7}")
    print(f"  git's confirmation lines: {confirmed}")
    print(
        f"  `why` answers for {why['answered']} of the {why['listed']} commits in `log`,", end=" "
    )
    print(f"of which {why['with a sha']} have a sha", flush=True)


def evidence_of(item):
    """Name the evidence for a raw item."""
    return "in a progress record" if item.call.is_in_progress_record else item.evidence


def main(arguments=None):
    """Compare each project, and print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--palace", type=Path, help="use this palace, and do not mine")
    parser.add_argument("--list", action="store_true", help="print what only one side has")
    parser.add_argument("--sample", type=int, default=0, metavar="N", help="print N of our items")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args(arguments)
    for folder in given.folders:
        if not (folder / "transcripts").is_dir():
            raise SystemExit(f"{folder} has no folder named transcripts.")
    all_raw, groups, all_files, all_confirmed, all_why = [], [], {}, 0, Counter()
    with scratch_home() as home:
        palace = Palace(given.palace or home / "palace")
        for folder in given.folders:
            if not given.palace:
                palace.mine(folder / "transcripts", wing=folder.resolve().name, embed=False)
            raw, confirmed, files = raw_work.count(folder / "transcripts")
            saved = sorted({session.session_id for session in palace.sessions()} & set(files))
            ours = [mine for session in saved for mine in recorded(palace, session)]
            missed, why = match(ours, raw), explained(palace, files)
            report(folder.resolve().name, raw, ours, len(confirmed), why)
            for item in missed if given.list else []:
                what = " ".join([*item.shas[:1], item.names[0]])
                print(f"  only raw   {item.kind} ({evidence_of(item)}): {what}  {item.call.place}")
            for mine in ours if given.list else []:
                if not mine.raw:
                    print(f"  only ours  {describe(mine, files[mine.session])}")
            groups += [[mine for mine in ours if mine.kind == kind] for kind in KINDS]
            all_raw += raw
            all_files |= files
            all_confirmed += len(confirmed)
            all_why += why
        report(
            "total", all_raw, [mine for group in groups for mine in group], all_confirmed, all_why
        )
        for mine in sample(palace, groups, given.sample, given.seed):
            print(f"sample  {describe(mine, all_files[mine.session])}")


if __name__ == "__main__":
    main()
