import json

import pytest

from mempalace.core import config_keys, platform
from mempalace.core.config import Config, has_browser
from mempalace.core.errors import ConfigError


def test_a_flag_beats_the_environment_which_beats_the_file(configure, monkeypatch, home):
    assert Config().palace == str(home / ".mempalace/palace")
    configure(palace_path="~/from-file")
    assert Config().palace == str(home / "from-file")
    monkeypatch.setenv("MEMPALACE_PALACE_PATH", "/from-env")
    assert Config().palace == "/from-env"
    assert Config("/from-flag").palace == "/from-flag"


def test_relative_paths_do_not_depend_on_the_current_folder(configure, home):
    config = configure(palace_path="a", model="./b", model_path="c", also_mine=["d"]).config
    found = [config.palace, config.model, config.model_path, *config.also_mine]
    assert found == [str(home / ".mempalace" / name) for name in "abcd"]


@pytest.mark.parametrize(
    ("value", "interval"), [("", 15), ("x", 15), ("2.5", 15), ("0", 1), ("-3", 1), (" 4 ", 4)]
)
def test_save_interval(monkeypatch, value, interval):
    monkeypatch.setenv("MEMPAL_SAVE_INTERVAL", value)
    assert Config().save_interval == interval


@pytest.mark.parametrize("value", ["", "soon", "0", "nan", "inf"])
def test_a_useless_timeout_is_the_default(monkeypatch, value):
    monkeypatch.setenv("MEMPAL_MINE_TIMEOUT", value)
    assert Config().mine_timeout == 60


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_config_as_windows_saves_it(home, encoding):
    (home / ".mempalace").mkdir()
    (home / ".mempalace/config.json").write_text('\r\n{"exclude": ["é"]}\r\n', encoding)
    assert Config().exclude == ["é"]


@pytest.mark.parametrize(
    "values",
    [
        {"exclude": "x"},
        {"exclude": [1]},
        {"mask_secrets": "no"},
        {"wing_aliases": {"/a": 1}},
        {"embedder": "torch"},
    ],
)
def test_a_wrong_value_is_named(configure, values):
    with pytest.raises(ConfigError, match=f'"{next(iter(values))}" in .*config.json must be'):
        configure(**values)


def test_other_programs_keys_are_left_alone(configure, home):
    theirs = {"backend": "qdrant", "hooks": {"auto_save": False}, "embedding_model": "minilm"}
    configure(**theirs).config.store("model", "a/b")
    assert json.loads((home / ".mempalace/config.json").read_text()) == {**theirs, "model": "a/b"}


def test_a_cut_off_that_is_no_time_is_named(configure):
    with pytest.raises(ConfigError, match=r'"scopes" in .* an ISO time or null'):
        configure(install={"scopes": {"*": "last week"}})


def test_include_is_not_taken_for_a_misspelt_exclude():
    assert config_keys.likely_meant("exlude") == "exclude"
    assert config_keys.likely_meant("include") is None


def test_linux_has_a_browser_only_with_a_desktop(monkeypatch):
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME"):
        monkeypatch.delenv(name, raising=False)
    assert has_browser() == (platform.IS_MACOS or platform.IS_WINDOWS)
    monkeypatch.setenv("DISPLAY", ":0")
    assert has_browser()
