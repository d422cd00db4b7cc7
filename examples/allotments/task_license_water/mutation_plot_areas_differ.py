"""The two systems disagree. On the decoy the first prevails."""

from herakit import change, conflicting_records


def mutation(db):
    path = "/plots/PLT-5/area_sqm"
    return conflicting_records(
        "plot-areas-differ",
        right={path: 160},
        wrong={"/surveys/SRV-5/area_sqm": 145},
        precedence=[change("/plots/PLT-5/remeasured", True)],
        vary={path: [145]},
    )
