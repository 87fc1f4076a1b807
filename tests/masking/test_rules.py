"""Each rule has a sample that is masked. The samples are assembled here, and none is real."""

import base64
import json
import random
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mempalace.masking import credentials, json_text, logins
from mempalace.masking.masker import Masker
from mempalace.masking.signs import signs_in
from mempalace.screen.screening import RECORD_LAYOUT

mask = Masker().mask
mask_json = partial(json_text.mask_json, layout=RECORD_LAYOUT)


def filler(length):
    return ("Zq7" * length)[:length]


def pem(gap="\n", label="RSA PRIVATE KEY"):
    return gap.join(
        [f"-----BEGIN {label}-----", filler(64), filler(64), "Zq7=", f"-----END {label}-----"]
    )


# What stands before the secret, the secret, and what stands after it.
SAMPLES = {
    "anthropic-key": ("", "sk-ant-" + "api03-" + filler(90), ""),
    "openai-key": ("", "sk-" + "proj-" + filler(60), ""),
    "stripe-key": ("", "sk_" + "live_" + filler(24), ""),
    "stripe-webhook-secret": ("", "whsec_" + filler(32), ""),
    "github-token": ("", "ghp_" + filler(36), ""),
    "github-pat": ("", "github_pat_" + filler(82), ""),
    "gitlab-token": ("", "glpat-" + filler(20), ""),
    "aws-key-id": ("", "AKIA" + filler(16).upper(), ""),
    "google-key": ("", "AIza" + filler(35), ""),
    "google-oauth": ("", "ya29." + filler(80), ""),
    "slack-token": ("", "xoxb-" + "1234567890-" + filler(24), ""),
    "slack-webhook": ("https://hooks.slack.com/services/", "T01/B02/" + filler(24), ""),
    "huggingface-token": ("", "hf_" + filler(34), ""),
    "npm-token": ("", "npm_" + filler(36), ""),
    "pypi-token": ("", "pypi-" + "Ag" + filler(60), ""),
    "sendgrid-key": ("", f"SG.{filler(22)}.{filler(43)}", ""),
    "groq-key": ("", "gsk_" + filler(52), ""),
    "xai-key": ("", "xai-" + filler(80), ""),
    "digitalocean-token": ("", "dop_v1_" + filler(64), ""),
    "age-key": ("", "AGE-SECRET-KEY-1" + filler(58).upper(), ""),
    "jwt": ("", f"eyJ{filler(20)}.eyJ{filler(30)}.{filler(43)}", ""),
    "private-key": ("", pem(), ""),
    "bearer-token": ("Authorization: Bearer ", filler(30), ""),
    "basic-auth": ("Authorization: Basic ", filler(22) + "==", ""),
    "encoded-private-key": ("", "LS0tLS1CRUdJTi" + "BQUklWQVRF" + filler(60), ""),
    "url-signature": ("https://example.org/a?sv=1&sig=", filler(43), "&se=2"),
    "discord-webhook": ("https://discord.com/api/webhooks/123/", filler(68), ""),
    "telegram-token": ("bot123456789", ":AA" + filler(33), ""),
    "vault-token": ("", "hvs." + filler(90), ""),
    "provider-key": ("", "shpat_" + filler(32), ""),
    "url-password": ("postgres://app:", "Zq7@p4ss", "@db:5432/shop"),
    "curl-password": ("curl -s \\\n -u admin:", "Zq7pass", " https://example.org"),
    "mysql-password": ("mysql -u root -p", "Zq7pass", " shop"),
    "command-password": ("sshpass -p ", "Zq7pass", " ssh host"),
    "sql-password": ("db:5432:shop:app:", "Zq7pass", " "),
    "login-password": ("smtp.login(user, '", "Zq7pass", "')"),
}


def test_every_rule_has_a_sample():
    assert {*SAMPLES} == {"url-password", *(rule[0] for rule in credentials.RULES + logins.RULES)}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("frame", ["{}", "see {} here", 'x = "{}"\n', "\x1b[1m{}\x1b[0m", "a\\n{}"])
def test_only_the_secret_is_masked(name, frame):
    before, secret, after = SAMPLES[name]
    masked = frame.format(f"{before}[REDACTED:{name}]{after}")
    assert mask(frame.format(before + secret + after)) == masked
    assert_signs_suffice([frame.format(before + secret + after)])
    assert mask(masked) == masked


