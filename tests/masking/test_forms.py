"""The everyday forms of a secret are masked, and the text that resembles them is not."""

import json
import random
import string
from collections import Counter

import pytest

from benchmarks import masking as benchmark
from mempalace.masking.masker import Masker
from mempalace.masking.private_spans import FROM_BEFORE, GOES_ON
from mempalace.masking.signs import signs_in
from tests.masking.test_rules import assert_signs_suffice, mask_json

mask = Masker().mask
CHOSEN = "Gr4nite" + "7wQ"
DRAWN = "".join(random.Random(5).choices(string.ascii_letters + string.digits, k=32))
HEX = random.Random(5).randbytes(16).hex()


def test_random_secrets_are_masked_whole_in_every_form():
    cases = [*benchmark.cases(seed=0, count=40)]
    leaked = Counter(form for form, _, text, secret in cases if benchmark.leaks(text, secret))
    assert leaked.total() < len(cases) / 200 and max(leaked.values(), default=0) <= 1


def test_the_signs_and_a_second_pass_agree_in_every_form():
    texts = [text for _, _, text, _ in benchmark.cases(seed=0, count=4)]
    for text in texts:
        assert_signs_suffice([text])
    assert [mask(mask(text)) for text in texts] == [*map(mask, texts)]


@pytest.mark.parametrize("rule", ["secret", "github-token", "password"])
def test_the_name_of_its_rule_in_a_mask_does_not_make_the_next_word_a_secret(rule):
    text = rf"a mock token [REDACTED:{rule}] \n\u003e and so on"
    assert mask(text) == text


@pytest.mark.parametrize("form", [form for form in benchmark.FORMS if "pass" in form.lower()])
def test_a_password_that_someone_chose_is_masked(form):
    assert CHOSEN not in mask(form.replace("§", CHOSEN))


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("SECRET_KEY=§", "k(qzv^()%=_wd+%hb*xa)3" + "jrgp=d%1mk8_zz$%4bxxr72q_wfh"),
        ("ADMIN_PASSWORD=§", "Rw4<nT8" + "zKd31"),
        ("ADMIN_PASSWORD=§", "Rw4;nT8" + "z=Kd31"),
        ("amqp://bus:§@queue:5672/a", "zK4/wB7+" + "qXn3Rv9d"),
        ("amqp://bus:§@queue/a?owner=bob@example.org", "zK4/wB7+" + "qXn3Rv9d"),
        ("curl -fsSu ann:§ https://example.invalid", CHOSEN),
        ("sync --target-token § --all", "granite" + "1234"),
        ("db:\n  password: §\n", "grey-granite-wall"),
        ("peer=a,authKey=§,amazonAddress=b", CHOSEN),
        ("User(name=ann, password=§, id=3)", CHOSEN),
        ("printf 'user=ann\\npassword=§\\n\\n'", CHOSEN),
        ('<property name="password">§</property>', CHOSEN),
        ("A temporary password is generated for root@localhost: §", "q7;Xk" + "2w>Zr9f"),
        ("client-key-data: §\nuser: ann", "Zq7" * 700),
    ],
)
def test_only_the_value_is_masked(form, secret):
    text = form.replace("§", secret)
    [(start, end, _)] = Masker().find(text)
    assert text[start:end] == secret


@pytest.mark.parametrize(
    "text",
    [
        "--- PASS: TestParseX509v3_RSA2048 (0.01s)",
        "PASS: t/t0410-partial.sh",
        "PASS src/auth/token.test.ts (5.1 s)",
        "tests/test_auth.py::test_token[a1b2c3d4e5] PASSED",
        "arn:aws:secretsmanager:eu-west-1:210987654321:secret:shop/db-Zk3x9Q",
        '"AWS::IAM::AccessKey": "72c2d9dd90025459"',
        "docker run --name mariadb -p13306:3306 mariadb",
        "docker run -d mongo -p 27017:27017",
        "mysql -e 'select 1' && cp -pr a b",
        "find data/mysql -print0",
        "wget https://example.org/a.zip -P downloads",
        "curl example.org | docker run -u 1000:1000 app",
        "OLDPWD=/Volumes/Data/site PWD=C:/work/shop2",
        'STORAGE_KEY = "shopping_cart_items_version_12"',
        "Idempotency-Key: 7c9e6679-7425-40de-944b-e07fc1f90ae7",
        '"ClientToken": "7c9e6679-7425-40de-944b-e07fc1f90ae7"',
        '"repeatPassword": "Repeat", "password": "Mot de passe", "oldPassword": "Contraseña"',
        "https://<login>:<password>@example.org postgres://user:password@localhost/db",
        "http://localhost:3000/@vite/client https://unpkg.com:443/react@18/index.js",
        "git checkout fix/auth 388a92a7c9e1705e32fd5de38f47bc8735f6cead",
        "Add the signing key 19882D92DDA4C400C22C0D56CC2AF4472167BE03",
        "token-service-7d9f8b6c5d-x2x4z   1/1   Running",
        'eos_token: "<|im_end|>"',
        'token = "0x6B175474E89094C44Da98b954EedeAC495271d0F"',
        "password_changed_at: 2024-01-02T03:04:05Z",
        "password: /^(?=.*\\d).{8,}$/",
        "password: z.string().min(8),",
        "password: !Ref DBPassword",
        "secret: my-app-tls",
        "DB_PASSWORD=${DB_PASSWORD:?unset}",
        "USE_PASSWORD=enabled",
        "my $token = qr/[\\x21\\x23-\\x27]+/;",
        "const TOKEN = /^[!#$%&*+.0-9^_|~-]+$/;",
        '#define TLS_TXT_kDHEPSK "kDHEPSK"',
        "#define KIND_GENERIC_SECRET (0x10UL)",
        "[<user>[:<password>]@]<hostname>[:<port>][:][/]<path>",
        '["user", "password", "email2"]',
        "Object.assign(this,{password:e,passwordCheck:t}),wn(this,e)},transform(e,t){let r",
        "if(e.prevToken==`}`||e.prevToken==`)`)return",
        't.Errorf("credentialInput returned:\\n%q\\nwant:\\n%q", got, want)',
        "Adding key: " + "141F07595B7B3FFE7430" * 2,
        "return `Senha inv\\xE1lida`",
        "密码：请输入密码，密码是8到20位",
        "Load the library identified by 'name'.",
    ],
)
def test_ordinary_text_survives(text):
    assert mask(text, typed=True) == text


