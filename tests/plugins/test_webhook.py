"""The built-in notifier, reached as a run reaches it: through the run-finished hook."""

import pytest

from support.webhooks import receiving
from worthit import Finding, Retries, RunEvent, registry

FAILED = RunEvent("train", "failed", "prices", "f1", "r1", "The file <!all>.csv does not exist.")
REFUSAL = Finding("promotion-refused", "Version 2 is worse.", "Look at it.")
REFUSED = RunEvent("train", "completed", "prices", promotion_refused=True, findings=(REFUSAL,))
FINE = RunEvent("train", "completed", "prices")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("worthit_plugins.notifiers.webhook._RETRIES", Retries(2, 0))


def test_problems_are_posted_once_it_is_configured_and_the_rest_on_request(monkeypatch, caplog):
    with receiving() as webhook:
        registry.announce(FAILED)
        monkeypatch.setenv("WORTHIT_WEBHOOK_URL", webhook.url.replace("://", "://ann:pw@"))
        for event in (FINE, FAILED, REFUSED):
            registry.announce(event)
        monkeypatch.setenv("WORTHIT_WEBHOOK_EVENTS", "all")
        registry.announce(FINE)
    failed, refused, fine = webhook.messages
    assert failed["text"] == "worthit train prices failed. The file &lt;!all&gt;.csv does not exist."
    assert (failed["version"], failed["error"], failed["run_id"]) == (1, FAILED.error, "r1")
    assert refused["text"] == "worthit train prices completed. Version 2 is worse. Look at it."
    assert refused["findings"] == [
        {"code": "promotion-refused", "message": "Version 2 is worse. Look at it."}
    ]
    assert (fine["status"], fine["promotion_refused"]) == ("completed", False)
    assert set(webhook.authorizations) == {"Basic YW5uOnB3"}
    assert not caplog.text


@pytest.mark.parametrize(
    ("statuses", "posts", "warning"),
    [([503, 429], 3, ""), ([500] * 3, 3, "status 500"), ([404], 1, "status 404"), ([307], 1, "status 307")],
)
def test_only_a_passing_fault_is_retried_and_the_url_is_never_logged(
    monkeypatch, caplog, statuses, posts, warning
):
    with receiving(*statuses) as webhook:
        monkeypatch.setenv("WORTHIT_WEBHOOK_URL", webhook.url)
        registry.announce(FAILED)
    assert (len(webhook.messages), len(caplog.records)) == (posts, bool(warning))
    assert warning in caplog.text
    assert "secret" not in caplog.text


def test_a_mistyped_url_is_named_by_its_variable(monkeypatch, caplog):
    monkeypatch.setenv("WORTHIT_WEBHOOK_URL", "/hooks/secret")
    registry.announce(FAILED)
    assert "WORTHIT_WEBHOOK_URL is not an http or https URL" in caplog.text
    assert "secret" not in caplog.text
