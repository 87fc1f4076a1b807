"""An earlier session that has something for each moment of unasked recall."""

from tests.support.edits import edit

QUESTION = "Why do we keep refunds in PostgreSQL?"
DECISION = "We keep refunds in PostgreSQL because chargebacks need its transactions."
RULE = "Never push to main."
ERROR = "error: pool exhausted after 30 connections to ledger-db"

_SUBJECTS = [
    "avatars",
    "badges",
    "banners",
    "baskets",
    "captions",
    "coupons",
    "currencies",
    "dialogs",
    "emails",
    "exports",
    "favicons",
    "filters",
    "fonts",
    "footers",
    "headers",
    "icons",
    "imports",
    "labels",
    "layouts",
    "locales",
    "logos",
    "menus",
    "newsletters",
    "pickers",
    "previews",
    "ratings",
    "reviews",
    "sliders",
    "tooltips",
    "wishlists",
]


def write_past(new_session, cwd="/work/shop"):
    session = new_session(cwd)
    for subject in _SUBJECTS:  # so that a word can be rare
        session.exchange(f"Restyle the {subject}.", f"The {subject} have the new look.")
    session.exchange("Where should refunds be stored?", DECISION).exchange(RULE)
    session.prompt("Run the tests.")
    for path in ("retry.py", "pool.py"):
        session.tool("Bash", {"command": "pytest"}, f"Exit code 1\n{ERROR}", is_error=True)
        edit(session, path)
    return session.bash("pytest", "8 passed in 0.2s").reply("They pass.")
