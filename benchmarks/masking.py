"""How many random secrets leak in each form, and which lines of real text are masked.

    python -m benchmarks.masking [--seed N] [--megabytes N] [FOLDER...]

The masked lines are printed, since only a reader can say which of them held no secret.
"""

import argparse
import base64
import gzip
import json
import random
import string
import time
from pathlib import Path
from urllib.parse import quote

from mempalace.masking.masker import Masker

ALPHANUMERIC = string.ascii_letters + string.digits
DJANGO = string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)"
SYMBOLS = ALPHANUMERIC + "!@#$%^&*()-_=+[]{};:,.<>?/|~"
KINDS = {
    "base64": lambda draw: base64.b64encode(draw.randbytes(draw.choice([18, 24, 32]))).decode(),
    "hex": lambda draw: draw.randbytes(draw.choice([16, 20, 32])).hex(),
    "django": lambda draw: "".join(draw.choices(DJANGO, k=50)),
    "symbols": lambda draw: "".join(draw.choices(SYMBOLS, k=draw.randint(12, 24))),
}

# § stands for the secret. Any kind may stand in these.
FORMS = [
    "SECRET_KEY=§", "DB_PASSWORD=§\nDB_HOST=db", "export API_TOKEN='§'", "DB_PASSWORD_PROD=§",
    "API_KEY_2=§", "SMTP_PASS=§", "set -x PGPASSWORD '§'", '$env:DB_PASSWORD = "§"',
    "\x1b[32mDB_PASSWORD\x1b[0m=§", "     7\tJWT_SECRET=§", "+REDIS_PASSWORD=§",
    ".env:3:CLIENT_SECRET=§", "ENV DB_PASSWORD §", "ARG NPM_TOKEN=§", "DB_PASSWORD ?= §",
    'docker run -e "POSTGRES_PASSWORD=§" postgres', "    - MYSQL_ROOT_PASSWORD=§",
    "  password: §\n  host: db", "encryption_key: §", "password: >-\n  §", "password: '§'",
    "- name: DB_PASSWORD\n  value: §", "client-key-data: §", "password = §", 'token = "§"',
    "spring.datasource.password=§", '{"password": "§"}', '{\\"clientSecret\\": \\"§\\"}',
    '{"name": "DB_PASSWORD", "value": "§"}', "<password>§</password>",
    '<add key="ApiKey" value="§" />', "<key>AuthToken</key>\n<string>§</string>",
    'variable "db_password" {\n  type = string\n  default = "§"\n}',
    "Server=db;User Id=sa;Password=§;Encrypt=yes", "SECRET_KEY = 'django-insecure-§'",
    "os.getenv('DB_PASSWORD', '§')", "os.environ['API_KEY'] = '§'", "connect(password='§')",
    "password: Optional[str] = '§'", "requests.get(url, auth=('bob', '§'))",
    "const apiKey =\n  '§';", "process.env.JWT_SECRET || '§'", "define('DB_PASSWORD', '§');",
    "'password' => '§',", 'dbPassword := "§"', 'var jwtSecret = []byte("§")',
    'const API_KEY: &str = "§";', 'dataSource.setPassword("§");', '#define WIFI_PASSWORD "§"',
    'DriverManager.getConnection(url, "app", "§")', 'api_key <- "§"',
    "alter user app with password '§';", "CREATE USER a IDENTIFIED BY '§';", "requirepass §",
    "machine example.invalid login bob password §", "db:5432:shop:app:§",
    "curl -su 'bob:§' https://example.invalid", "mysql -u root -p'§' shop",
    "sshpass -p '§' ssh host", "docker login -u bob -p '§'", "redis-cli -h db -a '§' ping",
    "deploy --password § --force", "deploy --api-key=§", "keytool -storepass '§'",
    "echo '§' | docker login --password-stdin", "openssl rsa -passin pass:§",
    "ConvertTo-SecureString '§' -AsPlainText", "postgres://app:§@db:5432/shop",
    "redis://:§@cache:6379/0", "app:§@tcp(db:3306)/shop", "curl -H 'X-Api-Key: §' localhost",
    'level=info msg="connecting" password=§ host=db', "here is my api key §",
    "the password for the staging database is §", "| password | § |", "**Password:** `§`",
    'pw = "§"', "PW=§", "密码：§", "数据库密码是§，用户名是app", "Пароль: §", "contraseña: §",
    "mot de passe : §", "DB_SENHA=§", "gh secret set API_KEY --body '§'", "7z a -p'§' a.7z docs",
    "page.fill('#password', '§')",
]  # fmt: skip
# Their syntax allows no symbols beyond those of base64.
TOKEN_FORMS = [
    "Authorization: Bearer §", '{"Authorization": "token §"}', "Authorization: ApiKey §",
    "Cookie: theme=dark; sessionid=§", "Set-Cookie: sid=§; Path=/; HttpOnly", "STRIPE_KEY=§",
    "//registry.example.invalid/:_authToken=§", '{"auths": {"r": {"auth": "§"}}}',
    "AccountName=a;AccountKey=§;EndpointSuffix=example.invalid", "DB_PASSWORD=${DB_PASSWORD:-§}",
    "PrivateKey = §", "https://§@example.invalid/a.git", "login: admin / §",
]  # fmt: skip
# Here only the value says that it is a secret, and hex would pass for a hash.
UNNAMED_FORMS = [
    'key = "§"', "here is the key: §", 'client = Client(key="§")', "PHPSESSID=§", "SESSION_ID=§",
    "jwt.sign(payload, '§')", "createHmac('sha256', '§')", "cy.get('#password').type('§')",
    'k = "§"', "nenosiri: §", "كلمة المرور: §", "पासवर्ड: §", "κωδικός=§", "vault login §",
    "openssl enc -aes-256-cbc -k § -in a", "ngrok config add-authtoken §", "wpa_passphrase home §",
    "aws ssm put-parameter --name db --value §", "echo § | wrangler secret put API",
    "heroku config:set MAILER=§",
]  # fmt: skip
# Here a secret is percent-encoded.
QUERY_FORMS = ["https://example.invalid/?access_token=§&page=2", "user=bob&password=§&next=home"]

