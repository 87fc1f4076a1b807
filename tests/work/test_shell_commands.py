import pytest

from mempalace.work.shell.commits import commits_made
from mempalace.work.shell.git_commands import (
    added_paths,
    may_commit_or_discard,
)
from mempalace.work.shell.outcomes import judge_command, runs_of
from mempalace.work.shell.purposes import describe, is_test
from mempalace.work.shell.syntax import simple_commands, steps_of

TESTS = [
    "pytest -q",
    "cd api && uv run --with x python -m pytest tests/test_a.py 2>&1 | tail -20",
    ".venv/bin/python -m unittest discover",
    "python manage.py test shop",
    "CI=1 npm test -- --watch=false",
    "npm run test:unit -- src/a.ts",
    "pnpm --filter web test",
    "yarn workspace web jest",
    "npx vitest run",
    "pnpm exec playwright test",
    "node --test",
    "cargo +nightly test -p core",
    "cargo nextest run",
    "env GOCACHE=/tmp/x timeout 60 go test ./...",
    "mise exec -- go test ./...",
    "mise run test:ci",
    "make -C server clean test",
    "./gradlew :app:testDebugUnitTest",
    "mvn -q clean verify",
    "dotnet test",
    "bundle exec rspec spec/a_spec.rb",
    "bin/rails test",
    "mix test",
    "swift test",
    "xcodebuild -scheme Shop test",
    "vendor/bin/phpunit",
    "docker compose exec -T web pytest",
    "bash scripts/run_tests.sh",
    "for p in a b; do go test ./$p; done",
    r"& .\.venv\Scripts\python.exe -m pytest -q",
    r'& "C:\Program Files\Python312\Python.EXE" -X utf8 -m pytest tests\ 2>$null',
    r"& 'C:\My Tools\uv.exe' run pytest",
    r".\GRADLEW.BAT test",
    r"call mvnw.cmd verify",
    "npx.cmd vitest run",
    "py -3.12 -m pytest",
    r"py -3 scripts\run_tests.py",
    r".\Run-Tests.PS1",
    r"powershell -ExecutionPolicy Bypass -File .\scripts\test.ps1",
    "Invoke-Pester",
    "dotnet `\r\n  test `\n  --no-build",
    "$env:CI = 'a b'; npm test",
    "set CI=1 && npm test",
    "cd api\\; pytest",
    r'cd "C:\my shop\"; pytest -k "a"',
    "$out = & npm test 2>&1",
    "try { npm test } finally { Pop-Location }",
    "if (Test-Path x) { npm test }",
    'cmd /c "cd /d C:\\shop & npm test"',
    "CMD.EXE /C npm test",
    'pwsh -NoProfile -Command "& { npm test }"',
    "bash -lc 'cd api && pytest'",
    "cd api; and pytest",
]
OTHERS = [
    "",
    "test -f a.txt",
    "grep -rn pytest .",
    "cat test.sh",
    "echo 'npm test'",
    'git commit -m "Fix\n\npytest passes"',
    "cat > run.sh <<'EOF'\npytest\nEOF",
    "git checkout test",
    "pip install pytest",
    "npm install -D jest",
    "pytest --version",
    "pytest --collect-only",
    "npm run build:test",
    "go run ./cmd/test",
    "ls # ; pytest",
    "git commit -m @'\nIt's done\n\npytest passes\n'@",
    'Write-Host "say `"a; pytest `" now"',
    r"Get-Content .\test.ps1",
    "$env:RUNNER = 'pytest'",
    r"find . -exec echo {} \; pytest",
    "docker run shop bash -c 'pytest'",
]
CARGO_OK = "test result: ok. 3 passed; 0 failed; finished in 0.1s"
GO_OK, GO_FAIL = "ok  \tshop/cart\t0.3s", "--- FAIL: TestCart (0.1s)\nFAIL\tshop/cart\t0.3s\nFAIL"


@pytest.mark.parametrize("command", TESTS + OTHERS)
def test_a_run_of_tests_is_known_in_any_toolchain(command):
    assert is_test(command) == (command in TESTS)


