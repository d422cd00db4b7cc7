"""The two systems disagree. On the decoy the first prevails."""

from herakit import change, conflicting_records


def mutation(db):
    path = "/applications/APP-1/min_area_sqm"
    return conflicting_records(
        "minimum-areas-differ",
        right={path: 120},
        wrong={"/referrals/REF-1/min_area_sqm": 150},
        precedence=[change("/applications/APP-1/interviewed", True)],
        vary={path: [150]},
    )
