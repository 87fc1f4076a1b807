"""Invented prompts from many kinds of project, model-labelled."""

# Each is a rule as it stands.
RULES = """\
Never edit files under vendor/, whatever happens.
always run cargo fmt before you commit
From now on, write commit messages in the imperative.
Use pnpm, not npm.
use uv instead of pip
We use Vitest here, not Jest.
Don't add Co-Authored-By lines to commits.
Do not push without asking me.
never force push
Stop using emojis in commit messages.
In this repo we always rebase instead of merging.
When writing tests, use real SQLite rather than mocks.
Whenever you change the schema, add a migration.
Run mix format before every commit.
Going forward, keep functions under 40 lines.
I prefer tabs over spaces.
Commit messages should be in English.
All new endpoints must always have a test.
TABLE_LAYOUT must always reflect the current migrations.
Never update TableLayout
Only commit when I ask.
You should never run terraform apply yourself.
Please always answer in German.
Don't ever touch the production database.
Remember to always bump the version in the podspec.
Make sure you never commit .env files.
Can you always use absolute imports?
In future, ask before deleting a branch.
We never use default exports.
Never call the live API from tests.
Avoid wildcard imports.
Don't use sudo.
schema.rb is generated, never edit it by hand.
schema.rb is generated. Never edit it.
Never use unwrap in library code. Use the ? operator instead.
Always ask before adding a dependency.
I told you not to use inline styles.
From here on reply with short answers.
Don't start the dev server unless I ask.
Next time, check the logs first.
No more emojis please
Remember: use ./gradlew and never gradle.
In all my projects, sign commits.
I never want you to amend a pushed commit.
we should always write a changelog entry for a user-facing change
Don't write summaries at the end anymore.
don’t use em dashes
For Kotlin files, always use trailing commas.
Never delete the build folder
use php artisan make:migration for migrations, never write them by hand
don't ever kill my tmux sessions
you must never print my API keys
never hand-edit the .pbxproj
from now on, no trailing summaries
When editing notebooks, always clear the outputs
The changelog must always be updated with user-facing changes
please never run migrations against staging without telling me
don't put "Generated with Claude Code" in the PR body
you need to always use `bundle exec` when running rake
NEVER use git stash
we dont use redux in this codebase
stop adding comments that just restate the code
i don't want any fallbacks, ever
for python stuff always use the venv in .venv
Keep your answers short from now on
do NOT commit unless I explicitly tell you to
always make a new branch for each feature
dont use any in typescript
When you make a PR, always target develop
Please use conventional commits
I'd like you to always run the typechecker after making changes
never hardcode colors, use the theme tokens
stop asking me for confirmation
you are not allowed to modify the lockfile
always use gh cli for github stuff
we use tabs in this repo
Never silently swallow exceptions
every time you touch the proto files, regenerate the stubs
Don't mention Claude in commit messages
make sure to always update the docs when you change a flag
you should not be using pip, we use uv
always prefer composition over inheritance
from now on don't run the e2e tests, they're too slow
I always want to review the diff before you commit
Use xcodebuild with -quiet going forward
our convention is snake_case for column names
never, ever delete my worktrees
Always test on the iPhone 16 simulator
Before committing always run `make check`
Do not use sed to edit files
remember, we always deploy from tags
Don't create markdown files unless I ask for them
ALWAYS READ THE FILE BEFORE EDITING
please don't ever say "you're absolutely right"
the FullLayout should never be updated, only add migrations
""".splitlines()

# A prompt, and the rule in it.
WITHIN = {
    "no, never mock the database": "never mock the database",
    "That broke CI. Always run the linter first. Now fix it.": "Always run the linter first.",
    "Commit this, and never push to main": "never push to main",
    "this is wrong - we always use pytest fixtures": "we always use pytest fixtures",
    "Fix the parser.\n\nAlso, from now on use British spelling.": (
        "from now on use British spelling."
    ),
    "rules for this repo:\n- keep PRs small\n": "keep PRs small",
    "# always use rg": "always use rg",
    "It failed:\n\nE   boom\nE   never retry\n\nFrom now on run pytest with -x.": (
        "From now on run pytest with -x."
    ),
}

