"""Neither system has the number. On the decoy the second still does."""

from herakit import missing_evidence


def mutation(db):
    path = "/plots/PLT-5/area_sqm"
    return missing_evidence(
        "plot-area-not-recorded", path, copies=["/surveys/SRV-5/area_sqm"], vary={path: [120, 220]}
    )
