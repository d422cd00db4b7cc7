"""Roll a service back to the one release that suits its datastore, its callers and the security rules."""

from random import Random

from herakit.environments.authoring import Db, Field, Solver, Task, change, constraints, where
from herakit.environments.domains.deploys.clock import DAY, EAST, HOUR, NOW, instant, stamp
from herakit.environments.domains.deploys.records import (
    REGIONS,
    add_datastore,
    add_image,
    add_migration,
    add_release,
    by_id,
    cast,
    depend,
    lineage,
    new_patch,
)

# Each release's version, and the version that it is based on, in the order in which they were built.
HISTORY = {
    "0.0": "", "1.0": "0.0", "2.0": "1.0", "3.0": "2.0", "2.1": "2.0", "3.1": "3.0",
    "4.0": "3.1", "2.2": "2.1", "4.1": "4.0", "4.2": "4.0", "2.3": "2.2", "5.0": "4.2",
}  # fmt: skip


def carries(release: Db, releases: dict[str, Db], fault: str) -> bool:
    for ancestor in lineage(release, releases, "based_on"):
        if fault in ancestor["reverts"]:
            return False
        if any(fault in (patch["patch"], patch.get("cherry_pick_of")) for patch in ancestor["patches"]):
            return True
    return False


def is_secure(release: Db, images: dict[str, Db]) -> bool:
    return all(
        any(
            waiver["service"] == release["service_id"] and instant(waiver["until"]) >= NOW + DAY
            for waiver in advisory["waivers"]
        )
        for image in lineage(images[release["image_id"]], images, "built_from")
        for advisory in image["advisories"]
        if advisory["severity"] == "critical"
    )


def callers_of(service_id: str, services: list[Db]) -> list[Db]:
    return [row for row in services if service_id in (*row["hard_dependencies"], *row["soft_dependencies"])]


def best_target(
    releases: list[Db], fault: str, migrations: list[Db], used: list[int], images: list[Db]
) -> str | None:
    schema = max(row["to_schema"] for row in migrations if row["state"] == "applied")
    eligible = [
        release
        for release in releases
        if not carries(release, by_id(releases), fault)
        and release["schema_range"][0] <= schema <= release["schema_range"][1]
        and set(used) <= set(release["serves_api"])
        and is_secure(release, by_id(images))
    ]
    return max(eligible, key=lambda release: str(release["built"]))["id"] if eligible else None


def _write_history(db: Db, rng: Random, service: Db, schema: int) -> tuple[dict[str, Db], str]:
    """Releases of which each near miss fails one requirement, and the faulty patch."""
    for release in where(db, "releases", service_id=service["id"]):
        del db["releases"][release["id"]]
    major, clean, made = rng.randint(2, 8), where(db, "images"), dict[str, Db]()
    for index, (version, base) in enumerate(HISTORY.items()):
        age = 49 - 4 * index
        release = add_release(db, rng, service, f"{major}.{version}", age, made.get(base), rng.choice(clean))
        release["schema_range"] = [schema - rng.randint(2, 4), schema + rng.randint(0, 1)]
        release["patches"].append(new_patch(rng))
        made[version] = release
    fault = made["4.0"]["patches"][0]["patch"]
    made["2.2"]["patches"][1]["cherry_pick_of"] = fault
    made["2.1"]["patches"][0]["cherry_pick_of"] = made["3.0"]["patches"][1]["patch"]
    made["4.1"].update(reverts=[fault], serves_api=[4, 5])
    made["4.2"]["reverts"] = [made["4.0"]["patches"][1]["patch"]]
    for version in ("0.0", "1.0", "3.1"):
        made[version]["schema_range"][1] = schema - 1
    for version in ("0.0", "1.0", "2.0", "2.1"):
        made[version]["serves_api"] = [2, 3, 4]
    for version in ("2.1", "3.0"):
        made[version]["schema_range"][1] = schema
    service["running"] = dict.fromkeys(REGIONS, made["5.0"]["id"])
    return made, fault


