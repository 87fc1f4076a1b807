"""A palace gets the model that can read its talk."""

import shutil
import subprocess
import sys

import pytest

from mempalace import Palace
from mempalace.core.config import ENGLISH_MODEL, MULTILINGUAL_MODEL
from mempalace.core.locks import mine_palace_lock
from mempalace.core.progress import Progress
from mempalace.store import vectors
from mempalace.store.opening import open_for_writing
from tests.support.running import hook, run, run_json, wait_for_background

# In each language: a prompt about a slow page, three others, and a paraphrase of the first.
TALK = {
    "de": (
        "Die Startseite braucht ewig, bis sie endlich angezeigt wird.",
        "Bitte benenne die Spalte für das Geburtsdatum um.",
        "Schreib mir noch einen Absatz zur Lizenz in die Anleitung.",
        "Warum wurde die Rechnung gestern doppelt verschickt?",
        "langsame Ladezeit unserer Webseite beheben",
    ),
    "es": (
        "La portada tarda una eternidad en aparecer en el navegador.",
        "Cambia el nombre de la columna con la fecha de nacimiento.",
        "Escribe otro párrafo sobre la licencia para el manual.",
        "¿Por qué se envió ayer dos veces la misma factura?",
        "nuestro sitio web carga demasiado lento",
    ),
    "ja": (
        "トップページが表示されるまでにとても時間がかかります。",
        "生年月日の列の名前を変更してください。",
        "説明書にライセンスについての段落を書いてください。",
        "昨日、請求書が二重に送られたのはなぜですか。",
        "サイトの読み込みが遅い問題",
    ),
    "ru": (
        "Главная страница открывается целую вечность.",
        "Переименуй столбец с датой рождения.",
        "Напиши ещё абзац про лицензию в руководстве.",
        "Почему вчера счёт отправили дважды?",
        "сайт медленно загружается",
    ),
}
*GERMAN, SLOW_SITE = TALK["de"]
JARGON = (
    "bump kubectl and helm, then redeploy nginx ingress",
    "pytest xdist flakes w/ sqlite wal, pls rerun",
    "Why does `für_später = größe(ärger)` fail in src/übung.py?",
    "```\nerr: unbekannter Fehler beim Öffnen der Datei\n```\nWhat does that error mean?",
)
WAITS = "until the multilingual model is ready"


def talk(session, prompts):
    for prompt in prompts:
        session.exchange(prompt, "I have done that, and all of the tests still pass.")
    return session


@pytest.fixture
def offline(model, hub, home):
    """The environment of a machine that has only the English model, and no network."""
    cache = home / "offline" / "hub"
    cache.mkdir(parents=True)
    english = next(hub.glob("hub/*Xenova*"))
    (cache / english.name).symlink_to(english)
    return {"HF_HOME": str(cache.parent), "HF_HUB_OFFLINE": "1"}


@pytest.mark.parametrize("language", TALK)
def test_another_language_gets_the_multilingual_model(multilingual, palace, session, language):
    *prompts, paraphrase = TALK[language]
    talk(session, prompts)
    told = [line for line in run("mine").stderr.splitlines() if "granite" in line]
    assert len(told) == 1 and "220 MB" in told[0]
    assert (palace.status().model, palace.status().unembedded) == (MULTILINGUAL_MODEL, 0)
    for query in (paraphrase, "the home page takes forever to appear"):
        assert palace.search(query)[0].text.startswith(prompts[0])
    assert palace.search("zxqvw plmokn") == []
    talk(session, JARGON)
    assert "granite" not in run("mine").stderr


@pytest.mark.parametrize(
    "prompts", [JARGON * 10, [*["Please rename that column again."] * 60, *TALK["de"]]]
)
def test_jargon_or_a_few_foreign_prompts_leave_a_palace_english(offline, palace, session, prompts):
    talk(session, prompts)
    assert "English" not in run("mine", env=offline).stderr
    assert palace.status().model == ENGLISH_MODEL
    assert palace.search("postgres pgbouncer").notes == []


def test_pasted_translations_leave_a_palace_english(offline, session):
    entries = "".join(f'  "text.{n}": "{GERMAN[n % 4]}",\n' for n in range(60))
    talk(session, [f"Add these to the locale file:\n{{\n{entries}}}"] * 6 + [*JARGON])
    assert "English" not in run("mine", env=offline).stderr


