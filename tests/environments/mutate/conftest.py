import pytest

from herakit.environments.mutate.selection import QUOTAS

# A database as it comes: totals and a copied field are typed in, and there is no `derive`.
LEDGER = """
from herakit import *

def records():
    db = {"clients": {}, "invoices": {}, "lines": {}}
    for n in range(1, INVOICES + 1):
        client = insert(db, "clients", "C-", email=f"buyer{n * 7}@example.org")
        invoice = insert(db, "invoices", "I-", client_id=client["id"], sent_to=client["email"])
        lines = [insert(db, "lines", "L-", invoice_id=invoice["id"], price=n * 3 + k, units=k) for k in (2, 3)]
        invoice["total"] = sum(line["price"] * line["units"] for line in lines)
    return db

env = Environment("ledger", records)

@env.lookup
def get_invoice(db, invoice_id: str):
    "One invoice."
    return fetch(db, "invoices", invoice_id)

@env.lookup
def list_lines(db, invoice_id: str):
    "Its lines."
    return where(db, "lines", invoice_id=invoice_id)

@env.task
def total(db, rng):
    return Task(
        request="What does invoice I-2 come to?",
        answer={"total": int},
        reference=lambda s: REFERENCE,
        expect=lambda start, end: {"total": start["invoices"]["I-2"]["total"]},
        mutations=[MUTATIONS],
    )
"""
NAIVE = """{"total": s.call("get_invoice", invoice_id="I-2")["total"]}"""
CHECKING = """{"total": s.need("given", (i := s.call("get_invoice", invoice_id="I-2")).get("total"), (i, "total"))}"""


@pytest.fixture
def ledger(tmp_path):
    def write(invoices=9, mutations=""):
        code = LEDGER.replace("INVOICES", str(invoices)).replace("MUTATIONS", mutations)
        (tmp_path / "ledger").mkdir(exist_ok=True)
        (tmp_path / "ledger" / "environment.py").write_text(
            code.replace("REFERENCE", CHECKING if mutations else NAIVE)
        )
        return tmp_path / "ledger"

    return write


@pytest.fixture
def only_changes(monkeypatch):
    for family in ("missing-evidence", "commit", "lookup"):
        monkeypatch.setitem(QUOTAS, family, 0)


@pytest.fixture
def only_hiding(monkeypatch, only_changes):
    monkeypatch.setitem(QUOTAS, "missing-evidence", 2)
    monkeypatch.setitem(QUOTAS, "changed", 0)
