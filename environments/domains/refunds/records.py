"""A retailer's accounts, orders, returns and warehouses on the afternoon before a long bank holiday."""

from datetime import date, datetime, timedelta
from random import Random

from herakit.environments.authoring import Db, insert, where
from herakit.environments.domains.refunds.policies import POLICIES

NOW = "2032-03-25T15:40"
TODAY = NOW[:10]
BOARD = "Finance Board"
# Today and the 89 days before it.
GOODWILL_PERIOD_START = "2031-12-27"

FIRST_NAMES = [
    "Adela",
    "Bram",
    "Cosima",
    "Davin",
    "Elke",
    "Faris",
    "Greer",
    "Hollis",
    "Ilse",
    "Joren",
    "Kesia",
]
SURNAMES = ["Ashgrove", "Brindlow", "Corvane", "Dellacott", "Everly", "Fenmarch", "Garrowby", "Haskett"]
NAMES = [f"{first} {last}" for first in FIRST_NAMES for last in SURNAMES]
STREETS = ["Tanner Row", "Osier Lane", "Quill Street", "Marl Road", "Sexton Walk", "Withy Close"]
DEPARTMENTS = ["audio", "cameras", "garden", "kitchen", "tools"]
CARRIERS = ["Parcelwick", "Swiftmoor", "Larkpost"]
GOODS = {
    "audio": ["Tolvane speaker", "Tolvane amplifier", "Tolvane cable kit"],
    "cameras": ["Oriel camera body", "Oriel zoom lens", "Oriel strap set"],
    "garden": ["Sward mower", "Sward hedge trimmer", "Sward blade set"],
    "kitchen": ["Brewmont coffee maker", "Brewmont grinder", "Brewmont filter set"],
    "tools": ["Torvik mitre saw", "Torvik router", "Torvik clamp set"],
}
TABLES = (
    "accounts credits waivers orders returns refunds grants sites lots exchanges "
    "carrier_scans weighings instruments settlements"
)


def days_after(day: str, days: int) -> str:
    return (date.fromisoformat(day) + timedelta(days)).isoformat()


def minutes_after(moment: str, minutes: int) -> str:
    return (datetime.fromisoformat(moment) + timedelta(minutes=minutes)).isoformat(timespec="minutes")


def local_time(utc: str, site: Db) -> str:
    return minutes_after(utc, 60 * site["utc_offset_hours"])


def is_weekday(day: str) -> bool:
    return date.fromisoformat(day).weekday() < 5


def added(start: Db, end: Db, table: str) -> list[Db]:
    """The records that an episode has put into a table."""
    return [row for key, row in end[table].items() if key not in start[table]]


def build(rng: Random) -> Db:
    db: Db = {table: {} for table in TABLES.split()}
    db["policies"] = {topic: {"id": topic, "text": text} for topic, text in POLICIES.items()}
    db["policies"]["exchanges"]["recall_register"] = []
    _add_accounts(db, rng)
    for _ in range(24):
        order = add_order(db, rng)
        if rng.random() < 0.6:
            add_return(
                db, order, [returned(order["lines"][0], 1, rng.choice(["opened", "sealed"]), "unwanted")]
            )
    for name, offset in (
        ("Aldwick", -5),
        ("Brenholt", 2),
        ("Calder Sound", -8),
        ("Dravik", 3),
        ("Eskmouth", 0),
    ):
        insert(db, "sites", "CT-", kind="counter", name=name, utc_offset_hours=offset, operator="Cornerstop")
    return db


def _add_accounts(db: Db, rng: Random) -> None:
    count = 36
    # Numbers are drawn without replacement, so that accounts are linked only where a task links them.
    houses, phones = rng.sample(range(2, 190), count), rng.sample(range(1000, 9990, 10), count)
    cards = rng.sample(range(1000, 9999), count)
    for name, house, phone, card in zip(rng.sample(NAMES, count), houses, phones, cards, strict=True):
        insert(
            db, "accounts", "AC-", name=name, address=f"{house} {rng.choice(STREETS)}, flat {rng.randint(1, 6)}",
            phone=f"555-{phone + rng.randint(0, 8)}", card=f"card-{card}",
            status=rng.choice(["open"] * 5 + ["closed"]),
        )  # fmt: skip


def add_order(db: Db, rng: Random, department: str | None = None) -> Db:
    department = department or rng.choice(DEPARTMENTS)
    first, second, accessory = GOODS[department]
    lines = [
        {"model": first, "class": "main", "units": 2, "unit_price_usd": rng.randrange(420, 620, 20)},
        {"model": second, "class": "main", "units": 2, "unit_price_usd": rng.randrange(220, 340, 20)},
        {"model": accessory, "class": "accessory", "units": 1, "unit_price_usd": rng.randrange(40, 120, 20)},
    ]
    return insert(
        db, "orders", "OR-", account_id=rng.choice(where(db, "accounts", status="open"))["id"],
        department=department, sold_by=rng.choice(NAMES), plan="Standard", lines=lines,
        discount_usd=list_value(lines) // 10, shipping_usd=rng.choice([12, 18, 24]), zone=rng.choice("ABC"),
        shipped_grams=rng.randrange(4000, 9000, 100), delivered_on=days_after(TODAY, -rng.randint(12, 26)),
    )  # fmt: skip


def list_value(lines: list[Db]) -> int:
    return sum(line["units"] * line["unit_price_usd"] for line in lines)


def returned(line: Db, units: int, condition: str, reason: str) -> Db:
    return {"model": line["model"], "units": units, "condition": condition, "reason": reason}


def add_return(db: Db, order: Db, items: list[Db], **details: object) -> Db:
    prices = {line["model"]: line["unit_price_usd"] for line in order["lines"]}
    estimate = sum(item["units"] * prices[item["model"]] for item in items)
    fields: Db = {"order_id": order["id"], "items": items, "portal_estimate_usd": estimate, "signatures": []}
    return insert(db, "returns", "RT-", **(fields | details))