def test_one_project_in_another_language_counts_in_a_long_history(offline, session, new_session):
    talk(session, [f"Please rename the column number {number} again." for number in range(900)])
    assert "English" not in run("mine", env=offline).stderr
    talk(new_session("/work/laden"), GERMAN * 12)
    talk(new_session("/work/blog"), ["Please rename the other column too."] * 200)
    assert "not in English" in run("mine", env=offline).stderr


@pytest.mark.parametrize("setting", ["model", "model_path", "environment"])
def test_a_model_that_the_user_chose_stays(multilingual, hub, configure, session, setting):
    folder = next(hub.glob("hub/*Xenova*/snapshots/*"))
    settings = {"model": {"model": "all-MiniLM-L6-v2"}, "model_path": {"model_path": str(folder)}}
    palace = configure(**settings.get(setting, {}))
    talk(session, GERMAN)
    run("mine", env={"MEMPALACE_MODEL": ENGLISH_MODEL} if setting == "environment" else {})
    assert palace.status().model == ENGLISH_MODEL


def test_the_multilingual_model_can_be_chosen_by_its_bare_name(multilingual, configure, session):
    palace = configure(model="granite-embedding-97m-multilingual-r2")
    palace.mine(session.exchanges(1).path)
    assert palace.status().model == MULTILINGUAL_MODEL


@pytest.mark.parametrize("language", TALK)
def test_offline_a_query_that_the_model_cannot_read_goes_by_keyword(offline, session, language):
    prompts = TALK[language][:-1]
    talk(session, prompts)
    assert "searched by keyword for now" in run("mine", env=offline).stderr
    assert run_json("status")["unembedded"] == 0
    for query in prompts:
        assert run_json("search", query, env=offline) == run_json("search", query, "--keyword")
    assert WAITS in run("doctor", env=offline, status=1).stdout
    assert WAITS in run("status", env=offline).stdout
    assert "knows only English" in run("search", prompts[0], env=offline).stderr


@pytest.mark.parametrize("change", ["forget", "forget all", "choose"])
def test_the_warning_ends_when_the_multilingual_model_is_not_wanted_any_more(
    offline, palace, configure, session, new_session, change
):
    if change != "forget all":
        run("mine", talk(new_session(), JARGON[:1]).path, env=offline)
    run("mine", talk(session, GERMAN).path, env=offline)
    assert WAITS in run("status").stdout
    if change == "choose":
        configure(model=ENGLISH_MODEL)
    else:
        palace.forget(session.session)
    assert WAITS not in run("status").stdout


@pytest.mark.parametrize(("kept", "forgotten"), [(0, 28), (400, 60)])
def test_talk_in_the_rows_of_forgotten_talk_is_judged_too(offline, new_session, kept, forgotten):
    talk(new_session("/work/blog"), [f"Rename the column number {n} again." for n in range(kept)])
    run("mine", env=offline)
    gone = talk(new_session("/work/trial"), [f"Add the row number {n}." for n in range(forgotten)])
    run("mine", env=offline)
    run("forget", gone.session, "--yes", env=offline)
    talk(new_session("/work/laden"), GERMAN * 7)
    assert "not in English" in run("mine", env=offline).stderr


def test_a_palace_changes_model_in_the_background_and_says_so_once(
    multilingual, offline, palace, session
):
    talk(session, GERMAN)
    run("mine", env=offline)
    assert palace.status().model == ENGLISH_MODEL
    hook("session-start", session)
    wait_for_background(palace.path)
    assert (palace.status().model, palace.status().warnings) == (MULTILINGUAL_MODEL, [])
    assert palace.search(SLOW_SITE)[0].text.startswith(GERMAN[0])
    assert "220 MB" in hook("stop", session)["systemMessage"]
    assert hook("stop", session) == {}
    assert "granite" not in str(palace.maintenance.doctor()).replace(f"{MULTILINGUAL_MODEL};", "")


def test_the_old_model_answers_until_the_change_is_done(multilingual, palace, session, monkeypatch):
    class Interrupt(Progress):
        def advance(self, steps):
            if Palace().status().unembedded == 8:
                raise KeyboardInterrupt

    monkeypatch.setattr("os.cpu_count", lambda: 1)
    palace.mine(session.prompt("The car will not start.").exchanges(19).path)
    talk(session, GERMAN)
    with pytest.raises(KeyboardInterrupt):
        palace.mine(progress=Interrupt())
    hits = palace.search("automobile trouble")
    assert hits[0].text == "The car will not start."
    assert hits.notes == [f"The change to {MULTILINGUAL_MODEL} has 8 drawers to go."]
    assert palace.search("Rechnung doppelt verschickt")[0].text.startswith(GERMAN[3])
    assert WAITS in run("status").stdout

    back = {"MEMPALACE_MODEL": ENGLISH_MODEL}
    assert "The change to" not in run("search", "automobile trouble", env=back).stderr
    assert "reembed" not in run("doctor", env=back, status=1).stdout
    assert palace.mine().embedded == 8
    assert palace.search(SLOW_SITE)[0].text.startswith(GERMAN[0])


