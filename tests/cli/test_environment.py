from tests.support.running import hook, run


def test_another_projects_pythonpath_does_not_replace_our_libraries(model, session, home):
    for name in ("click", "numpy", "json"):
        (home / "other" / name).mkdir(parents=True)
        (home / "other" / name / "__init__.py").write_text("raise ImportError('not ours')")
    env = {"PYTHONPATH": str(home / "other"), "MEMPAL_SAVE_INTERVAL": "1"}
    answer = hook("stop", session.exchange("The walrus?"), env)
    assert "searchable by meaning" in answer["systemMessage"]
    assert "The walrus?" in run("search", "sea mammal", env=env).stdout
