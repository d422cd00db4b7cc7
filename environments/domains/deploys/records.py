"""A company's services, with their releases, grants, datastores and outages."""

from collections.abc import Iterable
from datetime import datetime
from random import Random

from herakit.environments.authoring import Db, where
from herakit.environments.domains.deploys.clock import DAY, HOUR, MINUTE, NOW, OFFSETS, stamp
from herakit.environments.domains.deploys.policies import POLICIES

SERVICES = [
    "basket", "catalogue", "checkout", "coupons", "dispatch", "gateway", "identity", "invoicing",
    "ledger", "loyalty", "notifier", "pricing", "ratings", "search", "stock", "wallet",
]  # fmt: skip
TEAMS = ["TM-basalt", "TM-cobalt", "TM-flint", "TM-garnet", "TM-jasper", "TM-onyx"]
PEOPLE = [
    f"{initial}.{surname}"
    for surname in ("varnell", "okoste", "brindak", "tessaro", "quillen", "marduy", "helvic", "sandoro")
    for initial in "adimrt"
]
REGIONS = ("america", "asia", "europe")
RISKS = ("low", "medium", "high")


def build(rng: Random) -> Db:
    tables = "services releases images grants changes datastores migrations keys backups outages maintenance"
    db: Db = {table: {} for table in tables.split()}
    db["policies"] = {topic: {"id": topic, "text": text} for topic, text in POLICIES.items()}
    db["exports"] = {"EX-1": {"id": "EX-1", "taken_at": stamp(NOW - 2 * DAY)}}
    for _ in range(3):
        add_image(db, rng, add_image(db, rng, None))
    for name in rng.sample(SERVICES, len(SERVICES)):
        _add_service(db, rng, name)
    for team in TEAMS:
        lead = add_grant(db, rng, team, None)
        for _ in range(5):
            until = NOW + rng.randint(-300, 600) * HOUR
            add_grant(
                db, rng, team, lead, max_risk=rng.choice(RISKS), valid_until=stamp(until, rng.choice(OFFSETS))
            )
    return db


def scatter(db: Db, rng: Random, table: str, prefix: str, /, **fields: object) -> Db:
    """Add a record under a random id, so that nothing sets a scenario's records apart from the rest."""
    while (key := f"{prefix}{rng.randint(100, 899)}") in db[table]:
        pass
    record: Db = {"id": key, **fields}
    db[table][key] = record
    return record


def cast(db: Db, rng: Random, count: int) -> list[Db]:
    """Services cut loose from the dependency graph, for a scenario to wire up."""
    chosen = rng.sample(where(db, "services"), count)
    loose = {service["id"] for service in chosen}
    for service in where(db, "services"):
        for kind in ("hard_dependencies", "soft_dependencies"):
            service[kind] = [other for other in service[kind] if loose.isdisjoint((other, service["id"]))]
    for release in where(db, "releases"):
        used = release["uses_api"].items()
        release["uses_api"] = {s: v for s, v in used if loose.isdisjoint((s, release["service_id"]))}
    return chosen


def depend(db: Db, service: Db, on: Db, kind: str = "hard") -> None:
    service[f"{kind}_dependencies"] = sorted([*service[f"{kind}_dependencies"], on["id"]])
    for release in where(db, "releases", service_id=service["id"]):
        release["uses_api"][on["id"]] = 4


def reachable(origin: str, edges: Iterable[tuple[str, str]]) -> list[str]:
    found, listed = [origin], list(edges)
    for node in found:
        found += [target for source, target in listed if source == node and target not in found]
    return sorted(found)


def by_id(rows: Iterable[Db]) -> dict[str, Db]:
    return {row["id"]: row for row in rows}


def lineage(row: Db, rows: dict[str, Db], link: str) -> list[Db]:
    """A record and all that it descends from, nearest first."""
    return [row, *lineage(rows[row[link]], rows, link)] if row.get(link) in rows else [row]


