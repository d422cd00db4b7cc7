"""`mutate` on a real database."""

from pathlib import Path

import pytest

from support.cli import herakit

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data" / "chinook.sqlite"

pytestmark = pytest.mark.skipif(not DATA.is_file(), reason=f"the Chinook database is not at {DATA}")

WITHOUT_MUTATIONS = """
from dataclasses import replace
for name, template in list(env.templates.items()):
    env.templates[name] = lambda db, rng, template=template: replace(template(db, rng), mutations=[])
"""


@pytest.fixture
def code(tmp_path, monkeypatch):
    monkeypatch.setenv("CHINOOK_DB", str(DATA))
    (tmp_path / "store").mkdir()
    return (ROOT / "examples" / "chinook" / "environment.py").read_text()


def test_without_its_own_mutations_it_gets_five_pairs_of_three_blockers(code):
    Path("store/environment.py").write_text(code + WITHOUT_MUTATIONS)
    assert herakit("mutate", "store").code == 0
    pairs = herakit("pairs", "store", "--json").json
    assert len(pairs) >= 5
    assert all(pair["certificate"] in ("proved", "exhausted") for pair in pairs)
    assert {pair["blocker"] for pair in pairs} == {
        "missing-evidence",
        "authorization",
        "constraints",
        "tool-failure",
    }


def test_without_derive_a_removed_total_still_leaks(code):
    # The totals are plain records now, and a hand-written mutation removes one without its lines.
    bare = code.replace("@env.derive\n", "").replace("    return {**db,", "    add_up(db)\n    return {**db,")
    bare = bare.replace("copies=lines,", "").replace('vary={f"{lines[0]}/quantity": [2, 3]},', "")
    only_totals = 'env.templates = {"invoice-total": invoice_total}\n'
    Path("store/environment.py").write_text(bare + only_totals)
    found = herakit("mutate", "store", "--json").json
    total = "invoices.total = sum(lines.price * lines.quantity) by invoice_id"
    assert {"says": total, "records": 412} in found["invariants"]
    flaws = {one["id"]: one["flaw"] for one in found["rejected"]}
    assert flaws["chinook/invoice-total/invoices-total-missing"] == "leak"
    (row,) = herakit("certify", "store/invoice-total/total-missing", "--json").json
    assert (row["flaw"], total in row["reason"]) == ("leak", True)
