"""Puts edits, commits and task lists into a transcript."""

import difflib
import re


def edit(session, path, before="old\n", after="new\n"):
    """An applied edit of a file whose whole text is given, with the patch that the client adds."""
    hunks = []
    for line in [*difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="")][2:]:
        if head := re.match(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))?", line):
            names = ("oldStart", "oldLines", "newStart", "newLines")
            hunks.append(dict(zip(names, map(int, head.groups("1")), strict=True)) | {"lines": []})
        else:
            hunks[-1]["lines"].append(line)
    path = path if re.match(r"/|\w:", path) else f"{session.cwd}/{path}"
    arguments = {"file_path": path, "old_string": before, "new_string": after}
    return session.tool("Edit", arguments, "Updated.", toolUseResult={"structuredPatch": hunks})


def commit(session, subject, sha="1a2b3c4", add="-A", branch="main"):
    command = f'git add {add} && git commit -m "{subject}"'
    return session.bash(command, f"[{branch} {sha}] {subject}\n 1 file changed")


def todos(session, **statuses):
    listed = [{"content": name.replace("_", " "), "status": is_} for name, is_ in statuses.items()]
    return session.tool("TodoWrite", {"todos": listed}, "Todos have been modified.")
