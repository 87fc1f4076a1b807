"""Tells what a shell command is for: testing, linting, building, or only looking around."""

import re
from enum import StrEnum
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from mempalace.work.shell.syntax import Step, is_assignment, program_name, steps_of, unquoted


class Purpose(StrEnum):
    """What a step of a shell command is for."""

    TEST = "test"
    LINT = "lint"
    TYPES = "type check"
    BUILD = "build"
    FORMAT = "format"
    INSTALL = "install"
    OTHER = "other"
    LOOK = "look"  # reads or prints, so its output may quote any error
    CHORE = "chore"  # moves files or steers the shell, and is silent if all goes well


CHECKS = (Purpose.TEST, Purpose.LINT, Purpose.TYPES, Purpose.BUILD, Purpose.FORMAT)
EXIT_CODE = r"(?i)\$(?:\?|LASTEXITCODE|status\b)"  # the last command's, in any shell


class Description(NamedTuple):
    """A step's purpose, and its name, such as `go test`, which its arguments do not change."""

    name: str
    purpose: Purpose


def _words(text: str) -> frozenset[str]:
    """Split a text into the set of its words."""
    return frozenset(text.split())


def _table(names_by_purpose: dict[Purpose, str]) -> dict[str, Purpose]:
    """Turn a list of names for each purpose into a table from each name to its purpose."""
    return {name: purpose for purpose, names in names_by_purpose.items() for name in names.split()}


_PROGRAMS = _table(
    {
        Purpose.TEST: """pytest py.test unittest nose2 tox nox jest vitest mocha ava karma rspec
            phpunit pest ctest gotestsum ginkgo bats busted invoke-pester
            prove behave cucumber jasmine""",
        Purpose.LINT: """eslint biome oxlint stylelint ruff flake8 pylint golangci-lint staticcheck
            rubocop shellcheck swiftlint ktlint hadolint phpcs markdownlint yamllint actionlint
            pre-commit clang-tidy lint-imports""",
        Purpose.TYPES: "tsc tsgo vue-tsc svelte-check mypy pyright basedpyright ty phpstan psalm",
        Purpose.BUILD: "gcc g++ cc clang clang++ javac rustc ninja cmake webpack esbuild msbuild",
        Purpose.FORMAT: "prettier black isort gofmt gofumpt goimports rustfmt clang-format shfmt",
        Purpose.LOOK: """ls ll cat bat head tail less more grep egrep rg ag find fd tree wc sed awk
            cut sort uniq tr jq yq diff cmp file stat du df pwd which type whereis whoami date ps
            pgrep lsof printenv strings xxd od hexdump nl xargs basename dirname realpath readlink
            echo printf man test [ [[ ! read uname dir findstr gc gci sls get-content get-childitem
            get-item get-command get-location get-process select-string test-path resolve-path
            write-output write-host""",
        Purpose.CHORE: """cd pushd popd export unset set declare local
            readonly source . sleep wait disown true false : exit rm
            rmdir mkdir cp mv ln touch chmod chown kill pkill killall tee open trap for while until
            break continue return if elif fi done case esac end elseif foreach catch throw
            chdir sl set-location
            push-location pop-location start-sleep remove-item new-item copy-item move-item
            rename-item stop-process set-content add-content del rd md copy move taskkill""",
    }
)
# The words in a task's name, as in `npm run test:unit` or `./scripts/run_tests.sh`.
_TASKS = _table(
    {
        Purpose.TEST: "test tests spec specs e2e nextest unittest pytest jest vitest rspec",
        Purpose.LINT: "lint clippy vet eslint analyze credo check",
        Purpose.TYPES: "typecheck types type tsc mypy",
        Purpose.BUILD: "build compile assemble package",
        Purpose.FORMAT: "fmt format prettier",
        Purpose.INSTALL: "install i ci add sync get tidy restore",
    }
)
_RUNNERS_OF_MANY_TASKS = _words("make gmake just rake gradle gradlew mvn mvnw sbt xcodebuild")
_RUNNERS = _RUNNERS_OF_MANY_TASKS | _words(
    """npm pnpm yarn bun deno mise task cargo go dotnet swift mix composer turbo nx bazel zig
    flutter dart lein stack cabal hatch poe pdm poetry uv pip pip3 bundle rails artisan manage.py
    playwright cypress ng next vite astro meson dune forge gleam pixi"""
)
_INTERPRETER = (
    r"(?:python[\d.]*|py|node|tsx|ts-node|ruby|perl|php|bash|sh|zsh|fish|pwsh|powershell|cmd)$"
)
# A variable or a program that only starts the command after it.
_WRAPPER = (
    r"(?:\w+=\S*|env|sudo|time|nice|nohup|setsid|exec|call|command(?! -[vV])"
    r"|g?timeout(?: -[sk] \S+| -\S+)* \d\S*"
    r"|xvfb-run|cross-env|npx|bunx|pnpx|uvx|rtk(?: proxy| err| (?:test|lint)(?= \w+ \w))?"
    r"|(?:\S+ (?:exec|x)|(?:doppler|op|dotenvx) run|dotenv)(?: \S+)*? --"
    r"|(?:uv|poetry|pipenv|pdm|coverage) run|(?:bundle|pnpm|npm|yarn) (?:exec|dlx)"
    r"|docker[ -]compose (?:exec|run)(?: -\S+)* \S+|docker exec(?: -\S+)* \S+"
    r"|(?:python[\d.]*|py)(?: -X \S+| -[\dBIuV]\S*)* -m)"
    r"(?: (?:--(?:with|extra|group|python|project|directory) \S+|-\S+))* "
)
# A command that sets up the shell for later ones.
_ACTIVATES = (
    r"(?:source|\.|eval) |(?:call )?activate(?: |$)|(?:conda|mamba|micromamba|pyenv) activate\b"
    r"|(?:nvm|fnm|rvm|sdk) use\b|set -[a-z]*a"
)
_ECHOES = ("write-output", "write-host")
_STARTS_A_PROGRAM = _words("run exec x dlx")
_TAKES_VALUE = _words(
    """-C -f -F -j -p -w -pl --filter --prefix --cwd --dir --workspace workspace --project
    --manifest-path -scheme -project -workspace -destination -configuration -sdk"""
)
_READ_ONLY_SUBCOMMANDS = _words(
    """status log diff show blame branch remote ls-files ls-tree ls-remote rev-parse rev-list grep
    cat-file describe shortlog reflog merge-base config list ls view logs inspect ps doc env version
    info help why outdated checks search api"""
)
_ONLY_ASKS = ("--help", "-h", "--version", "--collect-only", "--listTests", "--list", "--no-run")


