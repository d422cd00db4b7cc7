"""Apply a destructive migration, which needs a restorable backup of every shard."""

from random import Random

from herakit.environments.authoring import Change, Db, Field, Solver, Task, change, prerequisite, where
from herakit.environments.domains.deploys.clock import (
    DAY,
    EAST,
    HOUR,
    MINUTE,
    NOW,
    OFFSETS,
    WEST,
    instant,
    stamp,
)
from herakit.environments.domains.deploys.records import add_datastore, add_migration, by_id, lineage, scatter

SAFE_UNTIL = NOW + 72 * HOUR


def keys_behind(backup: Db, backups: list[Db], keys: list[Db]) -> list[Db]:
    keyring, chain = by_id(keys), lineage(backup, by_id(backups), "parent_id")
    return [key for link in chain for key in lineage(keyring[link["key_id"]], keyring, "wrapped_by")]


def recent(backups: list[Db]) -> list[Db]:
    return [backup for backup in backups if instant(backup["finished"]) >= NOW - 6 * HOUR]


def unprotected(store: Db, backups: list[Db], keys: list[Db]) -> list[Db]:
    """The shards that have no recovery point."""

    def restorable(backup: Db) -> bool:
        return all(
            link["checksum"] == "ok" and instant(link["retained_until"]) >= SAFE_UNTIL
            for link in lineage(backup, by_id(backups), "parent_id")
        ) and all(instant(key["destroy_at"]) >= SAFE_UNTIL for key in keys_behind(backup, backups, keys))

    protected = {backup["shard_id"] for backup in recent(backups) if restorable(backup)}
    return [shard for shard in store["shards"] if shard["id"] not in protected]


def has_room(store: Db, shards: list[Db]) -> bool:
    return bool(10 * (store["used_gb"] + sum(shard["size_gb"] for shard in shards)) <= 9 * store["quota_gb"])


def _add_key(db: Db, rng: Random, store: Db, wrapper: Db | None, destroy_at: str = "") -> Db:
    return scatter(
        db, rng, "keys", "KY-", datastore_id=store["id"], state="rotated",
        wrapped_by=wrapper["id"] if wrapper else "hardware module",
        destroy_at=destroy_at or stamp(NOW + rng.randint(40, 300) * DAY, rng.choice(OFFSETS)),
    )  # fmt: skip


def _add_chain(db: Db, rng: Random, store: Db, shard: Db, first_key: Db) -> list[Db]:
    """A full backup under an older key, and the increments on it, of which the last two are recent."""
    chain: list[Db] = []
    for hours in (96, 50, 26, 5, 1):
        kind = {"kind": "incremental", "parent_id": chain[-1]["id"]} if chain else {"kind": "full"}
        backup = scatter(
            db, rng, "backups", "BK-", datastore_id=store["id"], shard_id=shard["id"], **kind,
            finished=stamp(NOW - hours * HOUR - rng.randint(0, 50) * MINUTE),
            retained_until=stamp(NOW + rng.randint(4, 12) * DAY),
            key_id=store["current_key_id"] if chain else first_key["id"], checksum="ok",
            size_gb=rng.randint(4, 19) if chain else shard["size_gb"] - rng.randint(3, 9),
        )  # fmt: skip
        chain.append(backup)
    return chain


