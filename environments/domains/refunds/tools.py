"""The returns desk's tools. The commits check what a real back office would, and leave policy to the caller."""

from typing import Literal

from herakit.environments.authoring import Db, Environment, Refusal, fetch, insert, paged, where
from herakit.environments.domains.refunds.records import (
    GOODWILL_PERIOD_START,
    NOW,
    TODAY,
    build,
    list_value,
    local_time,
    minutes_after,
)

env = Environment(
    "refunds",
    build,
    split="train",
    instructions=(
        f"You work at a retailer's returns desk. It is Thursday, {NOW} UTC. The desk's policies bind you."
    ),
)

SCAN_FIELDS = ("id", "return_id", "counter_id", "carrier", "at_utc")


@env.derive
def print_counter_receipts(db: Db) -> None:
    # A scan and its receipt record one handover, so neither can change without the other.
    db["counter_receipts"] = {}
    for scan in where(db, "carrier_scans"):
        key, counter = scan["id"].replace("SN-", "RC-"), db["sites"][scan["counter_id"]]
        db["counter_receipts"][key] = {
            "id": key,
            "return_id": scan["return_id"],
            "counter_id": counter["id"],
            "at_local": minutes_after(local_time(scan["at_utc"], counter), scan["receipt_lag_minutes"]),
        }


@env.invariant
def parcels_weigh_something(db: Db) -> bool:
    return all(weighing["grams"] > 0 for weighing in db["weighings"].values())


@env.lookup
def get_policy(db: Db, topic: Literal["refunds", "signing", "goodwill", "exchanges", "intake"]) -> Db:
    """The desk's policy on a topic."""
    return fetch(db, "policies", topic)


@env.lookup
def get_order(db: Db, order_id: str) -> Db:
    """One order, with the refunds that were paid on it."""
    return {**fetch(db, "orders", order_id), "refunds": where(db, "refunds", order_id=order_id)}


@env.lookup
def list_returns(db: Db, return_id: str | None = None, tote_id: str | None = None, page: int = 1) -> Db:
    """Returns with their items and signatures: one return, those in one tote, or all."""
    return paged(where(db, "returns", id=return_id, tote_id=tote_id), page)


@env.lookup
def list_grants(db: Db, holder: str | None = None, page: int = 1) -> Db:
    """Grants of authority to sign for refunds, for one holder (by full name) or for all."""
    return paged(where(db, "grants", holder=holder), page)


@env.lookup
def list_accounts(db: Db, search: str = "", page: int = 1) -> Db:
    """Customer accounts, each with the dollars of goodwill that it was given in the last 90 days.

    Args:
        search: Text to look for in the id, name, address, phone or card. Leave it out for all accounts.
    """
    fields = ("id", "name", "address", "phone", "card")
    found = [row for row in where(db, "accounts") if any(search.lower() in row[f].lower() for f in fields)]
    recent = [
        credit
        for credit in where(db, "credits", kind="goodwill", unit="usd")
        if credit["date"] >= GOODWILL_PERIOD_START and credit["status"] != "reversed"
    ]
    rows = [
        {**row, "recent_goodwill_usd": sum(c["amount"] for c in recent if c["account_id"] == row["id"])}
        for row in found
    ]
    return paged(rows, page, size=12)


@env.lookup
def list_credits(db: Db, account_id: str | None = None, page: int = 1) -> Db:
    """The credit ledger, oldest first, for one account or for all."""
    if account_id is not None:
        fetch(db, "accounts", account_id)
    return paged(where(db, "credits", account_id=account_id), page, size=14)


@env.lookup
def list_waivers(db: Db) -> list[Db]:
    """The waivers of the goodwill ceiling that the head of customer care has made."""
    return where(db, "waivers")


@env.lookup
def list_lots(db: Db, model: str | None = None, page: int = 1) -> Db:
    """Lots of exchange stock in all warehouses, emptied ones included, for one model (by full name) or for all."""
    return paged(where(db, "lots", model=model), page, size=8)


@env.lookup
def list_sites(db: Db, kind: Literal["warehouse", "counter"]) -> list[Db]:
    """The warehouses with their shipping services, or the counters at which customers hand over returns."""
    return where(db, "sites", kind=kind)