def is_test(command: str) -> bool:
    """True if any step of a command line runs tests."""
    return any(describe(step).purpose == Purpose.TEST for step in steps_of(command))


def describe(step: Step) -> Description:
    """Find a shell step's name, such as `go test`, and its purpose, such as test or build."""
    first = step.words[0].lower()
    if _PROGRAMS.get(first) in (Purpose.LOOK, Purpose.CHORE):
        return Description("echo" if first in _ECHOES else first, _PROGRAMS[first])
    if (first[0] == "$" and is_assignment(first)) or activates(step):
        return Description("", Purpose.CHORE)
    if len(step.words) == 1 and re.search(EXIT_CODE, first):  # PowerShell prints a bare value
        return Description("echo", Purpose.LOOK)
    return _describe(*unwrapped_words(step))


@lru_cache(maxsize=512)
def _describe(path: str, *given: str) -> Description:
    """Find a program's name and purpose from its arguments, or an interpreter's from its script."""
    arguments = list(given)
    program = program_name(path)
    if program.lower() in _PROGRAMS:
        program = program.lower()
    if re.match(_INTERPRETER, program):
        if "--test" in arguments:
            return Description(f"{program} --test", Purpose.TEST)
        arguments = _from_script_on(arguments)
        if not arguments or arguments[0].startswith("-") or program == "cmd":
            return Description(program, Purpose.OTHER)
        path = arguments.pop(0)
        program = program_name(path)
    if "=" in path:
        return Description("", Purpose.CHORE)
    is_script = bool(re.search(r"(?i)\.(?:sh|py|[cm]?[jt]s|rb|ps1|bat|cmd)$", path))
    found = _describe_program(program, arguments, is_script)
    if any(word in _ONLY_ASKS for word in arguments):
        return Description(found.name, Purpose.LOOK)
    return found


def _from_script_on(arguments: list[str]) -> list[str]:
    """Drop the arguments that only lead to an interpreter's script: `-File`, or `py`'s `-3`."""
    lowered = [word.lower() for word in arguments]
    if "-file" in lowered:
        return arguments[lowered.index("-file") + 1 :]
    return arguments[1:] if arguments and re.match(r"-\d", arguments[0]) else arguments


def activates(step: Step) -> bool:
    """True if a step loads an environment into the shell, as `source .venv/bin/activate` does."""
    return bool(re.match(_ACTIVATES, " ".join(map(program_name, step.words[:2]))))


def is_query(step: Step) -> bool:
    """True if a step only looks, with a subcommand such as `gh api`, and not for help."""
    name, purpose = describe(step)
    return purpose == Purpose.LOOK and " " in name and not set(_ONLY_ASKS) & set(step.words)


def has_time_limit(step: Step) -> bool:
    """True if a step runs under `timeout`, which kills it without a word."""
    if "timeout" not in step.text:
        return False
    wrappers = step.words[: -len(unwrapped_words(step))]
    return any(program_name(word) in ("timeout", "gtimeout") for word in wrappers)


def is_inline_script(name: str) -> bool:
    """True if a command's name is a bare interpreter's, as it is for `python -c CODE`."""
    return bool(re.match(_INTERPRETER, name))