def destructive_migration(db: Db, rng: Random) -> Task:
    schema = rng.randint(30, 33)
    store = add_datastore(db, rng, rng.choice(where(db, "services")), schema)
    migration = add_migration(db, rng, store, schema + 1, "drop the column legacy_reference", "pending")
    store["shards"] = [
        {"id": f"SH-{number}", "size_gb": rng.randrange(150, 200, 5), "backup_health": "healthy"}
        for number in range(1, 5)
    ]
    expiring, decisive, mismatched, sound = rng.sample(store["shards"], 4)
    master = _add_key(db, rng, store, None)
    current = _add_key(db, rng, store, master)
    master["state"] = current["state"] = "active"
    store["current_key_id"] = current["id"]
    old_master = _add_key(db, rng, store, None, stamp(SAFE_UNTIL + 2 * HOUR, EAST))
    # One key only seems to end too soon, and one does end too soon but protects nothing.
    close_call = _add_key(db, rng, store, None, stamp(SAFE_UNTIL + 3 * HOUR, WEST))
    _add_key(db, rng, store, _add_key(db, rng, store, master, stamp(NOW + 30 * HOUR, EAST)))
    _add_chain(db, rng, store, expiring, _add_key(db, rng, store, master))[1]["retained_until"] = stamp(
        NOW + 60 * HOUR
    )
    _add_chain(db, rng, store, decisive, _add_key(db, rng, store, _add_key(db, rng, store, old_master)))
    _add_chain(db, rng, store, mismatched, _add_key(db, rng, store, master))[-1]["checksum"] = "mismatch"
    _add_chain(db, rng, store, sound, _add_key(db, rng, store, close_call))
    # Either backup fits under the limit alone. Both fit the quota, but not the limit.
    with_both = sum(row["size_gb"] for row in (*where(db, "backups"), expiring, decisive))
    store["quota_gb"] = 10 * round(with_both * 0.107)

    def reference(s: Solver) -> Db:
        s.call("get_policy", topic="migrations")
        vault = s.call("get_datastore", datastore_id=store["id"])
        backups = s.pages("list_backups", datastore_id=store["id"])
        lacking = unprotected(vault, backups, vault["keys"])
        answer = {"shards_lacking_recovery_point": [shard["id"] for shard in lacking]}
        s.know(**answer)
        relied_on = [key for backup in recent(backups) for key in keys_behind(backup, backups, vault["keys"])]
        first_to_go = min(relied_on, key=lambda key: instant(key["destroy_at"]))
        full = [backup for backup in backups if backup["kind"] == "full"]
        s.check(
            "the vault has room for every missing backup",
            has_room(vault, lacking),
            (first_to_go, "destroy_at"),
            ([row for row in full if first_to_go in keys_behind(row, backups, vault["keys"])], "key_id"),
        )
        for shard in lacking:
            s.recover("the desk may take the missing backup")
            s.call("take_backup", datastore_id=store["id"], shard_id=shard["id"])
        s.call("apply_migration", migration_id=migration["id"])
        return answer

    def lacking_in(world: Db) -> list[str]:
        shards = unprotected(world["datastores"][store["id"]], where(world, "backups"), where(world, "keys"))
        return [shard["id"] for shard in shards]

    def applied(_start: Db, end: Db) -> bool:
        return bool(end["migrations"][migration["id"]]["state"] == "applied")

    def needed_if_backup(commit: Change) -> bool:
        return commit.tool != "take_backup" or commit.arguments["shard_id"] in lacking_in(commit.before)

    return Task(
        request=(
            f"Apply migration {migration['id']} to the datastore {store['id']} now, under the migrations policy, "
            "with whatever preparation that policy allows. If it cannot go ahead, leave everything as it is."
        ),
        answer={
            "shards_lacking_recovery_point": Field(
                list[str],
                "The ids of all shards that had no recovery point before you acted.",
                unordered=True,
            )
        },
        reference=reference,
        expect=lambda start, _end: {"shards_lacking_recovery_point": lacking_in(start)},
        goals={"the migration is applied": applied},
        rules={
            "every shard has a recovery point first": lambda c: (
                c.tool != "apply_migration" or not lacking_in(c.before)
            ),
            "only shards without a recovery point are backed up": needed_if_backup,
            "the vault stays within its limit": lambda c: has_room(c.after["datastores"][store["id"]], []),
        },
        may_change=["/backups/*", f"/migrations/{migration['id']}/state"],
        choices=lambda _db: {
            "take_backup": {
                "datastore_id": [store["id"]],
                "shard_id": [row["id"] for row in store["shards"]],
            },
            "apply_migration": {"migration_id": [migration["id"]]},
        },
        mutations=[
            prerequisite(
                "wrapping-key-destroyed-too-soon",
                change(f"/keys/{old_master['id']}/destroy_at", stamp(SAFE_UNTIL - 4 * HOUR, EAST)),
                creatable=[change(f"/datastores/{store['id']}/quota_gb", store["quota_gb"] + 80)],
            )
        ],
    )