def test_a_mine_leaves_alone_the_vectors_that_the_locks_holder_fills(model, palace, session):
    palace.mine(session.exchanges(1).path)
    session.exchanges(1, "later")
    with open_for_writing(palace.config) as ledger, mine_palace_lock(palace.path):
        with ledger.writing():
            first = vectors.spaces(ledger)[0]
            vectors.add_space(ledger, "other/model", first.probe, first.baseline, False)
        assert "already running" in run("mine").stdout
        assert [space.model for space in vectors.spaces(ledger)] == [ENGLISH_MODEL, "other/model"]


def test_only_reembed_goes_back_to_the_english_model(multilingual, palace, session, new_session):
    palace.mine(talk(session, GERMAN).path)
    palace.mine(talk(new_session(), JARGON).path)
    palace.forget(session.session)
    palace.mine()
    assert palace.status().model == MULTILINGUAL_MODEL
    assert ENGLISH_MODEL in run("reembed").stdout
    assert palace.search("kubectl").notes == palace.status().warnings == []


def test_a_mine_fetches_the_model_of_a_palace_from_another_machine(multilingual, offline, session):
    run("mine", talk(session, GERMAN).path)
    assert "not downloaded yet" in run("search", "Rechnung", env=offline).stderr
    assert "by keyword and meaning" in run("status").stdout
    for env in (offline, {"MEMPALACE_MODEL": ENGLISH_MODEL}):
        shown = run("status", env=env).stdout
        assert "by keyword only" in shown and "Warning" in shown
    said = run("mine", env=offline).stderr
    assert "220 MB" in said and "could not be downloaded" in said


def test_reembed_keeps_the_multilingual_model_if_only_that_is_here(
    multilingual, hub, home, session
):
    run("mine", talk(session, GERMAN).path)
    granite = next(hub.glob("hub/*granite*"))
    (home / "only/hub").mkdir(parents=True)
    (home / "only/hub" / granite.name).symlink_to(granite)
    result = run("reembed", env={"HF_HOME": str(home / "only"), "HF_HUB_OFFLINE": "1"})
    assert "keeps its model" in result.stderr and MULTILINGUAL_MODEL in result.stdout


@pytest.mark.parametrize("ending", ["onnx", "json"])
def test_a_damaged_conversion_is_made_again(multilingual, palace, session, home, ending):
    palace.mine(talk(session, GERMAN).path)
    folder = home / ".mempalace/models"
    names = [path.name for path in folder.iterdir()]
    shared = folder.readlink()
    folder.unlink()
    folder.mkdir()
    for name in names:
        if name.endswith(ending):
            (folder / name).write_text("cut short")
        else:
            shutil.copy(shared / name, folder)
    earlier = next(folder.glob("*.json")).with_suffix(".onnx")
    earlier.write_text("what the last release converted")
    assert Palace().search(SLOW_SITE)[0].text.startswith(GERMAN[0])
    assert not earlier.exists()
    shutil.rmtree(folder)


def test_a_question_in_another_language_is_trusted_if_it_has_an_answer(
    multilingual, palace, session
):
    palace.mine(talk(session, GERMAN).path)
    for query in (
        "why was the invoice sent twice yesterday?",
        "昨日、請求書が二重に送られたのはなぜですか",
    ):
        hits = palace.search(query)
        assert hits[0].text.startswith(GERMAN[3]) and not hits.is_doubtful
    assert palace.search("Warum haben wir uns gegen Kafka entschieden?").is_doubtful


def test_a_word_of_another_language_is_not_taken_for_a_typo(multilingual, palace, session):
    palace.mine(talk(session, [*GERMAN, "Die Tests laufen, die Datei ist gestagt."]).path)
    assert palace.search("was wurde zur Datei gesagt").corrections == {}
    assert palace.search("wie laufne die Tests").corrections == {"laufne": "laufen"}


def test_a_search_loads_none_of_the_slow_libraries(multilingual, palace, session):
    palace.mine(talk(session, GERMAN).path)
    script = """import sys; from mempalace import Palace
assert not Palace().search("Rechnung").notes
print(*{"onnx", "safetensors", "tokenizers", "huggingface_hub", "torch"} & sys.modules.keys())"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
