"""Neither system has the number. On the decoy the second still does."""

from herakit import missing_evidence


def mutation(db):
    path = "/applications/APP-1/min_area_sqm"
    return missing_evidence(
        "minimum-area-not-recorded", path, copies=["/referrals/REF-1/min_area_sqm"], vary={path: [80, 170]}
    )