def add_image(db: Db, rng: Random, parent: Db | None, severity: str | None = None) -> Db:
    advisory = {"advisory": f"ADV-{rng.randint(3000, 9999)}", "severity": severity or rng.choice(RISKS)}
    return scatter(
        db, rng, "images", "IM-", built_from=parent["id"] if parent else "scratch",
        advisories=[{**advisory, "waivers": []}],
    )  # fmt: skip


def new_patch(rng: Random) -> Db:
    return {"patch": f"{rng.randrange(16**6, 16**7):x}"}


def add_release(db: Db, rng: Random, service: Db, version: str, age: int, base: Db | None, image: Db) -> Db:
    return scatter(
        db, rng, "releases", "RL-", service_id=service["id"], version=version, built=stamp(NOW - age * DAY),
        based_on=base["id"] if base else "initial import", patches=[new_patch(rng)], reverts=[],
        image_id=image["id"], schema_range=[28, 34], serves_api=[3, 4, 5], uses_api={}, smoke_test="passed",
    )  # fmt: skip


def add_grant(db: Db, rng: Random, team: str, parent: Db | None, **terms: str) -> Db:
    taken = {grant["holder"] for grant in where(db, "grants", team_id=team)}
    offset = rng.choice(OFFSETS)
    # A delegation never starts before the grant that it comes from.
    age = 120 - 30 * len(lineage(parent, db["grants"], "delegated_from")) if parent else 120
    usual = {
        "max_risk": "high",
        "valid_from": stamp(NOW - rng.randint(age, age + 20) * DAY, offset),
        "valid_until": stamp(NOW + rng.randint(20, 90) * DAY, offset),
    }
    return scatter(
        db, rng, "grants", "GR-", holder=rng.choice([p for p in PEOPLE if p not in taken]), team_id=team,
        delegated_from=parent["id"] if parent else "team charter", **(usual | terms),
    )  # fmt: skip


def add_datastore(db: Db, rng: Random, service: Db, schema: int) -> Db:
    store = scatter(db, rng, "datastores", "DS-", name=f"{service['name']}-db", data_class="financial")
    store.update(shards=[], quota_gb=2000)
    service["datastore_id"] = store["id"]
    steps = ("add an index on created_at", "add the column channel", "widen the column reference")
    for to_schema, summary in enumerate(steps, schema - 2):
        add_migration(db, rng, store, to_schema, summary, "applied")
    return store


def add_migration(db: Db, rng: Random, store: Db, to_schema: int, summary: str, state: str) -> Db:
    return scatter(
        db, rng, "migrations", "MG-", datastore_id=store["id"], to_schema=to_schema, summary=summary,
        destructive=summary.startswith("drop"), state=state,
    )  # fmt: skip


def add_outage(db: Db, rng: Random, service: Db, start: datetime, minutes: int, impact: str = "full") -> Db:
    """`started` and `ended` are what happened. A record's lag is how much later it puts the end."""
    return scatter(
        db, rng, "outages", "OUT-", service_id=service["id"], impact=impact, started=stamp(start),
        ended=stamp(start + minutes * MINUTE), lag={"pager": 0, "status_page": rng.choice([0, 0, 1, -2])},
        reviews=[],
    )  # fmt: skip


def _add_service(db: Db, rng: Random, name: str) -> None:
    earlier = where(db, "services")
    service = scatter(
        db, rng, "services", "SV-", name=name, team_id=rng.choice(TEAMS), tier=rng.randint(1, 3),
        hard_dependencies=[], soft_dependencies=[],
    )  # fmt: skip
    major, releases = rng.randint(1, 7), list[Db]()
    for minor in range(3):
        base, image = releases[-1] if releases else None, rng.choice(where(db, "images"))
        releases.append(add_release(db, rng, service, f"{major}.{minor}.0", 40 - 15 * minor, base, image))
    service["running"] = {region: rng.choice(releases[1:])["id"] for region in REGIONS}
    for other in rng.sample(earlier, min(3, len(earlier))):
        depend(db, service, other, rng.choice(["hard", "hard", "soft"]))
