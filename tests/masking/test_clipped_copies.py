"""`forget --matching` leaves no long piece of a secret, now or in what is saved later."""

import random
import string

import pytest

from mempalace.masking.known import KnownSecretMasker, NewSecretMasker
from tests.support.inspecting import assert_sound, every_byte, query, said

MASK = "[REDACTED:forgotten]"
KEY = "".join(random.Random(7).choices(string.ascii_letters + string.digits, k=40))
HEX = random.Random(7).randbytes(24).hex()
PHRASE = "violet marmots juggle seventeen teacups"
LEAD = "Set up the thing for me, please. It wants "


def later(secret):
    return KnownSecretMasker(False, False, NewSecretMasker(secret, ()).keys)


@pytest.mark.parametrize("secret", [KEY, HEX, PHRASE])
@pytest.mark.parametrize(
    ("form", "start", "end"),
    [
        ("It wants §…", 0, 9),
        ("It wants §", 0, 30),
        ("It wants §... [12 more lines]", 0, 20),
        ("a\n§\n...\n</persisted-output>", 0, 18),
        ("…§ in the form", 28, None),
        ("[300 characters truncated] § and on", 25, None),
        ("§ in the form", 10, None),
        ("…§ …", 9, 27),
    ],
)
def test_a_piece_at_a_cut_is_masked(secret, form, start, end):
    masked = NewSecretMasker(secret, ()).mask(form.replace("§", secret[start:end]))
    assert masked == form.replace("§", MASK)


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        (KEY, f"{KEY[:7]} and {KEY[-7:]}, or {KEY[:4]}…"),
        (PHRASE, "violet marmots juggle. I have seventeen teacups\nteacups are violet"),
        ("POSTGRES_PASSWORD=tulip", "POSTGRES_PASSWORD=\nPOSTGRES_PASSWORD=${PASSWORD}"),
        ("sk-ant-" + "api03-" + KEY, "Keys begin with sk-ant-api03- these days."),
        ("postgres://app:tulip@db.example.org/shop", "postgres://app:$PW@db.example.org/shop"),
    ],
)
def test_text_that_shares_a_little_survives(secret, text):
    assert NewSecretMasker(secret, ()).mask(text) == later(secret).mask(text) == text


@pytest.mark.parametrize("secret", [KEY, HEX, "acme_live_" + KEY])
def test_a_long_piece_of_a_random_secret_is_known_in_new_text(secret):
    text = f"a {secret[:30]}… b ...{secret[-25:]}, c {secret[:-1]}"
    assert later(secret).mask(text) == f"a {MASK}… b ...{MASK}, c {MASK}"


@pytest.mark.parametrize("secret", [PHRASE, PHRASE.replace(" ", "-"), KEY[:15], HEX[:20], "7" * 30])
def test_no_part_that_could_be_guessed_has_a_digest(secret):
    lengths = [int(key.split(":")[2]) for key in NewSecretMasker(secret, ()).keys]
    assert min(lengths) == len(secret)


@pytest.mark.parametrize("secret", [KEY, PHRASE])
def test_copies_stay_out_as_a_transcript_grows_is_forked_and_is_mined_again(
    palace, session, secret
):
    def clip(transcript, length):
        transcript.write({"type": "last-prompt", "lastPrompt": f"{LEAD}{secret[:length]}…"})

    session.exchange(f"{LEAD}{secret} in the form.")
    clip(session, 38)
    session.write(
        {"type": "ai-title", "aiTitle": f"Use {secret[:18]}", "sessionId": session.session}
    )
    palace.mine(embed=False)
    palace.forget_matching(secret)
    clip(session, 12)
    palace.mine(embed=False)
    session.fork().exchange("And here?")
    palace.mine(embed=False)
    assert secret[:12].encode() not in every_byte(palace)
    assert said(palace, session)[0] == f"{LEAD}{MASK} in the form."
    assert not palace.maintenance.verify().different
    assert_sound(palace)


def test_ids_and_folders_that_a_secret_contains_stay(palace, new_session):
    session = new_session("/work/a-folder-with-a-long-name")
    secret = f"/work/a-folder-with-a-long-name/{session.session}"
    palace.mine(session.exchange(f"See {secret}").path, embed=False)
    palace.forget_matching(secret)
    keys = query(palace, "SELECT * FROM tombstones WHERE kind = 'secret'")
    palace.forget_matching(secret)
    assert query(palace, "SELECT * FROM tombstones WHERE kind = 'secret'") == keys
    palace.mine(session.exchange("More").path, embed=False)
    assert said(palace, session)[::2] == [f"See {MASK}", "More"]
    archived = "".join(r["text"] for r in palace.transfer.records() if r["type"] == "archive")
    assert archived.count(MASK) == 1
