import asyncio
import contextlib
import os
import re
import socket
import sqlite3
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worthit import InputError
from worthit.workspace import (
    SameOriginGuard,
    Workspace,
    create_database,
    current,
    environment,
    file_name,
    keep_offline,
    redact,
    url_of,
)


def test_the_workspace_is_in_the_current_folder_unless_the_variable_says_otherwise(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WORTHIT_HOME")
    assert current().root == tmp_path / ".worthit"
    monkeypatch.setenv("WORTHIT_HOME", "elsewhere")
    assert current().root == tmp_path / "elsewhere"


def test_a_workspace_that_cannot_be_made_is_bad_input(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"Cannot write to the workspace.*WORTHIT_HOME"):
        Workspace(tmp_path / "file" / "inside").create()


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(max_size=300), st.text(max_size=3))
def test_file_names_are_safe_and_distinct(first, second):
    assert re.fullmatch(r"[a-z0-9_-]{1,64}", file_name(first))
    assert (file_name(first) == file_name(second)) == (first == second)
    assert file_name("Prices") != file_name("prices") == "prices"


@pytest.mark.parametrize(
    "text",
    [
        "at https://ann:s3cret@host/api failed",
        "postgresql+psycopg://ann:s3c@ret@db:5432/mlflow",
        "postgresql://ann:s3c/r#et@db/mlflow",
        "https://s3cret@host",
        "('http://host:5000/x?a=1&token=s3cret')",
        "Max retries exceeded with url: /api?sig=s3cret (Caused by",
    ],
)
def test_secrets_in_urls_are_hidden(text):
    assert "s3c" not in redact(text)
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "text", ["ann@example.org", "http://host:5000/models/a@champion", "why? a=1", "prices@champion"]
)
def test_other_text_is_left_alone(text):
    assert redact(text) == text


def test_loopback_is_exempt_from_a_proxy(monkeypatch):
    monkeypatch.setattr(os, "environ", {"http_proxy": "http://127.0.0.1:9", "NO_PROXY": "intranet"})
    keep_offline()
    assert os.environ["no_proxy"] == "intranet,127.0.0.1"


@pytest.mark.parametrize(
    ("admitted", "method", "headers"),
    [
        (True, "POST", {}),
        (True, "GET", {"host": "localhost"}),
        (True, "POST", {"origin": "http://127.0.0.1:5000", "sec-fetch-site": "same-origin"}),
        (True, "GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}),
        (False, "GET", {"host": "rebound.example:5000"}),
        (False, "GET", {"host": "127.0.0.1.example:5000"}),
        (False, "POST", {"origin": "https://page.example"}),
        (False, "POST", {"origin": "http://127.0.0.1:8000"}),
        (False, "POST", {"origin": "null"}),
        (False, "GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"}),
        (False, "GET", {"sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"}),
    ],
)
@pytest.mark.parametrize("kind", ["http", "websocket"])
def test_the_guard_admits_programs_and_the_servers_own_pages(kind, admitted, method, headers):
    reached, sent = [], []

    async def app(scope, receive, send):
        reached.append(scope)

    async def send(message):
        sent.append(message)

    pairs = [
        (name.encode(), value.encode()) for name, value in ({"host": "127.0.0.1:5000"} | headers).items()
    ]
    asyncio.run(SameOriginGuard(app)({"type": kind, "method": method, "headers": pairs}, None, send))
    assert (bool(reached), bool(sent)) == (admitted, not admitted)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_a_new_workspace_is_private_and_one_in_use_keeps_its_mode(tmp_path):
    for name in ("empty", "used"):
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(0o755)
    (tmp_path / "used" / "file").touch()
    Workspace(tmp_path / "locked").lock("first")
    roots = [Workspace(tmp_path / name).create().root for name in ("new", "locked", "empty", "used")]
    assert [root.stat().st_mode & 0o777 for root in roots] == [0o700, 0o700, 0o700, 0o755]


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:5000], lambda old: old.replace(b"kept", b"lost")]
)
def test_a_damaged_database_in_the_cache_is_made_again(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("WORTHIT_CACHE", str(tmp_path / "cache"))
    migrations = []

    def migrate(path):
        migrations.append(path)
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.execute("CREATE TABLE kept (x)")

    create_database(tmp_path / "first.db", "pytest", migrate)
    (template,) = tmp_path.glob("cache/stores/*.db")
    template.write_bytes(damage(template.read_bytes()))
    for name in ("second.db", "third.db"):
        create_database(tmp_path / name, "pytest", migrate)
        with contextlib.closing(sqlite3.connect(tmp_path / name)) as connection:
            assert connection.execute("SELECT count(*) FROM kept").fetchall() == [(0,)]
    assert len(migrations) == 2


def test_variables_are_restored_even_when_blocks_overlap(monkeypatch):
    monkeypatch.setattr(os, "environ", {"A": "mine"})
    first, second = environment({"A": "1", "B": "1"}), environment({"B": "2"})
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert os.environ == {"A": "mine", "B": "2"}
    second.__exit__(None, None, None)
    assert os.environ == {"A": "mine"}


def test_the_link_to_a_server_on_every_address_names_one_that_others_can_reach(monkeypatch):
    addresses = {"lo": "127.0.0.1", "unplugged": "10.0.0.9", "unassigned": "169.254.3.4", "wired": "10.0.0.7"}
    listed = {name: [SimpleNamespace(family=socket.AF_INET, address=one)] for name, one in addresses.items()}
    monkeypatch.setattr("psutil.net_if_addrs", lambda: listed)
    monkeypatch.setattr(
        "psutil.net_if_stats", lambda: {name: SimpleNamespace(isup=name != "unplugged") for name in listed}
    )
    assert url_of("0.0.0.0", 80) == "http://10.0.0.7:80"
    assert url_of("localhost", 80) == "http://127.0.0.1:80"
    del listed["wired"]
    assert url_of("0.0.0.0", 80) == "http://127.0.0.1:80"
