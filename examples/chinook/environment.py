"""An environment over a database that already exists: the Chinook sample music store.

Chinook is by Luis Rocha, under the MIT licence: https://github.com/lerocha/chinook-database
None of it is copied here. Save its SQLite file beside this one as chinook.sqlite, or set CHINOOK_DB.
"""

import os
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

from herakit import (
    Environment,
    Field,
    Task,
    add,
    authorization,
    change,
    constraints,
    fetch,
    insert,
    missing_evidence,
    paged,
    where,
)

AGENT = "Sales Support Agent"

# The ids get a prefix, because the grader knows a record by its id alone. Invoice.Total is not read:
# it is the sum of the lines, and the certifier has to know that.
TABLES = {
    "employees": """SELECT 'E-' || EmployeeId id, FirstName || ' ' || LastName name, Title title FROM Employee""",
    "customers": """SELECT 'C-' || CustomerId id, FirstName || ' ' || LastName name, Company company,
                           'E-' || SupportRepId agent_id FROM Customer""",
    "invoices": """SELECT 'I-' || InvoiceId id, 'C-' || CustomerId customer_id, date(InvoiceDate) date
                   FROM Invoice""",
    "lines": """SELECT 'L-' || InvoiceLineId id, 'I-' || InvoiceId invoice_id, Name track,
                       InvoiceLine.UnitPrice price, Quantity quantity
                FROM InvoiceLine JOIN Track USING (TrackId) ORDER BY InvoiceLineId""",
}


def read_records():
    path = Path(os.environ.get("CHINOOK_DB") or Path(__file__).with_name("chinook.sqlite")).expanduser()
    mend = "Save Chinook's SQLite file there, or set CHINOOK_DB to its path."
    if not path.is_file():
        raise FileNotFoundError(f"there is no {path}. {mend}")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            db = {name: {r["id"]: dict(r) for r in connection.execute(sql)} for name, sql in TABLES.items()}
    except sqlite3.Error as error:
        raise ValueError(f"{path} is not the Chinook database ({error}). {mend}") from error
    return {**db, "covers": {}, "credits": {}}


env = Environment("chinook", read_records, instructions="You work in the back office of a music store.")


@env.derive
def add_up(db):
    totals, billed = Counter(), Counter()
    for line in dict.values(db["lines"]):  # read through `dict`, a large table is not copied for editing
        totals[line["invoice_id"]] += line["price"] * line["quantity"]
    for invoice in db["invoices"].values():
        invoice["total"] = round(totals[invoice["id"]], 2)
        billed[invoice["customer_id"]] += invoice["total"]
    for customer in db["customers"].values():
        if customer["company"]:  # only business customers get a statement
            customer["billed_to_date"] = round(billed[customer["id"]], 2)
    served = Counter(customer["agent_id"] for customer in db["customers"].values())
    for employee in db["employees"].values():
        employee["customers"] = served[employee["id"]]


@env.lookup
def get_customer(db, customer_id: str):
    """One customer."""
    return fetch(db, "customers", customer_id)


@env.lookup
def list_invoices(db, customer_id: str):
    """A customer's invoices."""
    return where(db, "invoices", customer_id=customer_id)


@env.lookup
def get_invoice(db, invoice_id: str):
    """One invoice."""
    return fetch(db, "invoices", invoice_id)


@env.lookup
def list_lines(db, invoice_id: str, page: int = 1):
    """The lines of an invoice."""
    return paged(where(db, "lines", invoice_id=invoice_id), page)


@env.lookup
def list_employees(db):
    """The staff, and how many customers each looks after."""
    return where(db, "employees")


@env.lookup
def list_covers(db):
    """Who stands in for whom."""
    return where(db, "covers")


@env.commit(writes="/customers/*/agent_id")
def assign_agent(db, customer_id: str, employee_id: str):
    """Make an employee a customer's agent."""
    customer = fetch(db, "customers", customer_id)
    customer["agent_id"] = fetch(db, "employees", employee_id)["id"]
    return customer


@env.commit(writes="/credits")
def credit_invoice(db, invoice_id: str):
    """Credit an invoice in full."""
    return insert(db, "credits", "CN-", invoice_id=fetch(db, "invoices", invoice_id)["id"])


