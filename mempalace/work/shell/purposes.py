"""What a shell command is for: testing, linting, building, or only looking around."""

from __future__ import annotations

import re
from functools import lru_cache

from mempalace.work.shell.syntax import Step, steps_of, unquoted


class Purpose:
    TEST, LINT, TYPES, BUILD, FORMAT = "test", "lint", "type check", "build", "format"
    INSTALL, OTHER = "install", "other"
    LOOK = "look"  # reads or prints, so its output may quote any error
    CHORE = "chore"  # moves files or steers the shell, and is silent if all goes well

    CHECKS = (TEST, LINT, TYPES, BUILD, FORMAT)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _table(names_by_value: dict[str, str]) -> dict[str, str]:
    return {name: value for value, names in names_by_value.items() for name in names.split()}


_PROGRAMS = _table(
    {
        Purpose.TEST: """pytest py.test unittest nose2 tox nox jest vitest mocha ava karma rspec
            phpunit pest ctest gotestsum ginkgo bats busted prove behave cucumber jasmine""",
        Purpose.LINT: """eslint biome oxlint stylelint ruff flake8 pylint golangci-lint staticcheck
            rubocop shellcheck swiftlint ktlint hadolint phpcs markdownlint yamllint actionlint
            pre-commit clang-tidy lint-imports""",
        Purpose.TYPES: "tsc tsgo vue-tsc svelte-check mypy pyright basedpyright ty phpstan psalm",
        Purpose.BUILD: "gcc g++ cc clang clang++ javac rustc ninja cmake webpack esbuild msbuild",
        Purpose.FORMAT: "prettier black isort gofmt gofumpt goimports rustfmt clang-format shfmt",
        Purpose.LOOK: """ls ll cat bat head tail less more grep egrep rg ag find fd tree wc sed awk
            cut sort uniq tr jq yq diff cmp file stat du df pwd which type whereis whoami date ps
            pgrep lsof printenv strings xxd od hexdump nl xargs basename dirname realpath readlink
            echo printf man test [ [[ read uname dir Get-Content Get-ChildItem Select-String""",
        Purpose.CHORE: """cd pushd popd export unset set source . sleep wait true false : exit rm
            rmdir mkdir cp mv ln touch chmod chown kill pkill killall tee open trap for while until
            if elif fi done case esac""",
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
_RUNNERS = _table(
    {
        "one task": """npm pnpm yarn bun deno mise task cargo go dotnet swift mix composer turbo nx
            bazel zig flutter dart lein stack cabal hatch poe pdm poetry uv pip pip3 bundle rails
            artisan manage.py playwright cypress ng next vite astro meson dune forge gleam pixi""",
        "many tasks": "make gmake just rake gradle gradlew mvn mvnw sbt xcodebuild",
    }
)
_INTERPRETER = r"(?:python[\d.]*|py|node|tsx|ts-node|ruby|perl|php|bash|sh|zsh|pwsh)$"
# What only starts the command after it.
_WRAPPER = (
    r"(?:\w+=\S*|env|sudo|time|nice|nohup|exec|command(?! -[vV])|g?timeout(?: -\S+)* \d\S*"
    r"|xvfb-run|cross-env|npx|bunx|pnpx|uvx|rtk(?: proxy| err| (?:test|lint)(?= \w+ \w))?"
    r"|(?:\S+ (?:exec|x)|(?:doppler|op|dotenvx) run|dotenv)(?: \S+)*? --"
    r"|(?:uv|poetry|pipenv|pdm|coverage) run|(?:bundle|pnpm|npm|yarn) (?:exec|dlx)"
    r"|docker[ -]compose (?:exec|run)(?: -\S+)* \S+|docker exec(?: -\S+)* \S+"
    r"|\S*python[\d.]* -m)(?: (?:--(?:with|extra|group|python|project|directory) \S+|-\S+))* "
)
_STARTS = _words("run exec x dlx")
_TAKES_VALUE = _words(
    """-C -f -F -j -p -w -pl --filter --prefix --cwd --dir --workspace workspace --project
    --manifest-path -scheme -project -workspace -destination -configuration -sdk"""
)
_READS = _words(
    """status log diff show blame branch remote ls-files ls-tree ls-remote rev-parse rev-list grep
    cat-file describe shortlog reflog merge-base config list ls view logs inspect ps doc env version
    info help why outdated checks search api"""
)
_ONLY_ASKS = ("--help", "-h", "--version", "--collect-only", "--listTests", "--list", "--no-run")


def is_test(command: str) -> bool:
    """Whether any step of it runs tests."""
    return any(describe(step)[1] == Purpose.TEST for step in steps_of(command))


def describe(step: Step) -> tuple[str, str]:
    """Its name, which is the same whatever its arguments, such as `go test`; and its purpose."""
    if _PROGRAMS.get(step.words[0]) in (Purpose.LOOK, Purpose.CHORE):
        return step.words[0], _PROGRAMS[step.words[0]]
    return _describe(*own_words(step))


@lru_cache(maxsize=512)
def _describe(path: str, *given: str) -> tuple[str, str]:
    arguments = [*given]
    program = path.replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
    if re.match(_INTERPRETER, program):
        if "--test" in arguments:
            return f"{program} --test", Purpose.TEST
        if not arguments or arguments[0].startswith("-"):
            return program, Purpose.OTHER
        program, arguments = arguments[0].rstrip("/").rpartition("/")[2], arguments[1:]
    if "=" in path:
        return "", Purpose.CHORE
    name, purpose = _named(program, arguments)
    return name, Purpose.LOOK if any(word in _ONLY_ASKS for word in arguments) else purpose


def is_inline_script(name: str) -> bool:
    """Whether a step of this name is an interpreter that was handed its program."""
    return bool(re.match(_INTERPRETER, name))


def is_runner(name: str) -> bool:
    """Whether a step of this name is a task of a build tool or package manager."""
    return name.partition(" ")[0] in _RUNNERS


def names_for(purpose: str) -> list[str]:
    """Words of which each command with this purpose has one."""
    names = [name for table in (_PROGRAMS, _TASKS) for name in table if table[name] == purpose]
    return names + {Purpose.BUILD: ["make"], Purpose.TYPES: ["check"]}.get(purpose, [])


def own_words(step: Step) -> list[str]:
    """Without variables, and without what only starts it, such as `npx` or `uv run`."""
    if step.words[0] in _PROGRAMS or (step.words[0] in _RUNNERS and _STARTS.isdisjoint(step.words)):
        return [*map(unquoted, step.words)]
    line = " ".join(word.replace(" ", "_") for word in step.words[:40])
    start = 0
    while wrapper := re.compile(_WRAPPER).match(line, start):
        start = wrapper.end()
    return [unquoted(word) for word in step.words[line.count(" ", 0, start) :]]


def _named(program: str, arguments: list[str]) -> tuple[str, str]:
    if program in _RUNNERS:
        return _task(program, arguments)
    if program in _PROGRAMS:
        if arguments[:1] == ["format"] and _PROGRAMS[program] == Purpose.LINT:
            return f"{program} format", Purpose.FORMAT
        return program, _PROGRAMS[program]
    if program == "command":
        return program, Purpose.LOOK
    words = _leading(_positional(arguments), 1 if program == "git" else 2)
    name = " ".join([program, *words])
    if any(word in _READS for word in words):
        return name, Purpose.LOOK
    is_script = re.search(r"\.(?:sh|py|[cm]?[jt]s|rb|ps1|bat)$", program)
    purpose = _purpose_of_task(program if is_script else "".join(words[:1]))
    is_plain = purpose in (Purpose.TEST, Purpose.BUILD, Purpose.LINT) and program != "git"
    return name, purpose if is_plain else Purpose.OTHER


def _task(runner: str, arguments: list[str]) -> tuple[str, str]:
    words = _positional(arguments)
    if words[:1] in (["run"], ["run-script"], ["task"]) and runner in ("go", "cargo", "dotnet"):
        return " ".join([runner, *words[:2], *_leading(words[2:], 1)]), Purpose.OTHER
    is_script = words[:1] in (["run"], ["run-script"], ["task"])
    words = words[is_script:]
    if words[:1] and _PROGRAMS.get(words[0]) in Purpose.CHECKS:
        return _named(words[0], words[1:])
    is_group = words[:1] in (["mod"], ["pip"], ["tool"])
    tasks = words if _RUNNERS[runner] == "many tasks" else words[: 1 + is_group]
    name = " ".join([runner, *["run"] * (is_script and runner == "bun"), *tasks])
    if not is_script and tasks[-1:] and tasks[-1] in _READS:
        return name, Purpose.LOOK
    if name in ("cargo check", "deno check"):
        return name, Purpose.TYPES
    purposes = [*map(_purpose_of_task, tasks)] or [Purpose.BUILD if "make" in runner else ""]
    if runner.startswith("mvn") and "verify" in tasks:
        return name, Purpose.TEST
    known = (*Purpose.CHECKS, *[Purpose.INSTALL] * (not is_script))
    return name, next((purpose for purpose in known if purpose in purposes), Purpose.OTHER)


def _purpose_of_task(task: str) -> str:
    """Its first telling word decides: `build:test` builds, and `check-types` checks types."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z\d]+", task.rpartition("/")[2])]
    found = [_TASKS[word] for word in sorted(words, key="check".__eq__) if word in _TASKS]
    return found[0] if found else Purpose.OTHER


def _positional(arguments: list[str]) -> list[str]:
    """The arguments that are neither options nor the values of those that we know."""
    return [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if word[:1] not in "-+" and "=" not in word and _TAKES_VALUE.isdisjoint((before, word))
    ]


def _leading(words: list[str], most: int) -> list[str]:
    """The subcommands that they begin with."""
    plain = [bool(re.fullmatch(r"[a-z][a-z:_-]*", word)) for word in words[:most]]
    return words[: [*plain, False].index(False)]
