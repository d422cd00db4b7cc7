"""The task license-water: its verifier, reference and mutations."""

from dataclasses import replace

from . import (
    mutation_plot_area_not_recorded,
    mutation_plot_areas_differ,
    mutation_water_limit_cut,
    reference,
    task,
)


def template(db, rng):
    built = task.build(db, reference.solve)
    mutations = []
    mutations.append(mutation_water_limit_cut.mutation(db))
    mutations.append(mutation_plot_area_not_recorded.mutation(db))
    mutations.append(mutation_plot_areas_differ.mutation(db))
    return replace(built, mutations=mutations)
