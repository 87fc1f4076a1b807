"""Counts what a project's tool calls did, with none of the product's code."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from benchmarks.raw_calls import Call, read_calls

QUOTED = re.compile(
    r"""(sh -l?c ')|"\$\(cat <<'?(\w+)'?\n.*?\n\2\n\s*\)"|<<'?(\w+)'?([^\n]*)\n.*?\n\3$"""
    r"""|"(?:[^"\\]|\\.)*"|'[^']*'""",
    re.S | re.M,
)
GIT = re.compile(
    r"\bgit(?: +-[cC] +\S+)* +(commit|cherry-pick|revert|rebase|merge|pull)(?![\w-])([^;&|\n]*)"
)
MESSAGE = re.compile(r"""<<'?\w+'?.*\n(.+)|-[a-z]*m +(?:"(?!\$\()([^"\n]+)|'([^'\n]+))""")
CONFIRMATION = re.compile(
    r"^\[(?:detached HEAD|\S+)(?: \(root-commit\))? ([0-9a-f]{7,40})\] ([^\r\n]*)"
    r"(?:\s+Date: ([^\r\n]+))?",
    re.M,
)
LOG_LINE = re.compile(r"^([0-9a-f]{7,40}) (?:\([^)\n]*\) )?([^\r\n]+)", re.M)
NO_COMMIT = re.compile(
    r"^(?:FAILED: git commit|nothing (?:added )?to commit|no changes added|fatal:)", re.M
)
CREATORS = {
    "pull requests": (r"pr|mr", r"pulls?|merge_requests", r"create_(?:pull|merge)_request$"),
    "tickets": (r"issue", r"issues", r"create_issue$"),
}


@dataclass
class Item:
    kind: str
    names: list[str]  # A path or a URL, or each subject that a commit has had.
    evidence: str
    call: Call
    shas: list[str] = field(default_factory=list)
    sessions: set[str] = field(default_factory=set)


def unquoted(command):
    """Blank out a command's strings and here-documents, other than a script given to a shell."""
    return QUOTED.sub(lambda found: (found[1] or found[4] or "").rjust(len(found[0])), command)


def message_at(command, position):
    """Read the subject that the git command at this position was given, if any."""
    found = MESSAGE.search(command, position)
    if not found or re.search(r"[;&|\n]", command[position : found.start()]):
        return ""
    return found[found.lastindex].strip()


def original_of(commits, subject, date):
    """Find the commit that was rewritten, by its subject or by the author's date that git kept."""
    for commit in reversed(commits):
        if subject in commit.names:
            return commit
    if date:
        moment = datetime.strptime(date, "%a %b %d %H:%M:%S %Y %z")
        for commit in reversed(commits):
            started = datetime.fromisoformat(commit.call.started).replace(microsecond=0)
            if started <= moment <= datetime.fromisoformat(commit.call.ended):
                return commit
    return None


def add_commits(call, commits, logged):
    """Add a call's commits to those of its session, and give the shas that git confirmed."""
    runs = list(GIT.finditer(unquoted(call.command)))
    lines = CONFIRMATION.findall(call.output) if runs else []
    is_replay = any(run[1] in ("rebase", "cherry-pick") for run in runs)
    for sha, subject, date in lines:
        # Git prints a date only for a commit that keeps an earlier one's.
        commit = original_of(commits, subject, date) if date or is_replay else None
        if commit is None:
            commit = Item("commits", [], "git's line", call)
            commits.append(commit)
        commit.names.append(subject)
        commit.shas.append(sha)
    printed = [subject for _, subject, _ in lines]
    for run in runs:
        subject = message_at(call.command, run.start())
        if run[1] in ("merge", "pull") and "Merge made by the" in call.output:
            commits.append(Item("commits", [subject], "merge", call))
        is_unconfirmed = run[1] == "commit" and not (subject in printed or (lines and not subject))
        if is_unconfirmed and not call.ended and subject in logged:
            call.ended = call.started
            commits.append(Item("commits", [subject], "no result, but in a log", call))
        elif is_unconfirmed and call.passed and not NO_COMMIT.search(call.output):
            # A loop makes many commits with one command, and may print the sha of each.
            prints_head = "rev-parse --short HEAD" in call.command[run.end() :]
            heads = re.findall(r"\b[0-9a-f]{7,12}$", call.output, re.M) if prints_head else []
            made = [[head] for head in heads] or [[]]
            if "--amend" in run[2] and commits:
                for commit, shas in zip(reversed(commits), reversed(made), strict=False):
                    commit.names.append(subject or commit.names[-1])
                    commit.shas += shas
            else:
                commits += [Item("commits", [subject], "quiet", call, shas) for shas in made]
    # A log gives the sha of a quiet commit, and the new one of a rebased commit.
    for sha, subject in LOG_LINE.findall(call.output):
        for commit in commits:
            if subject in commit.names:
                commit.shas.append(sha)
    return [sha for sha, _, _ in lines]


def created_by(call):
    """List the pull requests and tickets that a call created or linked."""
    if call.name == "pr-link":
        return [Item("pull requests", [call.output], "linked only", call)]
    items, command = [], unquoted(call.command)
    tool = call.name
    if tool.endswith("issue_write"):
        tool = f"{call.arguments.get('method')}_issue"
    for kind, (noun, folder, creating_tool) in CREATORS.items():
        url = rf"https://[^\s\"]+/(?:{folder})/\d+"
        posts = re.search(rf"\bgh api\b(?=.*/(?:{folder})\s)(?!.*GET).* (?:-[fF]|POST)\b", command)
        if re.search(rf"\b(?:gh|glab) (?:{noun}) create\b", command):
            output = re.sub(r"already exists:\s+\S+", "", call.output)
            urls, evidence = re.findall(rf"^({url})\s*$", output, re.M), "gh or glab"
        elif call.passed and (posts or re.search(creating_tool, tool)):
            urls = re.findall(rf"(?!https://api\.){url}", call.output)[:1]
            evidence = "gh api" if posts else "MCP"
        else:
            continue
        items += [Item(kind, [each], evidence, call) for each in urls]
    return items


def count(folder):
    """Count a project's work. Gives the items, git's confirmed shas and each session's files."""
    items, confirmed, files = {}, set(), {}
    read = {path: read_calls(path) for path in sorted(folder.rglob("*.jsonl"))}
    outputs = (call.output for _, calls in read.values() for call in calls)
    logged = {subject for output in outputs for _, subject in LOG_LINE.findall(output)}
    for path, (session, calls) in read.items():
        files.setdefault(session, []).append(path)
        found, created = [], {}
        for call in calls:
            confirmed.update(add_commits(call, found, logged))
        for call in sorted(calls, key=lambda call: call.name == "pr-link"):
            found += [Item("edits", [name], "applied", call) for name in call.edited]
            for item in created_by(call):
                created.setdefault(item.names[0], item)
        # A fork or a resumed session repeats calls under the same ids.
        numbers = {}
        for item in [*found, *created.values()]:
            key = (item.kind, item.call.id)
            numbers[key] = numbers.get(key, 0) + 1
            kept = items.setdefault((*key, numbers[key]), item)
            kept.sessions.add(session)
            if kept is not item:
                kept.shas += item.shas
                kept.names += item.names
    return list(items.values()), confirmed, files
