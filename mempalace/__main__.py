"""The entry point. A hook runs without importing click, so both paths import late."""

import gc
import os
import sys

_GC_THRESHOLD = 50_000  # imports and mines make many objects, and few cycles


def main() -> int:
    """Run a hook or a command, as `sys.argv` says, and return the exit status."""
    _put_pythonpath_last()
    arguments = sys.argv[1:]
    hook_arguments = _hook_arguments(arguments)
    if hook_arguments is not None:
        gc.disable()  # a hook is over before its garbage matters
        from mempalace.hooks import runner

        runner.main(hook_arguments)
    gc.set_threshold(_GC_THRESHOLD)
    from mempalace.cli.app import run

    try:
        return run(arguments)
    finally:
        gc.freeze()  # or the interpreter goes over every object once more as it ends


def _put_pythonpath_last() -> None:
    """Move the folders in PYTHONPATH to the end of the import path.

    A user's shell may name another project's packages, which must not stand in for ours. This reads
    the environment itself, since it has to come before any import.
    """
    pythonpath = os.environ.get("PYTHONPATH")
    if sys.flags.ignore_environment or not pythonpath:
        return
    foreign = set(map(os.path.abspath, pythonpath.split(os.pathsep)))  # noqa: TID251
    start = 0 if sys.flags.safe_path else 1  # the script's folder, or the current one
    sys.path[start:] = sorted(sys.path[start:], key=lambda folder: folder in foreign)
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path[start:])  # for our children


def _hook_arguments(arguments: list[str]) -> list[str] | None:
    """Return the arguments without the word `hook`, or None if they do not run a hook."""
    first = arguments[0] if arguments else ""
    position = 0  # of the command's name
    if first == "--palace":
        position = 2
    elif first.startswith("--palace="):
        position = 1
    if arguments[position : position + 1] != ["hook"] or {"-h", "--help"} & set(arguments):
        return None
    return arguments[:position] + arguments[position + 1 :]


if __name__ == "__main__":
    sys.exit(main())