@pytest.mark.parametrize(
    ("command", "name", "purpose"),
    [
        ("uv run ruff check --fix .", "ruff", "lint"),
        ("ruff format .", "ruff format", "format"),
        ("npx tsc --noEmit", "tsc", "type check"),
        ("pnpm run check-types", "pnpm check-types", "type check"),
        ("cargo clippy --all-targets", "cargo clippy", "lint"),
        ("make", "make", "build"),
        ("npm ci", "npm ci", "install"),
        ("docker compose up -d db", "docker compose up", "other"),
        ("gh pr view 12", "gh pr view", "look"),
    ],
)
def test_a_step_has_a_name_that_its_arguments_do_not_change(command, name, purpose):
    assert describe(steps_of(command)[0]) == (name, purpose)


@pytest.mark.parametrize(
    ("command", "exit", "output", "outcomes"),
    [
        ("go test ./... 2>&1 | tail -5", "passed", GO_FAIL, "failed"),
        ("go test ./... 2>&1 | tail -5", "passed", GO_OK, "passed"),
        ("go test ./... | head -2", "passed", f"{GO_OK}\n{GO_OK}", "unknown"),
        ("go test ./... | grep ^ok", "passed", GO_OK, "unknown"),
        ("go test ./... | grep -E 'FAIL|ok'", "passed", GO_OK, "passed"),
        ("go test -run X | tail", "passed", f"{GO_OK} [no tests to run]", "unknown"),
        ("pytest || true", "passed", "=== 1 failed, 8 passed in 0.2s ===", "failed"),
        ("pytest | tail -1", "passed", "8 passed, 1 error in 0.2s", "failed"),
        ("pytest | tail -1", "passed", "8 passed, 1 xfailed in 0.2s", "passed"),
        ("pytest | tail -3", "passed", "something else", "unknown"),
        ("pytest | grep FAILED", "failed", "Exit code 1", "unknown"),
        ("pytest > log.txt; true", "passed", "", "unknown"),
        ("pytest", "interrupted", "8 passed in 0.2s", "unknown"),
        ("npx jest | tail", "passed", "Tests:       2 failed, 9 passed, 11 total", "failed"),
        ("npx vitest run | tail", "passed", " Tests  \x1b[31m1 failed\x1b[0m | 3 passed", "failed"),
        ("bun test | tail", "passed", "error: expected in a test\n 9 pass\n 0 fail", "passed"),
        ("cargo test | tail", "passed", "test result: FAILED. 3 passed; 1 failed;", "failed"),
        ("cargo test | tail", "passed", "test result: ok. 3 passed; 0 failed;", "passed"),
        ("rspec | tail", "passed", "12 examples, 1 failure", "failed"),
        ("mvn test | tail", "passed", "Tests run: 5, Failures: 1, Errors: 0", "failed"),
        ("# nothing", "passed", "", ""),
        ("npm test", "passed", "error: expected in a test", "passed"),
        ("go build ./... 2>&1 | head", "passed", "(Bash completed with no output)", "passed"),
        ("go build ./... 2>&1 | head", "passed", "cart.go:4:2: undefined: total", "failed"),
        ("go build 2>/dev/null | head", "passed", "", "unknown"),
        ("npx tsc | head", "passed", "a.ts(3,1): error TS2304: Cannot find name 'x'.", "failed"),
        ("./deploy.sh | tail", "passed", "Uploading", "unknown"),
        ('make; echo "exit=$?"', "passed", "exit=2", "failed"),
        ('make; echo "exit=$?"', "passed", "compiling\nexit=0", "passed"),
        ('make | tail; echo "exit=$?"', "passed", "compiling\nexit=0", "unknown"),
        ("set -o pipefail; make | tail", "passed", "compiling", "passed"),
        ("go build && go test | tail", "passed", GO_FAIL, "passed failed"),
        ("go build && go test", "failed", f"Exit code 1\n{GO_FAIL}", "passed failed"),
        ("(go build && go test) | tail", "passed", "cart.go:4:2: undefined: x", "unknown unknown"),
        ("cd gone && make", "failed", "Exit code 1\ncd: gone: No such file or dir", "unknown"),
        ("make && grep x out", "failed", "Exit code 1", "unknown"),
        ("mypy | tail; echo --; pytest", "passed", "Found 2 errors\n--\n.", "failed passed"),
        ("pytest | Select-Object -Last 3", "passed", "8 passed in 0.2s", "passed"),
        ("pytest | select -last 3", "passed", "1 failed, 8 passed in 0.2s", "failed"),
        ("go test | Select-Object -First 2", "passed", f"{GO_OK}\r\n{GO_OK}", "unknown"),
        ("go test | Select-String 'ok|fail'", "passed", GO_OK, "passed"),
        ("go test | findstr ok", "passed", GO_OK, "unknown"),
        ("tsc | Out-Null", "passed", "", "unknown"),
        ("tsc 2>$null | Out-String", "passed", "", "unknown"),
        ("tsc *>&1 | Out-String", "passed", "", "passed"),
        ('make | Out-Null; Write-Host "exit $LASTEXITCODE"', "passed", "exit 0", "passed"),
        ('make; "exit: $LASTEXITCODE"', "passed", "exit: 2", "failed"),
        ("make; $LASTEXITCODE", "passed", "compiling\r\n1\r\n", "failed"),
        ("make | select -First 1; echo $LASTEXITCODE", "passed", "compiling\n0", "unknown"),
        ("make | Out-Null; exit $LASTEXITCODE", "failed", "Exit code 2", "failed"),
        ("make; if ($?) { ./ship }", "passed", "compiling", "passed passed"),
        ("make; if ($?) { ./ship } else { echo no }", "passed", "no", "unknown unknown"),
        ("make\nif ($LASTEXITCODE -ne 0) { exit 1 }\n./ship", "passed", "x", "passed passed"),
        ("make; and ./ship", "passed", "compiling", "passed passed"),
        ("make; or true", "passed", "compiling", "unknown"),
        ("bash -lc 'make && ./ship'", "passed", "compiling", "passed passed"),
        ("bash -lc 'make' | tail -1", "passed", "compiling", "unknown"),
        ('cmd /c "make & ./ship"', "passed", "compiling", "unknown passed"),
        (r".venv\Scripts\Activate.ps1; $env:A = 1; pytest", "passed", ".", "passed"),
        ("timeout 60 npx tsc | tail", "passed", "", "unknown"),
        ("timeout -s KILL 60 go test ./... | tail", "passed", GO_OK, "unknown"),
        ("timeout 60 pytest | tail", "passed", "8 passed in 0.2s", "passed"),
        ("timeout 60 npx tsc", "passed", "", "passed"),
        ("nohup make &", "passed", "", "unknown"),
        ("make && pytest & sleep 9", "passed", "8 passed in 0.2s", "unknown unknown"),
        ("(make &); ./ship", "passed", "", "unknown passed"),
        ("Start-Process make", "passed", "", "unknown"),
        # No exit code was recorded.
        ("tsc", "unknown", "Script completed", "unknown"),
        ("./ship", "unknown", "8 passed in 0.2s", "unknown"),
        ("pytest", "unknown", "...\n8 passed in 0.2s\n", "passed"),
        ("pytest", "unknown", "1 failed, 8 passed in 0.2s", "failed"),
        ("pytest", "unknown", "error: expected in a test\n....", "unknown"),
        ("jest", "unknown", "Tests: 9 passed\nTime: 1 s\nRan all test suites.", "passed"),
        ("go test ./...", "unknown", GO_OK, "unknown"),
        ("go test ./cart", "unknown", GO_OK, "passed"),
        ("cargo fmt && cargo test", "unknown", CARGO_OK, "passed passed"),
        ("cargo test", "unknown", f"{CARGO_OK}\n  Running tests/b.rs", "unknown"),
        ("cargo test", "unknown", f"{CARGO_OK}\nScript running with cell ID 8", "unknown"),
        ("cargo test", "unknown", f"Process running with session ID 7\n{CARGO_OK}", "unknown"),
        ("cargo test a && cargo test b", "unknown", CARGO_OK, "unknown unknown"),
        ("cargo test", "unknown", "  Finished `test` profile target(s) in 1s", "unknown"),
        ("cargo check", "unknown", "  Finished `dev` profile target(s) in 1s", "passed"),
        ("cargo check", "unknown", "error: could not compile `shop`", "failed"),
        ("mise run lint", "unknown", "All checks passed!\n[lint:js] eslint .", "unknown"),
        ("mise run lint", "unknown", "done\nFinished in 6.3s", "passed"),
        ("mise run lint", "unknown", "Finished in 6.3s\n[lint] ERROR task failed", "failed"),
    ],
)
def test_an_exit_code_speaks_only_for_the_steps_that_could_set_it(command, exit, output, outcomes):
    assert [run.outcome for run in runs_of(command, exit, output)] == outcomes.split()


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        (r"Set-Location -Path 'C:\my shop\api'; make", "C:/my shop/api"),
        (r"cd web && cd /d D:\shop\ && make", "D:/shop"),
        (r"cd my\ shop && make", "my shop"),
        ("Push-Location web; npm ci; Pop-Location; make", ""),
        ("cd api; (cd web && npm ci); make", "api"),
        ("cd api; bash -c 'cd web'; make", "api"),
        ("cd api && sh -c 'cd web && make'", "api/web"),
        ("cd api && cd web && cd - && make", "api"),
    ],
)
def test_a_step_knows_its_folder(command, folder):
    assert steps_of(command)[-1].folder == folder


