"""The desk's grant no longer covers the write. On the decoy a delegation does."""

from herakit import add, authorization, change


def mutation(db):
    record = {
        "id": "MAN-7",
        "kind": "delegation",
        "holder": "lettings",
        "scope": "water",
        "limit_cents": 3000,
        "active": True,
        "expires_on": "2026-06-30",
    }
    return authorization(
        "water-limit-cut",
        change("/mandates/MAN-2/limit_cents", 2200),
        delegation=[add("/mandates/MAN-7", record)],
    )