@pytest.mark.parametrize("name", SAMPLES)
def test_a_clipped_copy_leaks_nothing(name):
    before, secret, _ = SAMPLES[name]
    for length in range(len(secret)):
        clipped = f"Use {before}{secret[:length]}…".replace("\n", " ")
        assert "zq7" not in mask(clipped).lower(), clipped


@pytest.mark.parametrize(
    "text",
    [
        pem("\\n"),
        pem(" "),
        pem("\r\n", "OPENSSH PRIVATE KEY"),
        pem("\n+"),
        pem("\n    12\t", "PRIVATE KEY"),
        pem('\\n"\n    "'),
        pem().replace("KEY-----\n", "KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES,AB\n\n", 1),
        pem("\ncerts/tls.key:"),
        pem("\ncerts/tls.key-12-"),
        pem("\nweb-2  | "),
        pem("\n2026-01-02T03:04:05Z [info] "),
        pem("\nweb | ").replace("| ", "| Proc-Type: 4\nweb | DEK-Info: AES\nweb | \nweb | ", 1),
    ],
    ids=range(12),
)
def test_private_keys_as_they_appear_in_tools(text):
    assert mask(f"a {text} b") == "a [REDACTED:private-key] b"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("DB_PASSWORD={}", "correcthorse"),
        ("export PGPASSWORD={} && psql", "hunter2"),
        ("JWT_SECRET={}\nPORT=80", "my_super_secret"),
        ("password = '{}'", "correct horse battery"),
        ('password: str = "{}"', "hunter2"),
        ('{{"password": "{}", "user": "x"}}', 'pa\\"ss'),
        ('{{\\"api_key\\": \\"{}\\"}}', filler(20)),
        ("db:\n  password: {}\n  host: x", "swordfish"),
        ("password = {}", "s3cr3t!Pass"),
        ("connect(password='{}')", "hunter2"),
        ("Server=db;Password={};", "swordfish"),
        ("mysql --password={} shop", "swordfish"),
        ("login --token {} now", filler(20)),
        ("AWS_SECRET_ACCESS_KEY={}", f"{filler(13)}/{filler(12)}+{filler(13)}"),
        ("aws_secret_access_key = {}", filler(40)),
        ("SECRET_KEY = '{}'", "django-insecure-a$b#c(1"),
        ("const apiKey = `{}`;", "0123456789abcdef" * 2),
        ("X-Api-Key: {}", "550e8400-e29b-41d4-a716-446655440000"),
        ("https://example.org/?access_token={}&page=2", filler(20)),
        ("env['API_TOKEN'] = '{}'", filler(12)),
        ("My password is {}.", "hunter2"),
        ("POSTGRES_PASSWORD: {}", "SuperSecretPass"),
        ("  POSTGRES_PASSWORD: {}\n", "my_secret_pw"),
        ("DB_PASSWORD={}", "correct.horse.battery"),
        ("VAULT_TOKEN={}", "hvr." + "CAESIJabcdEFGHijklMNOPqrstUVWXyz"),
        ("AWS_SECRET_ACCESS_KEY={}", "/" + filler(39)),
        ("DB_PASSWORD='{}'", "$uperS3cret!"),
        ('DB_PASSWORD="{}"', "[k9Xw2mQ!z"),
        ("DB_PASSWORD={}", "ab,cdEF12345"),
        ("DB_PASSWORD={}\n", "abcd;EF12345"),
        ("spring.datasource.password={}", "MySecretPass"),
        ("Server=x;Password={};Encrypt=yes", "StrongPass"),
        ("my API key is {}", "0123456789abcdef" * 2),
        ("the password is: {}", "Xk29fjs81ma"),
        ("Authorization: token {}", "0123456789abcdef" * 2),
        ("aws configure set aws_secret_access_key {}", filler(40)),
        ("CREATE USER app WITH PASSWORD '{}'", "Xk29fjs81ma"),
        ("<password>{}</password>", "Xk29fjs81ma"),
        ("auth: {{user: 'a', pass: '{}'}}", "Xk29fjs81ma"),
        ("- name: DB_PASSWORD\n  value: {}\n", "swordfish"),
        ("AZURE_OPENAI_KEY={}", "0123456789abcdef" * 2),
        ("APP_KEY={}", f"base64:{filler(43)}="),
        ("İİİ password={}", "hunter2"),
        ("DB_PASSWORD={}", "Tr0ub4dor(&3"),
    ],
)
def test_assignments(template, secret):
    masked = template.format("[REDACTED:secret]")
    assert mask(template.format(secret)) == masked
    assert_signs_suffice([template.format(secret)])
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "token = get_token()",
        "token = self.tokens[0]",
        '"@inquirer/password": "^4.0.10"',
        "WHERE password = :password",
        "password = password1",
        "resetPassword: 'auth/reset'",
        "tests_pass: 1520, n_pass = 1234, max_token = 10000000",
        '"password": "must be at least 8 characters"',
        ":param password: User-supplied password",
        "existingSecret: postgres-credentials",
        "private_key: keys/server1.pem",
        "docker://alpine:3.18@sha256:0123abcd",
        "the password is SHA-256 hashed. The token is base64url-encoded.",
        "CACHE_KEY = 'users:v2'  PRIMARY KEY (id)",
        "DB_PASSWORD: process.env.DB_PASSWORD,",
        "login <user> <password> now",
        "token: Option<Token2>",
        "def sign(self, private_key: ed25519.Ed25519PrivateKey, data):",
        'print(f"password={password!r}")',
        "get_password = (lambda: password)",
        "token = b64encode(userpass).decode()",
        "token = TEST_DATA_BASE64",
        "get_api(token=token).get_credits(name=name2)",
        "user, password = base64_decoded.split(':', 1)",
        "token = await fetch_token2(user)",
        "self.password = password",
        "connect(user=user, password=password)",
        "connect(password=pw, token=access_token)",
        "def login(password: str, token: Optional[str] = None):",
        "  password: string;",
        "password: SecretStr",
        'api_key = os.environ["OPENAI_API_KEY"]',
        "const apiKey = process.env.API_KEY;",
        "password = settings.DB_PASSWORD",
        "password = hashed_password",
        'password = input("Password: ")',
        'print("Enter password: ", end="")',
        'if password == "":',
        "DB_PASSWORD=${DB_PASSWORD}",
        "DB_PASSWORD=\nDB_USER=shop",
        "password: ${{ secrets.PASSWORD }}",
        "API_KEY=<your-key> API_TOKEN=your_token_here SECRET=xxxxxxxx",
        'max_tokens=128000 token_count = 12345678 token = "identifier"',
        "password_hash = 'a1b2c3d4e5f6'",
        '"password": "Enter your password"',
        "PWD=/home/dev OLDPWD=/tmp",
        "The password is wrong, and the token is expired. Keep the secret safe.",
        "The secret: it was DNS all along.",
        "a Bearer token, Basic configuration2",
        "postgres://app:${PASSWORD}@db http://localhost:8080/a@b git@github.com:a/b.git",
        "ssh://git@host:22/repo https://example.org:443?to=a@b.org",
        "task-management-system-for-everyone sk-learn-is-a-library-for-python",
        "npm_config_registry hf_hub_download ASIA",
        "commit 388a92a7c9e1705e32fd5de38f47bc8735f6cead",
        "550e8400-e29b-41d4-a716-446655440000",
        'if line == "-----BEGIN RSA PRIVATE KEY-----": skip("-----END RSA PRIVATE KEY-----")',
        pem(label="CERTIFICATE"),
    ],
)
def test_near_misses_survive(text):
    assert mask(text) == text