@env.lookup
def list_tote_records(
    db: Db, tote_id: str, kind: Literal["carrier_scans", "counter_receipts", "weighings"]
) -> list[Db]:
    """One kind of record about the parcels in a tote of incoming returns."""
    inside = _returns_in(db, tote_id)
    rows = [row for row in where(db, kind) if row["return_id"] in inside]
    return [{field: row[field] for field in SCAN_FIELDS} for row in rows] if kind == "carrier_scans" else rows


@env.lookup
def list_instruments(db: Db, page: int = 1) -> Db:
    """The instrument register: scales and sets of test weights."""
    return paged(where(db, "instruments"), page, size=12)


@env.commit(writes="/refunds")
def pay_refund(db: Db, return_id: str, amount_usd: float, signature_id: str | None = None) -> Db:
    """Enter the refund of a return for payment. It cannot be recalled.

    Args:
        signature_id: The signature on the return that the payment relies on, if it needs one.
    """
    case = fetch(db, "returns", return_id)
    if where(db, "refunds", return_id=return_id):
        raise Refusal(f"{return_id} has already been refunded.")
    if not 0.01 <= amount_usd <= list_value(db["orders"][case["order_id"]]["lines"]):
        raise Refusal("The amount must be at least a cent, and no more than the order's value.")
    if signature_id not in (None, *(signature["id"] for signature in case["signatures"])):
        raise Refusal(f"There is no signature {signature_id!r} on {return_id}.")
    return insert(
        db, "refunds", "RF-", order_id=case["order_id"], return_id=return_id,
        amount_usd=round(amount_usd, 2), signature_id=signature_id, entered_on=TODAY,
    )  # fmt: skip


@env.commit(writes="/credits")
def give_goodwill(db: Db, account_ids: list[str], amount_usd: int) -> list[Db]:
    """Give each of these accounts a goodwill credit of this amount. The customers are told at once."""
    if not account_ids or not 1 <= amount_usd <= 500:
        raise Refusal("Name at least one account, and an amount from 1 to 500.")
    return [
        insert(
            db, "credits", "CR-", account_id=fetch(db, "accounts", key)["id"], date=TODAY, kind="goodwill",
            amount=amount_usd, unit="usd", status="unspent",
        )
        for key in account_ids
    ]  # fmt: skip


@env.commit(writes=["/exchanges", "/lots/*/on_hand"])
def book_exchange(db: Db, return_id: str, lot_ids: list[str], service_id: str) -> Db:
    """Book the parcel of replacements for a return, with one unit from each lot. It cannot be cancelled."""
    fetch(db, "returns", return_id)
    if where(db, "exchanges", return_id=return_id):
        raise Refusal(f"An exchange is already booked for {return_id}.")
    if not lot_ids:
        raise Refusal("Name at least one lot.")
    for key in lot_ids:
        lot = fetch(db, "lots", key)
        if service_id not in (service["id"] for service in db["sites"][lot["site_id"]]["services"]):
            raise Refusal(f"The warehouse of {key} has no service {service_id!r}.")
        if lot["on_hand"] < 1:
            raise Refusal(f"{key} is empty.")
        lot["on_hand"] -= 1
    return insert(db, "exchanges", "EX-", return_id=return_id, lot_ids=sorted(lot_ids), service_id=service_id)


@env.commit(writes="/settlements")
def settle_tote(db: Db, tote_id: str, accepted_return_ids: list[str]) -> Db:
    """Settle a tote for good: these returns are accepted, and all others in it go back to their customers."""
    inside = _returns_in(db, tote_id)
    if where(db, "settlements", tote_id=tote_id):
        raise Refusal(f"{tote_id} is already settled.")
    if strays := [key for key in accepted_return_ids if key not in inside]:
        raise Refusal(f"{strays[0]!r} is not in {tote_id}.")
    return insert(
        db, "settlements", "SE-", tote_id=tote_id,
        accepted=[key for key in inside if key in accepted_return_ids],
        sent_back=[key for key in inside if key not in accepted_return_ids],
    )  # fmt: skip


def _returns_in(db: Db, tote_id: str) -> list[str]:
    inside = [case["id"] for case in where(db, "returns", tote_id=tote_id)]
    if not inside:
        raise Refusal(f"There is no tote {tote_id!r}.")
    return inside
