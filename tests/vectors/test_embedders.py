import shutil
from importlib.util import find_spec

import numpy as np
import pytest

from mempalace import Palace
from mempalace.core.config import ENGLISH_MODEL, MULTILINGUAL_MODEL
from mempalace.core.errors import EmbedderMismatchError
from mempalace.core.progress import Progress
from mempalace.store import vectors
from mempalace.store.opening import open_for_reading, open_for_writing
from mempalace.vectors import exact
from mempalace.vectors.embedders.loading import load_embedder
from tests.support.inspecting import query
from tests.support.running import missing, run, run_json

E5 = "intfloat/e5-small-v2"
CAR = "The car will not start."


@pytest.fixture
def torch(hub):
    if not find_spec("sentence_transformers"):
        missing("the sentence-transformers extra is not installed")


@pytest.fixture
def filled(model, palace, session):
    session.prompt(CAR).prompt("Our cat sleeps all day.").exchanges(70)
    palace.mine()
    return palace


def change_space(palace, assignment):
    with open_for_writing(palace.config) as ledger:
        ledger.execute(f"UPDATE spaces SET {assignment}")


class Interrupt(Progress):
    """After the first batch is embedded."""

    def start(self, task, total):
        self.task = task

    def advance(self, steps):
        if self.task == "Embedding":
            raise KeyboardInterrupt


def test_text_past_128_tokens_counts(model):
    start = "a b c d " * 50
    first, second = model.embed_drawers([f"{start} walrus tusks", f"{start} compiler errors"])
    assert first @ second < 0.995


def test_a_vector_does_not_depend_on_its_companions(model):
    alone, _ = model.embed_drawers(["lone \ud83d surrogate\0", "other " * 200])
    assert np.array_equal(alone, model.embed_query("lone \ud83d surrogate\0"))


def test_only_new_and_grown_drawers_are_embedded(filled, session):
    session.reply("About automobiles.").bash("ls", "tool output").exchanges(2)
    assert filled.mine().embedded == 3
    assert query(filled, "SELECT sum(length(drawers)) / 8 FROM vector_blocks") == [(74,)]


def test_tool_output_is_embedded_on_request(filled, session, configure):
    session.bash("diagnose", "The bicycle has a flat tyre.")
    assert filled.mine().embedded == 0
    palace = configure(embed_everything=True)
    assert (palace.status().unembedded, palace.mine().embedded) == (1, 1)
    assert palace.search("bike puncture")[0].kind == "tool"


def test_a_long_lived_palace_sees_new_vectors(filled, session):
    for _ in range(3):
        assert filled.search("automobile trouble")[0].text == CAR
    run("mine", session.prompt("The bicycle has a flat tyre.").path)
    assert "bicycle" in filled.search("bike puncture")[0].text


def test_a_drawer_that_grows_while_it_is_embedded_stays_pending(filled, session):
    filled.mine(session.prompt("Half").path, embed=False)
    with open_for_writing(filled.config) as ledger:
        batch = vectors.next_pending(ledger, 1, 10)
        filled.mine(session.reply("and the rest").path, embed=False)
        with ledger.writing():
            vectors.store(ledger, 1, exact.quantize(batch, np.ones((1, 384), np.float32)))
    assert filled.status().unembedded == 1


def test_the_scan_agrees_with_float_arithmetic_across_blocks(palace, session):
    palace.mine(session.exchanges(2500).path, embed=False)
    matrix = np.random.default_rng(0).standard_normal((2500, 384), np.float32)
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    with open_for_writing(palace.config) as ledger, ledger.writing():
        vectors.add_space(ledger, "test", matrix[0].tobytes(), 0, False)
        vectors.store(
            ledger, 1, exact.quantize(vectors.next_pending(ledger, 1, 2500)[::-1], matrix)
        )
    with open_for_reading(palace.path) as ledger:
        found = exact.compare(vectors.blocks(ledger, 1), matrix[1999])
    assert found.nearest(1) == [2000]
    assert np.allclose(list(found.of(range(2501)).values()), matrix @ matrix[1999], atol=0.003)


def test_without_a_model_saving_and_keyword_search_work_and_say_so(session):
    session.exchange("walrus")
    assert "keyword search finds it" in run("mine").stderr
    result = run("search", "walrus")
    assert "walrus" in result.stdout
    assert "keyword only" in result.stderr


def test_the_model_can_live_in_a_folder_of_the_users(filled, hub, home, configure, monkeypatch):
    shutil.copytree(next(hub.glob("hub/*Xenova*/snapshots/*")), home / "model")
    monkeypatch.setenv("HF_HOME", str(home / "empty"))
    assert Palace().search("automobile trouble") == []
    palace = configure(model_path="~/model")
    assert palace.search("automobile trouble")[0].text == CAR
    (home / "model/onnx/model_quantized.onnx").write_text("cut short")
    assert "could not be loaded" in Palace().search("car").notes[0]