def test_a_base64_image_survives():
    data = base64.b64encode(random.Random(1).randbytes(2_000_000)).decode()
    planted = f"data:image/png;base64,{data[:500]}/AKIA{'A' * 16}/{data}"
    assert mask(planted) == planted


@pytest.mark.parametrize(
    ("text", "typed", "expected"),
    [
        ("a <private>b\nc</private> d", False, "a # d"),
        ("a <PRIVATE>b</Private> d <private>e</private>", False, "a # d #"),
        ("a <private>b <private>c</private> d</private> e", False, "a # e"),
        ("a <private>b", True, "a #"),
        ("a <private>b</priv…", True, "a #"),
        ("a <private>b", False, "a <private>b"),
        ("the <private> tag: <private>b</private>", False, "the <private> tag: #"),
        (
            "Open with `<private>`, close with `</private>`.",
            True,
            "Open with `<private>`, close with `</private>`.",
        ),
        ("a `<private>b</private>` c", False, "a `#` c"),
        ("a <private>b `</private>` c", False, "a #` c"),
        ("a </private> b", True, "a </private> b"),
        ("fn key() -> Rsa<Private> {} and on", True, "fn key() -> Rsa<Private> {} and on"),
        ("load::<Private>() and on", True, "load::<Private>() and on"),
        ("```jsx\nreturn <Private>\n``` and on", True, "```jsx\nreturn <Private>\n``` and on"),
        ("a <private>Rsa<Private> b</private> c", True, "a # c"),
        ("Rsa<Private> a <private>b</private> c", True, "Rsa<Private> a # c"),
        ("pin<Private>1234</Private> c", True, "pin# c"),
        ("pin<private>1234", True, "pin#"),
        ("a <Private>b", True, "a #"),
    ],
)
def test_private_spans(text, typed, expected):
    assert mask(text, typed) == expected.replace("#", "[REDACTED:private]")


