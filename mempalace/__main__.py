"""The entry point. Hooks are sent on their way before click is imported."""

from __future__ import annotations

import gc
import os
import sys

_GARBAGE = 50_000  # new objects between collections; imports and mines make many, and few cycles


def main() -> int:
    _put_pythonpath_last()
    arguments = sys.argv[1:]
    if (hook_arguments := _hook_arguments(arguments)) is not None:
        gc.disable()  # a hook is over before its garbage matters
        from mempalace.hooks import runner

        runner.main(hook_arguments)
    gc.set_threshold(_GARBAGE)
    from mempalace.cli.app import run

    try:
        return run(arguments)
    finally:
        gc.freeze()  # or the interpreter goes over every object once more as it ends


def _put_pythonpath_last() -> None:
    """A user's shell may name another project's packages, which must not stand in for ours. This
    reads the environment itself, since it has to come before any import."""
    if sys.flags.ignore_environment or not (named := os.environ.get("PYTHONPATH")):
        return
    foreign = set(map(os.path.abspath, named.split(os.pathsep)))  # noqa: TID251
    start = 0 if sys.flags.safe_path else 1  # the script's folder, or the current one
    sys.path[start:] = sorted(sys.path[start:], key=foreign.__contains__)
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path[start:])  # for our children


def _hook_arguments(arguments: list[str]) -> list[str] | None:
    first = arguments[0] if arguments else ""
    position = 2 if first == "--palace" else 1 if first.startswith("--palace=") else 0
    if arguments[position : position + 1] != ["hook"] or {"-h", "--help"} & set(arguments):
        return None
    return arguments[:position] + arguments[position + 1 :]


if __name__ == "__main__":
    sys.exit(main())