@pytest.mark.parametrize("change", ["model = 'a/b'", "dimension = 768", "probe = zeroblob(1536)"])
def test_another_embedder_is_refused_until_reembed(filled, session, change):
    change_space(filled, change)
    session.prompt("walrus")
    assert "mempalace reembed" in run("search", "car", status=1).stderr
    assert "mempalace reembed" in run("mine", status=1).stderr
    assert run_json("search", "walrus", "--keyword")
    assert "Embedded 73 drawers" in run("reembed").stdout
    assert run_json("search", "automobile trouble")[0]["text"] == CAR


def test_an_unknown_embedder_warns(filled):
    change_space(filled, "model = NULL, probe = NULL")
    hits = filled.search("automobile trouble")
    assert hits[0].text == CAR
    assert "does not record" in hits.notes[0]


def test_reembed_resumes_and_search_works_meanwhile(filled, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    with pytest.raises(KeyboardInterrupt):
        filled.reembed(progress=Interrupt())
    assert filled.search("automobile trouble")[0].text == CAR
    assert filled.reembed() == 72 - 16
    assert filled.search("automobile trouble")[0].text == CAR
    assert query(filled, "SELECT count(*) FROM embedded") == [(72,)]


def test_a_backfill_embeds_the_newest_session_first(model, palace, new_session, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    for age, project in enumerate(("middle", "zoo", "attic")):
        new_session(f"/work/{project}", start=f"2026-03-0{5 - age}T12:00").exchanges(20)
    with pytest.raises(KeyboardInterrupt):
        palace.mine(progress=Interrupt())
    wings = """SELECT DISTINCT w.name FROM embedded e
               JOIN drawers d ON d.id = e.drawer JOIN wings w ON w.id = d.wing"""
    assert query(palace, wings) == [("middle",)]


def test_a_model_that_does_not_load_is_not_kept(filled, home):
    run("reembed", "--model", home / "no-such-model", status=1)
    assert run_json("search", "automobile trouble")[0]["text"] == CAR


@pytest.mark.torch
def test_both_embedders_agree_and_share_a_palace(torch, filled, configure):
    palace = configure(embedder="sentence-transformers")
    texts = [CAR, "def f(x):\n    return x * 2\n" * 25, "José's café 請求書 \ud83d"]
    theirs = load_embedder(palace.config, ENGLISH_MODEL, download=True)
    ours = load_embedder(filled.config, ENGLISH_MODEL)
    assert type(theirs) is not type(ours)
    assert (theirs.embed_drawers(texts) * ours.embed_drawers(texts)).sum(axis=1).min() > 0.97
    assert palace.search("automobile trouble")[0].text == CAR


@pytest.mark.torch
def test_the_converted_multilingual_model_gives_the_published_vectors(
    torch, multilingual, configure
):
    texts = [
        "",
        "Warum schlägt der Build fehl? Ich hab's doch geändert…",
        "翻頁之後的鎖定時間現在是幾秒？",
        "キャッシュの有効期限を短くしてください 🙏",
        "почему падают тесты\x00\x1b[0m \ud83d",
        "def f(x):\n    return x * 2\n" * 12,  # longer than the local layers' window
        "数据库连接池被耗尽，因为取消的订单没有释放连接。" * 40,  # longer than our limit
    ]
    theirs = load_embedder(
        configure(embedder="sentence-transformers").config, MULTILINGUAL_MODEL, download=True
    )
    assert type(theirs) is not type(multilingual)
    cosines = (theirs.embed_drawers(texts) * multilingual.embed_drawers(texts)).sum(axis=1)
    assert cosines.min() > 0.995


@pytest.mark.torch
def test_switching_to_e5(torch, filled, configure, monkeypatch):
    with pytest.raises(EmbedderMismatchError, match="mempalace reembed"):
        configure(model=E5).search("car")
    configure()
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    with pytest.raises(KeyboardInterrupt):
        Palace().reembed(E5, progress=Interrupt())
    palace = Palace()
    assert palace.search("automobile trouble")[0].text == CAR
    assert palace.mine().embedded == 72 - 16
    assert palace.status().model == E5
    assert palace.search("my vehicle's engine is dead")[0].text == CAR
    assert palace.search("Byzantine mosaics") == []

    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(E5).encode([f"query: {CAR}", f"passage: {CAR}"])
    embedder = load_embedder(palace.config, E5)
    found = [embedder.embed_query(CAR), *embedder.embed_drawers([CAR])]
    assert np.allclose(found, expected, atol=1e-4)


@pytest.mark.torch
def test_a_multilingual_model_finds_across_languages(torch, configure, session):
    palace = configure(model="paraphrase-multilingual-MiniLM-L12-v2")
    session.prompt(CAR).prompt("Our cat sleeps all day.")
    palace.mine()
    for question in ("Das Auto springt nicht an", "汽车发动不了"):
        assert palace.search(question)[0].text == CAR
