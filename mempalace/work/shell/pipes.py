"""Tells what the filters behind a step, such as `tail` or `grep`, let through of its output."""

import re

from mempalace.work.shell.syntax import Step, program_name

_KEEPS_LINES = ("head", "tail", "cat", "tee")
# PowerShell's filters that pass every line on. Unlike programs, they leave `$LASTEXITCODE` alone.
_PASSING_CMDLETS = ("out-string", "out-host", "out-default", "tee-object")


def would_show_failure(step: Step, output: str) -> bool:
    """True if a failure of the step would have come through its filters and redirections."""
    for program, *options in filters_of(step):
        given = " ".join(options)
        if program == "head":
            count = re.search(r"\d{1,9}", given)
            if "-c" in given or output.count("\n") + 1 >= (int(count[0]) if count else 10):
                return False
        elif program == "grep":
            names_failures = re.search(r"FAIL|^-[^\Wi]*i.*(?i:fail|err)", given)
            hides_failures = (
                re.search(r"(?i)fail|err", given) if drops_lines(options) else not names_failures
            )
            if hides_failures:
                return False
        elif program not in _KEEPS_LINES:
            return False
    return not step.hides_output


def filters_of(step: Step) -> list[list[str]]:
    """List a step's filters, with those of PowerShell and cmd as the POSIX ones that they equal."""
    found = []
    for first, *options in filter(None, step.filters):
        program, given = program_name(first).lower(), [option.lower() for option in options]
        if program in ("select-object", "select") and given[:1] in (["-last"], ["-first"]):
            found.append(["tail" if given[0] == "-last" else "head", *options[1:]])
        elif program in ("select-string", "sls"):
            found.append(["grep", "-iv" if "-notmatch" in given else "-i", *options])
        elif program == "findstr":
            found.append(["grep", *(re.sub(r"^/", "-", option) for option in given)])
        else:
            found.append(["cat" if program in _PASSING_CMDLETS else program, *options])
    return found


def shows_end(step: Step) -> bool:
    """True if the last lines that a step prints come through its filters and redirections."""
    programs = {program for program, *_ in filters_of(step)}
    return programs <= {"tail", "cat", "tee"} and not step.hides_output


def drops_lines(grep_options: list[str]) -> bool:
    """True if these options make `grep` drop the matching lines, as `-v` does."""
    return any(re.match(r"-[a-zA-Z]*v", option) for option in grep_options)


def has_only_cmdlets(step: Step) -> bool:
    """True if a step's filters are all PowerShell's own, and none of them stops it early."""
    return all(
        re.match(r"(?i)(?:\w+-(?:object|string|null|host|file)|select|sls)\b(?!.* -first)", line)
        for line in map(" ".join, step.filters)
    )