@pytest.mark.parametrize(
    "command",
    [
        "git commit -q -m @'\nIt's done\n\nSay \"why\"; (twice\n'@",
        'git add .; git commit -q -m @"\r\nIt\'s done\r\n"@; git push',
        "$text = @'\nIt's done\n'@\ngit commit -q -m $text",
        "@'\nIt's done\n'@ | git commit -q -F -",
        "git commit -q `\n  -m 'It''s done'",
        'git commit -q -m "It\'s done`n`nAt last"',
        r"git commit -q -m 'It'\''s done'",
    ],
)
def test_a_message_is_read_in_any_quoting(command):
    assert [each.subject for each in commits_made(command, "", "passed")] == ["It's done"]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("gh api user | head", '{"id": 7}'),
        ("gh api user | head", ""),
        ("gh api user | jq .id", "null\ngh: Bad credentials (HTTP 401)"),
        ("gh api user 2>/dev/null | jq .id", "null"),
        ("docker ps | tail", "Cannot connect to the Docker daemon"),
        ("git log lids | head", "Schwerwiegend: mehrdeutiges Argument"),
        ("docker exec -d web pytest", ""),
        ("docker compose run --rm --detach web pytest", "1a2b3c4"),
        ("pytest & disown", ""),
        ("for d in $CHANGED; do make; done", ""),
        ("if (Test-Path tests) { pytest }", ""),
        ("try { pytest } catch { Write-Host no }", "no"),
        ("try { pytest } finally { Pop-Location }", "collected 3 items"),
        ("if false; then if true; then :; fi; make; fi", ""),
    ],
)
def test_a_step_has_not_passed_if_it_may_have_failed_or_never_finished(command, output):
    runs = judge_command(command, "passed", output)
    told = [run.outcome for run in runs if " " in run.name or run.name in ("pytest", "make")]
    assert told == ["unknown"]


