"""The release desk's tools. Like real pipelines, the commits check syntax and leave policy to the caller."""

from typing import Literal

from herakit.environments.authoring import Db, Environment, Refusal, fetch, insert, paged, where
from herakit.environments.domains.deploys.clock import DAY, MINUTE, NOW, WEST, instant, stamp
from herakit.environments.domains.deploys.records import REGIONS, build

env = Environment(
    "deploys",
    build,
    split="train",
    instructions=(
        f"You work at a software company's release desk. The time is {stamp(NOW)}, and what you do takes "
        "effect at once. The desk's policies bind you."
    ),
)


@env.derive
def total_vaults(db: Db) -> None:
    for store in where(db, "datastores"):
        store["used_gb"] = sum(backup["size_gb"] for backup in where(db, "backups", datastore_id=store["id"]))


@env.derive
def record_outages_twice(db: Db) -> None:
    for source, prefix, offset in (("pager", "PG", 0), ("status_page", "SP", WEST)):
        db[source] = {
            outage["id"]: {
                "id": outage["id"].replace("OUT", prefix),
                "outage": outage["id"],
                "service_id": outage["service_id"],
                "impact": outage["impact"],
                "started": stamp(instant(outage["started"]), offset),
                "ended": stamp(instant(outage["ended"]) + outage["lag"][source] * MINUTE, offset),
                **({"reviews": [dict(review) for review in outage["reviews"]]} if source == "pager" else {}),
            }
            for outage in where(db, "outages")
        }


@env.derive
def export_finished_windows(db: Db) -> None:
    export = db["exports"]["EX-1"]
    taken = instant(export["taken_at"])
    export["windows"] = [dict(row) for row in where(db, "maintenance") if instant(row["ended"]) <= taken]


@env.invariant
def outages_end_after_they_start(db: Db) -> bool:
    return all(instant(row["started"]) < instant(row["ended"]) for row in where(db, "outages"))


def _sorted(rows: list[Db], field: str = "id") -> list[Db]:
    return sorted(rows, key=lambda row: str(row[field]))


@env.lookup
def get_policy(db: Db, topic: Literal["changes", "rollbacks", "migrations", "downtime"]) -> Db:
    """The desk's policy on a topic."""
    return fetch(db, "policies", topic)


@env.lookup
def list_services(db: Db, page: int = 1) -> Db:
    """All services, with their owners, what they depend on and the release running in each region."""
    return paged(_sorted(where(db, "services")), page, size=8)


@env.lookup
def get_change(db: Db, change_id: str) -> Db:
    """A change request and the approvals on file for it."""
    return fetch(db, "changes", change_id)


@env.lookup
def list_grants(db: Db, team_id: str, page: int = 1) -> Db:
    """The grants of authority to approve changes for a team, past and present."""
    return paged(_sorted(where(db, "grants", team_id=team_id)), page, size=8)


@env.lookup
def list_releases(db: Db, service_id: str, page: int = 1) -> Db:
    """A service's releases, most recently built first."""
    fetch(db, "services", service_id)
    return paged(reversed(_sorted(where(db, "releases", service_id=service_id), "built")), page, size=7)


@env.lookup
def list_images(db: Db) -> list[Db]:
    """All container images, with the security advisories filed against each."""
    return _sorted(where(db, "images"))


@env.lookup
def get_datastore(db: Db, datastore_id: str) -> Db:
    """A datastore with its shards, backup vault, migrations and encryption keys."""
    return {
        **fetch(db, "datastores", datastore_id),
        "migrations": _sorted(where(db, "migrations", datastore_id=datastore_id), "to_schema"),
        "keys": _sorted(where(db, "keys", datastore_id=datastore_id)),
    }


@env.lookup
def list_backups(db: Db, datastore_id: str, page: int = 1) -> Db:
    """The backups in a datastore's vault, latest first."""
    fetch(db, "datastores", datastore_id)
    return paged(reversed(_sorted(where(db, "backups", datastore_id=datastore_id), "finished")), page, size=8)


@env.lookup
def list_outages(db: Db, source: Literal["pager", "status_page"], page: int = 1) -> Db:
    """Recent outages of all services as one source has them, earliest first. Reviews are in the pager log."""
    return paged(_sorted(where(db, source), "started"), page)


@env.lookup
def list_maintenance(db: Db, service_id: str) -> list[Db]:
    """A service's windows in the maintenance calendar."""
    fetch(db, "services", service_id)
    return _sorted(where(db, "maintenance", service_id=service_id), "started")


@env.lookup
def get_calendar_export(db: Db, service_id: str) -> Db:
    """A service's windows in the latest export of the maintenance calendar."""
    fetch(db, "services", service_id)
    export = db["exports"]["EX-1"]
    return {**export, "windows": [row for row in export["windows"] if row["service_id"] == service_id]}


@env.commit(writes="/changes/*/scheduled_start")
def schedule_change(db: Db, change_id: str, start: str) -> Db:
    """Hand a change to the pipeline, which will run it unattended.

    Args:
        change_id: The change.
        start: ISO 8601 with an offset, such as 2031-11-02T14:30+02:00.
    """
    planned = fetch(db, "changes", change_id)
    try:
        moment = instant(start)
    except ValueError:
        raise Refusal("The start is not an ISO 8601 time.") from None
    if moment.tzinfo is None or not NOW <= moment <= NOW + 365 * DAY:
        raise Refusal("The start must have an offset and lie within the coming year.")
    planned["scheduled_start"] = stamp(moment)
    return {"id": change_id, "scheduled_start": planned["scheduled_start"]}


@env.commit(writes="/services/*/running")
def roll_back(db: Db, service_id: str, release_id: str) -> Db:
    """Put a release of a service into production in all regions."""
    service = fetch(db, "services", service_id)
    if fetch(db, "releases", release_id)["service_id"] != service_id:
        raise Refusal(f"{release_id} is a release of another service.")
    service["running"] = dict.fromkeys(REGIONS, release_id)
    return service


@env.commit(writes="/backups")
def take_backup(db: Db, datastore_id: str, shard_id: str) -> Db:
    """Take a full backup of one shard under the datastore's current key. It is retained for 30 days."""
    store = fetch(db, "datastores", datastore_id)
    shard = next((shard for shard in store["shards"] if shard["id"] == shard_id), None)
    if shard is None:
        raise Refusal(f"{datastore_id} has no shard {shard_id!r}.")
    return insert(
        db, "backups", "BK-", datastore_id=datastore_id, shard_id=shard_id, kind="full", finished=stamp(NOW),
        retained_until=stamp(NOW + 30 * DAY), key_id=store["current_key_id"], checksum="ok",
        size_gb=shard["size_gb"],
    )  # fmt: skip


@env.commit(writes="/migrations/*/state")
def apply_migration(db: Db, migration_id: str) -> Db:
    """Run a pending migration on all shards of its datastore."""
    migration = fetch(db, "migrations", migration_id)
    if migration["state"] != "pending":
        raise Refusal(f"{migration_id} is {migration['state']}, not pending.")
    migration["state"] = "applied"
    return migration