SUFFIXES = {
    ".py", ".pyi", ".js", ".mjs", ".ts", ".go", ".rs", ".java", ".c", ".h", ".pm", ".pod", ".rb",
    ".sh", ".sql", ".md", ".rst", ".txt", ".html", ".json", ".jsonl", ".yaml", ".yml", ".toml",
    ".cfg", ".conf", ".xml", ".gz", "",
}  # fmt: skip
LARGEST_FILE = 4 << 20


def cases(seed, count):
    """Each form, a kind, the text and the range of the secret in it."""
    draw = random.Random(seed)
    for form in (*FORMS, *TOKEN_FORMS, *UNNAMED_FORMS, *QUERY_FORMS):
        kinds = ["hex"] if "//§" in form else ["base64", "hex"] if form in TOKEN_FORMS else [*KINDS]
        kinds = ["base64"] if form in UNNAMED_FORMS else kinds
        for number in range(count):
            secret = KINDS[kind := kinds[number % len(kinds)]](draw)
            secret = quote(secret, safe="") if form in QUERY_FORMS else secret
            start = form.index("§")
            yield form, kind, form.replace("§", secret), (start, start + len(secret))


def leaks(text, secret):
    """One character left in clear is a leak."""
    return not any(start <= secret[0] and secret[1] <= end for start, end, _ in Masker().find(text))


def measure_leaks(seed, count):
    leaked = {}
    for form, kind, text, secret in cases(seed, count):
        leaked.setdefault(form, []).extend([kind] * leaks(text, secret))
    for form, kinds in sorted(leaked.items(), key=lambda item: -len(item[1])):
        if kinds:
            print(f"{len(kinds) / count:7.2%}  {form!r}  {' '.join(sorted({*kinds}))}")
    over = sum(len(kinds) >= count / 100 for kinds in leaked.values())
    share = sum(map(len, leaked.values())) / count / len(leaked)
    print(
        f"{len(leaked)} forms, {count} secrets each: {share:.3%} leak; {over} forms at 1% or more"
    )


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from strings_in(child)


def text_of(path):
    try:
        data = path.read_bytes()
        text = (gzip.decompress(data) if path.suffix == ".gz" else data).decode()
        if path.suffix == ".jsonl":
            records = map(json.loads, filter(None, text.split("\n")))
            return "\n.\n".join(dict.fromkeys(strings_in([*records])))
    except (OSError, ValueError):
        return ""
    return "" if "\0" in text else text


def sample(folder, size):
    """Files in a fixed random order, up to about `size` characters."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in SUFFIXES and path.is_file())
    random.Random(0).shuffle(paths)
    for path in paths:
        if size > 0 and path.stat().st_size <= LARGEST_FILE:
            size -= len(text := text_of(path))
            yield path, text


def measure_damage(folders, megabytes):
    size, seconds, seen, lines = 0, 0.0, set(), 0
    for folder in folders:
        for path, text in sample(folder, megabytes * 1e6 / len(folders)):
            started = time.process_time()
            spans = Masker().find(text)
            size, seconds = size + len(text), seconds + time.process_time() - started
            lines += len({text.rfind("\n", 0, start) for start, _, _ in spans})
            for start, end, rule in spans:
                before = text[max(0, start - 50) : start].rpartition("\n")[2].lstrip()
                after = text[end : end + 20].partition("\n")[0]
                if (shown := f"{before}⟦{text[start:end][:50]}⟧{after}") not in seen:
                    seen.add(shown)
                    print(f"{path.name}: {rule}: {shown!r}")
    print(f"{size / 1e6:.1f} MB in {seconds:.1f} s: {lines} lines masked, {len(seen)} distinct")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="real source and docs")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=2000, help="secrets for each form")
    parser.add_argument("--megabytes", type=float, default=40, help="shared among the folders")
    options = parser.parse_args()
    if options.count:
        measure_leaks(options.seed, options.count)
    if options.folders:
        measure_damage(options.folders, options.megabytes)