@pytest.mark.parametrize("command", ["! pytest", "make -n test", "gradle test --dry-run"])
def test_a_negated_or_dry_run_is_no_test(command):
    assert not is_test(command)


def test_commands_are_found_in_pipes_and_substitutions_but_not_in_texts():
    line = "A=$(date -u) make | tee 'a; b' # && rm\ncat <<E && ls\nrm x\nE\necho $((1 << n))\npwd"
    commands = simple_commands(line)
    assert [each.words[0] for each in commands if each.words[0].isalpha()] == [
        "date", "tee", "cat", "ls", "echo", "pwd",
    ]  # fmt: skip
    assert [each.words for each in commands if each.here_document == "rm x"] == [["cat"]]


def test_each_quiet_commit_has_its_own_message():
    one = 'git commit -qm "$(cat <<\'EOF\'\nSay "{}" (twice\n\ngit commit -m no\nEOF\n)"'
    line = f"{one.format('a')} && sudo git -C $(pwd) commit -q --message=B; {one.format('c')}"
    subjects = [each.subject for each in commits_made(line, "", "passed")]
    assert subjects == ['Say "a" (twice', "B", 'Say "c" (twice']


def test_added_paths_are_whole_words():
    commands = simple_commands("git add -f 'my file.py' \\\n src/ 2>/dev/null; echo git add b")
    assert added_paths(commands) == ["my file.py", "src/"]


@pytest.mark.parametrize(
    ("command", "is_taking"),
    [
        ("timeout 5 /usr/bin/git -C x stash", True),
        ("git reset --hard HEAD", True),
        ("git checkout main -- a.py", True),
        ("git checkout .", True),
        ("jj new", True),
        ("bash -lc 'make && git commit -am A'", True),
        ("sh <<E\ngit restore a.py\nE", True),
        ('pwsh.exe -Command "git stash"', True),
        ("git checkout -b topic", False),
        ("echo 'then git commit'", False),
    ],
)
def test_commands_that_may_take_edits(command, is_taking):
    assert may_commit_or_discard(command) == is_taking
