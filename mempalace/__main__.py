"""The entry point. Hooks are sent on their way before click is imported."""

from __future__ import annotations

import gc
import sys


def main() -> int:
    arguments = sys.argv[1:]
    if (hook_arguments := _hook_arguments(arguments)) is not None:
        gc.disable()  # a hook is over before its garbage matters
        from mempalace.hooks import runner

        runner.main(hook_arguments)
    from mempalace.cli.app import run

    return run(arguments)


def _hook_arguments(arguments: list[str]) -> list[str] | None:
    first = arguments[0] if arguments else ""
    position = 2 if first == "--palace" else 1 if first.startswith("--palace=") else 0
    if arguments[position : position + 1] != ["hook"] or {"-h", "--help"} & set(arguments):
        return None
    return arguments[:position] + arguments[position + 1 :]


if __name__ == "__main__":
    sys.exit(main())
