"""A secret that its author forgets leaves the machines that have pulled it."""

from tests.support.inspecting import assert_sound, every_byte, said

MARKER = "zanzibar77"


def test_a_forgotten_secret_is_masked_where_it_was_pulled(machine, member, home):
    ann = machine("ann")
    session = ann.talk(f"Log in with {MARKER}.", f"{'pad ' * 197}{MARKER} it is")
    edit = {"file_path": "/work/shop/a.py", "old_string": "a", "new_string": MARKER}
    hunk = {"oldStart": 1, "lines": ["-a", f"+{MARKER}"]}
    session.tool("Edit", edit, "Done", toolUseResult={"structuredPatch": [hunk]})
    session.bash(f"git commit -m 'Use {MARKER}'", f"[main 1a2b3c4] Use {MARKER}")
    ann.save()
    ann.notes.add(f"It is {MARKER}.", wing="shop")
    ann.share("shop", archive=True)
    (bob := member("bob")).share("shop", archive=True)
    assert bob.texts(MARKER)

    ann.forget_matching(MARKER)
    ann.share()
    bob.share()
    bob.config.home = str(bob.folder)  # whose every file is then looked at
    assert MARKER.encode() not in every_byte(bob)
    assert said(bob, session) == said(ann, session) and len(bob.texts("forgotten")) > 3
    assert MARKER not in str(bob.work(session.session))
    assert_sound(bob)
