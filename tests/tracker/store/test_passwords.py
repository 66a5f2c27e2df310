"""No part of a password is printed or stored, whatever characters it has."""

from pathlib import Path
from urllib.parse import quote

import pytest
from support.runs import SMALL_SETTINGS, as_options
from support.servers import PASSWORD

import stressdb
from stressdb.tracker.store.passwords import redact, redact_argument

PASSWORDS = ["xyzzy plugh", "xyzzy&plugh", "xyzzy&plugh=plover", "xyzzy@plugh", "xyzzy' plugh", "xyzzy&token=plugh"]


def find_password_fragments(text):
    return [part for part in ("xyzzy", "plugh", "plover") if part in text]


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize(
    "address",
    ["postgresql://lab@server:5432/a?sslmode=require&password={}", "postgresql://lab:{}@server/a", "a password='{}'"],
)
def test_entire_password_is_masked(address, password):
    address = address.format(password)
    assert find_password_fragments(redact_argument(f"--db={address}") + redact(f"Unknown run {address!r}.")) == []


@pytest.mark.parametrize(
    "message",
    [
        "MLflow at https://server?token=*** failed: no answer",
        "Cannot use postgresql://lab:***@server/a: no role ann@uni",
        "Cannot reach tcp://127.0.0.1:8786: ask ann@uni",
    ],
)
def test_message_without_password_is_unchanged(message):
    assert redact(message) == message


@pytest.mark.parametrize("password", PASSWORDS)
def test_errors_and_provenance_contain_no_password_fragment(postgres, cli, monkeypatch, password):
    name = f"role{PASSWORDS.index(password)}"
    postgres.execute(f"CREATE ROLE {name} LOGIN PASSWORD $${password}$$")
    postgres.execute(f"CREATE DATABASE {name} OWNER {name}")
    address = f"postgresql://{name}@127.0.0.1:{postgres.port}/{name}?password="
    wrong_url = address + password.replace("plugh", "plughs")
    monkeypatch.setattr("sys.argv", ["stressdb", "run", "--db", address + password])
    cli("run", *as_options(SMALL_SETTINGS), "--no-mirror", "--db", address + quote(password))
    store = stressdb.Store(db=postgres.get_url(name))
    (command,) = stressdb.sql("SELECT value FROM provenance WHERE key = 'command'", store).value
    assert (find_password_fragments(command), "***" in command) == ([], True)
    assert (
        find_password_fragments(cli("runs", "--db", wrong_url, code=2).err + cli("runs", wrong_url, code=2).err) == []
    )


@pytest.mark.parametrize(
    "url", ["postgresql://ann@uni:s3cret@host/a", "https://s3cret@host", "--db=postgresql://a:s3cret/ x@host"]
)
def test_unusual_urls_are_masked(url):
    assert "s3cret" not in redact_argument(url)
    assert redact_argument(url).count("host") == 1


def test_password_is_absent_from_output_and_files(postgres, cli, monkeypatch):
    url = postgres.create_database("private")
    monkeypatch.setattr("sys.argv", ["stressdb", "run", "--db", url])
    outputs = [
        cli("run", *as_options(SMALL_SETTINGS), "--db", url),
        cli("show", "--db", url),
        cli("runs", "--db", postgres.get_url("absent"), code=2),
        cli("runs", "--db", f"postgresql://lab@127.0.0.1:{postgres.port}/absent?password={PASSWORD}", code=2),
        cli("runs", "--db", url.replace(PASSWORD, f"a@{PASSWORD}"), code=2),
        cli("runs", url, code=2),
        cli("runs", "--store", url, code=2),
    ]
    assert "postgresql://lab:***@" in outputs[1].out
    assert not any(PASSWORD in result.out + result.err for result in outputs)
    assert not any(PASSWORD.encode() in file.read_bytes() for file in Path().rglob("*") if file.is_file())