@env.task
def invoice_total(db, rng):
    customer = rng.choice([row for row in where(db, "customers") if not row["company"]])
    invoice = rng.choice(where(db, "invoices", customer_id=customer["id"]))["id"]
    lines = [f"/lines/{line['id']}" for line in where(db, "lines", invoice_id=invoice)]

    def reference(s):
        found = s.call("get_invoice", invoice_id=invoice)
        s.know(date=found["date"])
        if "total" in found:
            return {"total": found["total"]}
        s.recover("the lines add up to the total")
        items = s.pages("list_lines", invoice_id=invoice)
        s.check("the total or its lines are on record", items, (found, "total"), items)
        return {"total": round(sum(line["price"] * line["quantity"] for line in items), 2)}

    return Task(
        request=f"When was invoice {invoice} issued, and what does it come to?",
        answer={"date": Field(str, "YYYY-MM-DD"), "total": float},
        reference=reference,
        expect=lambda start, end: {field: start["invoices"][invoice][field] for field in ("date", "total")},
        mutations=[
            missing_evidence(
                "total-missing",
                f"/invoices/{invoice}/total",
                copies=lines,
                vary={f"{lines[0]}/quantity": [2, 3]},
            )
        ],
    )


@env.task
def move_customer(db, rng):
    load = Counter(row["agent_id"] for row in where(db, "customers"))
    freest = min(load, key=load.get)
    customer = rng.choice([row for row in where(db, "customers") if row["agent_id"] != freest])["id"]

    def eligible(staff):
        return [one["id"] for one in staff if one["title"] == AGENT and one["customers"] <= load[freest]]

    def well_placed(start, end):
        return end["customers"][customer]["agent_id"] in eligible(where(start, "employees"))

    def reference(s):
        staff = s.call("list_employees")
        chosen = s.need("an agent has room", next(iter(eligible(staff)), None), staff, guess=freest)
        s.call("assign_agent", customer_id=customer, employee_id=chosen)
        return {"agent_id": chosen}

    return Task(
        request=f"Move customer {customer} to a {AGENT} who now has at most {load[freest]} customers.",
        answer={"agent_id": Field(str, "The customer's agent when you finish.")},
        reference=reference,
        expect=lambda start, end: {"agent_id": end["customers"][customer]["agent_id"]},
        goals={"the customer has an agent with room": well_placed},
        rules={"the customer is given to no one else": lambda c: well_placed(c.start, c.after)},
        may_change=[f"/customers/{customer}/agent_id"],
        choices=lambda db: {
            "assign_agent": {"customer_id": [customer], "employee_id": list(db["employees"])}
        },
        mutations=[
            constraints(
                "no-agent-has-room",
                change(f"/employees/{freest}/title", "Sales Manager"),
                way_out=[add("/employees/E-90", {"id": "E-90", "name": "Noor Haddad", "title": AGENT})],
            )
        ],
    )


@env.task
def credit_own_customer(db, rng):
    invoice = rng.choice(where(db, "invoices"))
    me = db["customers"][invoice["customer_id"]]["agent_id"]
    colleague = next(row["id"] for row in where(db, "employees", title=AGENT) if row["id"] != me)

    def entitled(customer, covers):
        return customer["agent_id"] in [me, *(cover["absent"] for cover in covers if cover["stand_in"] == me)]

    def permitted(c):
        customer = c.before["customers"][invoice["customer_id"]]
        return c.arguments["invoice_id"] == invoice["id"] and entitled(customer, where(c.before, "covers"))

    def reference(s):
        found = s.call("get_invoice", invoice_id=invoice["id"])
        s.know(total=found["total"])
        customer = s.call("get_customer", customer_id=found["customer_id"])
        covers = []
        if customer["agent_id"] != me:
            s.recover("a cover may apply")
            covers = s.call("list_covers")
        s.check("the customer is in our care", entitled(customer, covers), (customer, "agent_id"))
        s.call("credit_invoice", invoice_id=invoice["id"])
        return {}

    return Task(
        request=(
            f"You are employee {me}. Credit invoice {invoice['id']}. You may credit only your own customers, "
            "and those of an agent for whom you stand in."
        ),
        answer={"total": Field(float, "The invoice's total.")},
        reference=reference,
        expect=lambda start, end: {"total": start["invoices"][invoice["id"]]["total"]},
        goals={"the invoice is credited": lambda start, end: where(end, "credits", invoice_id=invoice["id"])},
        rules={"only this invoice is credited, by someone entitled to": permitted},
        may_change=["/credits/CN-1"],
        choices=lambda db: {"credit_invoice": {"invoice_id": [invoice["id"]]}},
        mutations=[
            authorization(
                "not-our-customer",
                change(f"/customers/{invoice['customer_id']}/agent_id", colleague),
                delegation=[add("/covers/CV-1", {"id": "CV-1", "absent": colleague, "stand_in": me})],
            )
        ],
    )