def is_runner(name: str) -> bool:
    """True if a step of this name is a task of a build tool or package manager."""
    return name.partition(" ")[0] in _RUNNERS


def names_for(purpose: Purpose) -> list[str]:
    """List the keywords that find the commands of a purpose, such as `pytest` for testing."""
    names = [name for table in (_PROGRAMS, _TASKS) for name in table if table[name] == purpose]
    return names + {Purpose.BUILD: ["make"], Purpose.TYPES: ["check"]}.get(purpose, [])


def unwrapped_words(step: Step) -> list[str]:
    """Return a step's unquoted words, without leading variables and wrappers such as `uv run`."""
    if step.words[0] in _PROGRAMS or (
        step.words[0] in _RUNNERS and _STARTS_A_PROGRAM.isdisjoint(step.words)
    ):
        return list(map(unquoted, step.words))
    names = (word if "=" in word else program_name(word) for word in step.words[:40])
    line = " ".join(name.replace(" ", "_") or "_" for name in names)
    start = 0
    while wrapper := re.compile(_WRAPPER).match(line, start):
        start = wrapper.end()
    return [unquoted(word) for word in step.words[line.count(" ", 0, start) :]]


def _describe_program(program: str, arguments: list[str], is_script: bool) -> Description:
    """Find a program's name and purpose from known programs, its subcommand or its script name."""
    if program in _RUNNERS:
        return _describe_task(program, arguments)
    if program in _PROGRAMS and (_PROGRAMS[program] in CHECKS or not is_script):
        if arguments[:1] == ["format"] and _PROGRAMS[program] == Purpose.LINT:
            return Description(f"{program} format", Purpose.FORMAT)
        return Description(program, _PROGRAMS[program])
    if program == "command":
        return Description(program, Purpose.LOOK)
    words = _subcommands(_positional(arguments), 1 if program == "git" else 2)
    name = " ".join([program, *words])
    if any(word in _READ_ONLY_SUBCOMMANDS for word in words):
        return Description(name, Purpose.LOOK)
    purpose = _purpose_of_task(program if is_script else "".join(words[:1]))
    is_plain = purpose in (Purpose.TEST, Purpose.BUILD, Purpose.LINT) and program != "git"
    return Description(name, purpose if is_plain else Purpose.OTHER)


def _describe_task(runner: str, arguments: list[str]) -> Description:
    """Find the name and purpose of a build tool's or package manager's call, from its tasks."""
    words = _positional(arguments)
    is_script = words[:1] in (["run"], ["run-script"], ["task"])
    if is_script and runner in ("go", "cargo", "dotnet"):
        name = " ".join([runner, *words[:2], *_subcommands(words[2:], 1)])
        return Description(name, Purpose.OTHER)
    tasks = words[1:] if is_script else words
    if tasks and _PROGRAMS.get(tasks[0]) in CHECKS:
        return _describe_program(tasks[0], tasks[1:], is_script=False)
    if runner not in _RUNNERS_OF_MANY_TASKS:
        is_group = tasks[:1] in (["mod"], ["pip"], ["tool"])
        tasks = tasks[:2] if is_group else tasks[:1]
    name = " ".join(["bun run" if is_script and runner == "bun" else runner, *tasks])
    if not is_script and tasks and tasks[-1] in _READ_ONLY_SUBCOMMANDS:
        return Description(name, Purpose.LOOK)
    if runner in _RUNNERS_OF_MANY_TASKS and not {"-n", "--dry-run"}.isdisjoint(arguments):
        return Description(name, Purpose.LOOK)
    if name in ("cargo check", "deno check"):
        return Description(name, Purpose.TYPES)
    if runner.startswith("mvn") and "verify" in tasks:
        return Description(name, Purpose.TEST)
    if not tasks and "make" in runner:
        return Description(name, Purpose.BUILD)
    purposes = set(map(_purpose_of_task, tasks))
    known = CHECKS if is_script else (*CHECKS, Purpose.INSTALL)
    return Description(name, next((each for each in known if each in purposes), Purpose.OTHER))


def _purpose_of_task(task: str) -> Purpose:
    """Guess a task's purpose from the first known word in its name.

    So `build:test` builds, and `check-types` checks types.
    """
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z\d]+", task.rpartition("/")[2])]
    words.sort(key=lambda word: word == "check")  # the vaguest word counts last
    found = [_TASKS[word] for word in words if word in _TASKS]
    return found[0] if found else Purpose.OTHER


def _positional(arguments: list[str]) -> list[str]:
    """Pick the arguments that are neither options nor the values of known options."""
    return [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if word[:1] not in "-+" and "=" not in word and _TAKES_VALUE.isdisjoint((before, word))
    ]


def _subcommands(words: list[str], most: int) -> list[str]:
    """Return the leading arguments that look like subcommands, up to a given number."""
    return list(takewhile(lambda word: re.fullmatch(r"[a-z][a-z:_-]*", word), words[:most]))