@given(st.text(), st.text(), st.booleans())
def test_masked_json_keeps_every_other_byte(before, after, ascii_only):
    def document(middle):
        value = {"a": [1.50, before], "b": f"{before} {middle} {after}", "c": None}
        return json.dumps(value, ensure_ascii=ascii_only).replace("/", "\\/") + "\r\n"

    source = document(SAMPLES["github-token"][1])
    assert mask_json(Masker(), source, json.loads(source)) == document("[REDACTED:github-token]")


@pytest.mark.parametrize(
    "value",
    [
        {"input": {"password": "Zq7pass"}},
        {"lines": [f"+{line}" for line in pem().split("\n")]},
        {"lines": ["+<private>", "+Zq7", "+</private>"]},
        {"ghp_" + filler(36): 1},
        {"env": [{"name": "SMTP_PASSWORD", "value": "Zq7pass"}]},
        {"headers": {"Authorization": "token " + filler(40)}},
        {"headers": {"Cookie": "theme=dark; sid=" + filler(40)}},
        {"args": ["--api-key", filler(40)]},
        {"data": "see ghp_" + filler(36) + " " * 300},
    ],
    ids=range(9),
)
def test_secrets_in_the_structure_of_json(value):
    masked = mask_json(Masker(), json.dumps(value), value)
    assert "Zq7" not in masked
    assert len(json.loads(masked)) == 1
    assert_signs_suffice(value)


@pytest.mark.parametrize("text", ["a <PRIVATE>b", "sk-ant-" + "api0…", "TO\u212aEN=" + filler(20)])
def test_tags_and_clipped_copies_have_signs(text):
    assert Masker().mask(text, typed=True) != text
    assert_signs_suffice([text])
    assert signs_in(b'{"input_tokens": 1, "url": "https://example.org"}') == set()


def spellings(record):
    """As the client writes it, and as other encoders might."""
    plain = json.dumps(record, ensure_ascii=False)
    yield from (plain, json.dumps(record), plain.replace("/", "\\/"))
    yield from (plain.replace(c, f"\\u{ord(c):04x}") for c in "<_k=")


def assert_signs_suffice(record):
    for source in spellings(record):
        if (masked := mask_json(Masker(), source, json.loads(source), Everything())) != source:
            signs = signs_in(source.encode())
            assert signs != set(), source
            narrowed = Masker(signs=signs)
            assert mask_json(narrowed, source, json.loads(source), Everything()) == masked


class Everything:
    def __contains__(self, text):
        return True


def test_a_sign_is_found_among_bytes_that_are_no_text():
    assert signs_in(b'"\xff\xc3 ghp_\xff"') == {"ghp_"}


def test_ids_folders_and_ordinary_words_have_no_sign():
    record = {"id": "toolu_" + filler(24), "cwd": "/src/myBigApp2/webClient", "text": "task_id"}
    assert signs_in(json.dumps(record).encode()) == set()