@pytest.mark.parametrize("form", benchmark.UNNAMED_FORMS)
def test_a_random_value_is_masked_by_its_place_and_has_a_sign(form):
    text = form.replace("§", DRAWN)
    assert mask(text) == form.replace("§", "[REDACTED:secret]")
    assert_signs_suffice([f"a\n{text}\tb", "\\"])
    assert_signs_suffice([form.replace("§", f"{DRAWN[:12]}/{DRAWN[12:24]}")])


@pytest.mark.parametrize(
    "form",
    [
        'key = "§"',
        "PHPSESSID=§",
        "jwt.sign(payload, '§')",
        "ПАРОЛЬ: §",
        "密钥：§",
        "Şifre=§",
        "PW=§",
    ],
)
def test_hex_is_masked_where_it_is_no_hash(form):
    text = form.replace("§", HEX)
    assert mask(text) == form.replace("§", "[REDACTED:secret]")
    assert_signs_suffice([text])


def test_a_clipped_random_value_is_masked_and_a_clipped_word_is_not():
    assert mask(f"nenosiri: {DRAWN[:15]}…") == "nenosiri: [REDACTED:secret]…"
    for text in ("the key: combinat…", f"commit: {HEX[:12]}…", "key = useEffectOn…"):
        assert mask(text) == text


@pytest.mark.parametrize("value", [DRAWN, HEX + HEX[:8]])
@pytest.mark.parametrize(
    "form",
    [
        'id = "§"', "Request ID: §", "requestId=§", "请求ID：§", "etag: §", "nonce='§'", "keyid=§",
        '"integrity": "sha512-§=="', "example.org/a v1.0.0 h1:§=", 'key = "toolu_01§"',
        "-F thread='PRRT_§'", "cache key: §", "sort_key = '§'", "public key: §", "--cursor §",
        "https://example.org/d/§/edit?v=§", "/tmp/§/a.txt", "file: §.png", "cd §",
        "It wants § somewhere.", "key.asc:94:§", "ED25519 key fingerprint is SHA256:§",
        "getElementById('§')", "data:image/png;base64,§", "Sec-WebSocket-Accept: §=",
        "login failed for request §", "spec: V1alpha3WorkloadSpec §", "Cf-Ray=§",
    ],
)  # fmt: skip
def test_random_text_that_is_no_secret_survives(form, value):
    text = form.replace("§", value)
    assert mask(text, typed=True) == text


def test_a_short_field_is_masked_and_a_records_own_ids_are_not():
    ids = ("id", "uuid", "sessionId", "session_id", "tool_use_id", "requestId", "signature", "slug")
    record = dict.fromkeys(ids, DRAWN) | {"input": {"key": DRAWN, "pw": DRAWN, "סיסמה": DRAWN}}
    masked = json.loads(mask_json(Masker(), json.dumps(record), record))
    assert masked == record | {"input": dict.fromkeys(record["input"], "[REDACTED:secret]")}
    assert_signs_suffice(record)


def test_a_login_whose_slash_is_escaped_has_a_sign():
    assert_signs_suffice([f"login: admin / {HEX}"])


@pytest.mark.parametrize("edges", [[FROM_BEFORE], [FROM_BEFORE, GOES_ON]])
def test_a_turn_in_a_span_is_masked_once_and_only_if_spans_are(edges):
    text = "a</private> b" + " <private>c" * (GOES_ON in edges)
    source = json.dumps({"message": {"content": [{"text": text}]}, **dict.fromkeys(edges, True)})
    assert mask_json(Masker(private=False), source, json.loads(source)) == source
    masked = mask_json(Masker(), source, json.loads(source))
    assert '"[REDACTED:private] b' in masked and "<private>" not in masked
    assert mask_json(Masker(), masked, json.loads(masked)) == masked
    assert signs_in(masked.encode()) != set()
