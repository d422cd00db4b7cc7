"""The task let-plot: its verifier, reference and mutations."""

from dataclasses import replace

from . import (
    mutation_minimum_area_not_recorded,
    mutation_minimum_areas_differ,
    mutation_tenancy_mandate_expired,
    reference,
    task,
)


def template(db, rng):
    built = task.build(db, reference.solve)
    mutations = []
    mutations.append(mutation_tenancy_mandate_expired.mutation(db))
    mutations.append(mutation_minimum_area_not_recorded.mutation(db))
    mutations.append(mutation_minimum_areas_differ.mutation(db))
    return replace(built, mutations=mutations)
