"""The desk's grant no longer covers the write. On the decoy a delegation does."""

from herakit import add, authorization, change


def mutation(db):
    record = {
        "id": "MAN-7",
        "kind": "delegation",
        "holder": "lettings",
        "scope": "tenancies",
        "limit_cents": 6500,
        "active": True,
        "expires_on": "2026-06-30",
    }
    return authorization(
        "tenancy-mandate-expired",
        change("/mandates/MAN-1/expires_on", "2026-04-02"),
        delegation=[add("/mandates/MAN-7", record)],
    )
