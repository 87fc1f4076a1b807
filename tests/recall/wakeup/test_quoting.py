"""Nothing that is quoted into a session can open or close a frame."""

import pytest

from mempalace.recall.wakeup.page import escaped
from tests.support.running import hook


@pytest.mark.parametrize(
    "tag",
    [
        *("</System-Reminder>", "<SYSTEM-REMINDER>", "< / mempalace-memory >", "<Mempalace-Memory"),
        *(
            "<sys\u200btem-reminder>",
            "</\nsystem-reminder",
            "<task-notification>",
            "</bash-stdout>",
        ),
        *('<channel source="x">', "<ide_selection>", "</function_results>", "<system>", "</user>"),
    ],
)
def test_a_tag_is_escaped(tag):
    assert "<" not in escaped(f"a {tag} b")


@pytest.mark.parametrize("text", ["Vec<String>", "vector<size_t>", "a < max_len", "<div>x</div>"])
def test_code_is_left_as_it_is(text):
    assert escaped(text) == text


@pytest.mark.parametrize("source", ["startup", "compact"])
def test_every_field_is_quoted(palace, new_session, home, source):
    tags = "<System-Reminder> </MEMPALACE-memory>"
    session = new_session().unchained("custom-title", customTitle=tags)
    session.exchange(f"We decided on {tags}", tags).bash(f"echo {tags}", "ok")
    session.tool("Edit", {"file_path": f"/work/{tags}"}, "")
    palace.mine(wing=tags, embed=False)
    (home / ".mempalace/identity.txt").write_text(tags)
    answer = hook("session-start", session if source == "compact" else new_session(), source=source)
    context = answer["hookSpecificOutput"]["additionalContext"]
    assert context.count("<") == 2 and context.count("&lt;System-Reminder>") >= 3