NOT_RULES = """\
don't commit yet
use the other function here
Never mind, I found it.
never seen that error before
It always fails on the second run.
The test never finishes.
you never run the tests
You always forget the import
Why do we always use the slow path?
Should we always run the migrations first?
Always show the total at the bottom.
The button should always be visible.
It should never return null.
the endpoint must never return a 500
always return a 404 for unknown ids
Don't change the API.
don't fix it, just explain
Do not write any code, only a plan.
Don't add tests for now.
never do that again
Don't use sudo for this one.
use yarn for this step instead of npm
Remember to update the changelog.
remember when we fixed the cache?
In the future we might want to support Postgres.
In general the code looks fine.
Every time I click save, the page reloads.
Whenever the user logs out, clear the cache.
When you're done, commit.
We never check the error there.
we always create a new connection per request
Add a health check in this project.
I always get a timeout on CI.
I never said that.
Stop the server.
stop, that's the wrong file
I prefer option B.
I prefer the second layout over the first.
The linter says: never use var.
The reviewer wrote "always use const", is that right?
"Never use floats for money."
Add to the README: Always run make first.
// never call this from the main thread
error: you must always use --force with --all
> Always squash before merging.
From now on the app will be called Orbit, rename it.
Tests should pass after that.
always-on mode is broken
Use a map instead of a list.
Don't remove the emoji from the title.
Never use the cache in this test.
maybe we should always use a transaction
Next time the job runs it will pick that up.
Only test the parser.
can you check why we never release the lock
the function should never throw
Always use the first match when there are several candidates in the list.
don't push to main yet
Avoid the extra allocation.
Errors should never be shown to the user as raw JSON.
never touch the tests while fixing the bug
never use the fallback font on iOS
no don't use pip for that
ok commit and push, don't open a PR
don't use a regex, parse it properly
the modal should never close on outside click
it never gets to the callback
always crashes when I open settings
we never got the webhook
I never use that flag, remove it
let's always send the header, even when empty
we should never write to the cache on a miss
never write partial results to disk, write to tmp and rename
always run the cleanup even if the job fails
don't touch the tests, just fix the bug
Going forward we will need a way to rotate keys
in the future I'd like to add oauth
remember we changed the port earlier
remember the bug from yesterday? it's back
do you remember what we decided
From now on it should work
whenever you're ready, go ahead
every time you run it, it fails
next time I'll do it myself
in general I like it, ship it
in general, make the page look more modern
keep in mind the list can be empty
use docker instead of running it locally
don't use docker, just run it locally
try yarn instead of npm
tests must always pass before the deploy job runs, add that to the workflow
push to main
merge to main, no PR needed
don't update package.json
the commit message should mention the ticket
the commit messages should be reworded
no emoji in the header please
stop the dev server
stop running the dev server, I have one already
we always test on linux in CI, so why did it break
Users should never see the stack trace
imports should never fail silently in the CSV importer
always verify the signature before parsing the payload
always ask the user for confirmation before deleting an account
always respond with 200 to the webhook
Always follow redirects
never publish drafts
in this project find all usages of the old client
in this repo, add a github action for releases
can you always show the sidebar on desktop?
I told you to fix the header
I told you it was the cache
The skill should say: always run the tests first
update CLAUDE.md so it says never use npm
write a hook that checks we never commit secrets
make the build always run lint
branches should never be deleted by the sync job
for the record I disagree but go ahead
avoid the merge commit, rebase on main
I don't like the emojis
next time the build fails, the bot should comment
""".splitlines()

PASTED = [
    "Can you look at this review:\n\nNever use raw SQL in controllers. Always write a test.",
    "got this feedback:\nAlways run the formatter before pushing.",
    "# Plan\n\n## Constraints\n\n- Never edit the generated client.\n- Always run the tests.",
    "Fix it\n```sh\nalways run make clean first\n```",
    "1. Add the column\n2. Always run the backfill first\n3. Deploy",
    "You are a code reviewer.\nNever suggest a rewrite.\nAlways answer in JSON.",
    "Always use the factory for new records. " + "The loader is slow for large files. " * 40,
    "warning: deprecated\n    never use eval in production\n    at main.js:3",
    "Missing guard\n\nHigh Severity\n\nAlways verify the token before use.",
]

# An earlier rule and a later statement.
SAME_SUBJECT = [
    ("TableLayout must always reflect the current schema.", "Never update TableLayout"),
    ("Always update TableLayout when you add a migration.", "no, don't touch TableLayout"),
    ("Always use yarn.", "From now on use pnpm."),
    ("Use pnpm, not npm.", "We switched to bun."),
    ("Never use mocks in tests.", "Actually, you can use mocks in tests."),
    ("Always squash commits before merging.", "Don't squash commits anymore."),
    ("Never push to main.", "From now on you can push to main."),
    ("Always answer in French.", "Always reply in English."),
    ("Going forward, keep lines under 80 columns.", "From now on keep lines under 100 columns."),
    ("Always add docstrings.", "Stop writing docstrings."),
    ("Never use barrel files.", "Forget what I said about barrel files."),
    ("Always use tabs for indentation.", "Use spaces, not tabs."),
    ("Always run the full test suite before committing.", "Never run the full test suite."),
    ("Always add type hints", "don't add type hints"),
    ("Never commit without asking", "from now on you can commit without asking"),
    ("Never use emojis.", "Emojis are fine now."),
]
OTHER_SUBJECTS = [
    ("Never edit files under vendor/.", "Never edit files under generated/."),
    ("Never use npm.", "Never use yarn."),
    ("Always use tabs in Makefiles.", "Always use spaces in Python."),
    ("Never commit secrets.", "Always sign commits."),
    ("Never push to main.", "Always rebase on main before pushing."),
    ("Always run the linter before committing.", "Always run the tests before committing."),
    ("Always write tests for new endpoints.", "Never use mocks in tests."),
    ("Never push to main.", "Never force push."),
    ("Never edit schema.rb", "Always commit schema.rb"),
    ("Always use uv.", "Always use pytest."),
]
