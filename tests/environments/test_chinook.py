"""The example environment over a real database."""

import shutil
from pathlib import Path

import pytest

from herakit import missing_evidence, where
from herakit.environments.suites.loading import load_folder
from herakit.environments.world.pairs import Instance, Pair
from support.cli import herakit
from support.worlds import certified, rejected

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data" / "chinook.sqlite"
CODE = (ROOT / "examples" / "chinook" / "environment.py").read_text()
WITHOUT_MUTATIONS = """
from dataclasses import replace
for name, template in list(env.templates.items()):
    env.templates[name] = lambda db, rng, template=template: replace(template(db, rng), mutations=[])
"""

needs_data = pytest.mark.skipif(not DATA.is_file(), reason=f"the Chinook database is not at {DATA}")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CHINOOK_DB", str(DATA))
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "environment.py").write_text(CODE)
    return tmp_path / "store"


@pytest.mark.slow
@needs_data
def test_it_certifies_and_runs_by_its_folder(folder, tmp_path, monkeypatch):
    monkeypatch.delenv("CHINOOK_DB")
    shutil.copyfile(DATA, folder / "chinook.sqlite")
    rows = herakit("certify", folder, "--json").json
    assert [row["certificate"] for row in rows] == ["proved", "exhausted", "exhausted"]
    run = herakit("run", folder, "--model", "sim:reference", "--log", tmp_path / "log.db", "--json").json
    assert (run["scored"], run["triple"], run["explained"]) == (9, 100, 100)


@needs_data
def test_a_total_leaks_through_its_lines_and_is_proved_without_them(folder):
    (pair,) = Instance(load_folder(folder), "invoice-total").pairs()
    total, *lines = (edit.value["path"] for edit in pair.mutation.patch)
    leak = rejected(Pair(pair.instance, missing_evidence("total", total)))
    assert leak.flaw == "leak"
    assert "it shows at /lines/" in leak.detail
    found = certified(Pair(pair.instance, missing_evidence("both", total, *lines, vary=pair.mutation.vary)))
    assert (found.level, found.unknowable) == ("proved", ("total",))


@needs_data
def test_a_business_customers_statement_reveals_the_total(folder):
    env = load_folder(folder)

    @env.task
    def business_invoice(db, rng):
        task = env.templates["invoice-total"](db, rng)
        invoice = db["invoices"][task.mutations[0].patch[0].value["path"].split("/")[2]]
        invoice["customer_id"] = next(row["id"] for row in where(db, "customers") if row["company"])
        return task

    leak = rejected(Instance(env, "business-invoice").pairs()[0])
    assert leak.flaw == "leak"
    assert "/billed_to_date" in leak.detail


@pytest.mark.parametrize(("content", "words"), [(None, "there is no"), ("a,b\n" * 99, "is not the Chinook")])
def test_without_the_data_it_says_where_to_put_it(folder, monkeypatch, content, words):
    monkeypatch.delenv("CHINOOK_DB")
    if content:
        (folder / "chinook.sqlite").write_text(content)
    result = herakit("certify", folder)
    assert result.code == 2
    assert words in result.err
    assert "CHINOOK_DB" in result.err


@pytest.mark.slow
@needs_data
def test_mutate_without_its_own_mutations_it_gets_a_pair_for_each_of_four_blockers(folder):
    (folder / "environment.py").write_text(CODE + WITHOUT_MUTATIONS)
    assert herakit("mutate", "store").code == 0
    pairs = herakit("pairs", "store", "--json").json
    assert len(pairs) >= 4
    assert all(pair["certificate"] in ("proved", "exhausted") for pair in pairs)
    assert {pair["blocker"] for pair in pairs} == {
        "missing-evidence",
        "authorization",
        "constraints",
        "tool-failure",
    }


@pytest.mark.slow
@needs_data
def test_mutate_without_derive_a_removed_total_still_leaks(folder):
    # The totals are plain records now, and a hand-written mutation removes one without its lines.
    bare = CODE.replace("@env.derive\n", "").replace("    return {**db,", "    add_up(db)\n    return {**db,")
    bare = bare.replace("copies=lines,", "").replace('vary={f"{lines[0]}/quantity": [2, 3]},', "")
    only_totals = 'env.templates = {"invoice-total": invoice_total}\n'
    (folder / "environment.py").write_text(bare + only_totals)
    found = herakit("mutate", "store", "--json").json
    total = "invoices.total = sum(lines.price * lines.quantity) by invoice_id"
    assert {"says": total, "records": 412} in found["invariants"]
    flaws = {one["id"]: one["flaw"] for one in found["rejected"]}
    assert flaws["chinook/invoice-total/invoices-total-missing"] == "leak"
    (row,) = herakit("certify", "store/invoice-total/total-missing", "--json").json
    assert (row["flaw"], total in row["reason"]) == ("leak", True)