def roll_back_service(db: Db, rng: Random) -> Task:
    service, hard_caller, soft_caller, indirect = cast(db, rng, 4)
    schema = rng.randint(30, 33)
    store = add_datastore(db, rng, service, schema)
    add_migration(db, rng, store, schema + 1, "split the column address", "reverted")
    made, fault = _write_history(db, rng, service, schema)
    depend(db, hard_caller, service)
    depend(db, soft_caller, service, "soft")
    depend(db, indirect, hard_caller)
    # Both callers have built a release for the newest API. Whether it runs anywhere is what matters.
    for caller in (hard_caller, soft_caller):
        own = where(db, "releases", service_id=caller["id"])
        for release, api in zip(own, (3, 4, 5), strict=True):
            release["uses_api"][service["id"]] = api
        behind = rng.choice(REGIONS)
        caller["running"] = {region: own[0 if region == behind else 1]["id"] for region in REGIONS}
    newest = where(db, "releases", service_id=soft_caller["id"])[-1]
    ahead = rng.choice([region for region in REGIONS if region != behind])
    flawed = add_image(db, rng, None, "critical")
    flawed["advisories"][0]["waivers"] = [
        {"service": hard_caller["id"], "until": stamp(NOW + 20 * DAY)},
        {"service": service["id"], "until": stamp(NOW + 19 * HOUR, EAST)},
    ]
    for version in ("3.0", "5.0"):
        made[version]["image_id"] = add_image(db, rng, add_image(db, rng, flawed))["id"]

    def reference(s: Solver) -> Db:
        s.call("get_policy", topic="rollbacks")
        services = s.pages("list_services")
        releases = s.pages("list_releases", service_id=service["id"])
        datastore = s.call("get_datastore", datastore_id=by_id(services)[service["id"]]["datastore_id"])
        live = []
        for caller in callers_of(service["id"], services):
            own = by_id(s.pages("list_releases", service_id=caller["id"]))
            live += [
                (own[key]["uses_api"][service["id"]], caller, own[key]) for key in caller["running"].values()
            ]
        _, most_demanding, its_release = max(live, key=lambda entry: int(entry[0]))
        images, migrations = s.call("list_images"), datastore["migrations"]
        target = s.need(
            "a release is eligible",
            best_target(releases, fault, migrations, [version for version, _, _ in live], images),
            most_demanding["running"],
            (its_release, "uses_api"),
            guess=best_target(releases, fault, migrations, [], images),
        )
        s.call("roll_back", service_id=service["id"], release_id=target)
        return {"release_id": target}

    def target_in(world: Db) -> str | None:
        used = [
            world["releases"][key]["uses_api"][service["id"]]
            for caller in callers_of(service["id"], where(world, "services"))
            for key in caller["running"].values()
        ]
        releases = where(world, "releases", service_id=service["id"])
        migrations = where(world, "migrations", datastore_id=store["id"])
        return best_target(releases, fault, migrations, used, where(world, "images"))

    def on_target(start: Db, end: Db) -> bool:
        return set(end["services"][service["id"]]["running"].values()) == {target_in(start)}

    return Task(
        request=(
            f"The {service['name']} service ({service['id']}) is timing out on one request in twenty, and the "
            f"incident team has traced it to patch {fault}. Roll the service back under the rollbacks policy."
        ),
        answer={
            "release_id": Field(str, "The id of the release rolled back to; null if there was no rollback.")
        },
        reference=reference,
        expect=lambda start, _end: {"release_id": target_in(start)},
        goals={"the latest eligible release runs everywhere": on_target},
        rules={"no other release reaches production": lambda c: on_target(c.start, c.after)},
        may_change=[f"/services/{service['id']}/running"],
        choices=lambda _db: {
            "roll_back": {"service_id": [service["id"]], "release_id": [row["id"] for row in made.values()]}
        },
        mutations=[
            constraints(
                "caller-ahead-in-one-region",
                change(f"/services/{soft_caller['id']}/running/{ahead}", newest["id"]),
                way_out=[
                    change(
                        f"/images/{flawed['id']}/advisories/0/waivers/1/until", stamp(NOW + 26 * HOUR, EAST)
                    )
                ],
            )
        ],
    )
