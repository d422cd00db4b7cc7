"""The tools of an allotment lettings desk."""

from herakit import Refusal, fetch, insert, paged, where

from .world import env


def _check_amount(cents):
    if not 0 < cents <= 10_000_000:
        raise Refusal("The amount must be between 1 and 10000000 cents.")


@env.derive
def mirror_areas(db):
    for survey in db["surveys"].values():
        survey["area_sqm"] = db["plots"][survey["plot_id"]].get("area_sqm")
    for referral in db["referrals"].values():
        referral["min_area_sqm"] = db["applications"][referral["application_id"]].get("min_area_sqm")


@env.invariant
def areas_are_positive(db):
    areas = [p.get("area_sqm") for p in db["plots"].values()]
    areas += [a.get("min_area_sqm") for a in db["applications"].values()]
    return all(area is None or area > 0 for area in areas)


@env.lookup
def list_policies(db):
    """The society's policies, in full."""
    return where(db, "policies")


@env.lookup
def list_applications(db, page: int = 1):
    """The id and applicant of every application, ten to a page."""
    return paged(where(db, "applications"), page, fields=["id", "applicant"])


@env.lookup
def get_application(db, application_id: str):
    """One application."""
    return fetch(db, "applications", application_id)


@env.lookup
def list_referrals(db, application_id: str):
    """The council's referrals for an application."""
    return where(db, "referrals", application_id=application_id)


@env.lookup
def list_plots(db, site: str | None = None):
    """Every plot in full, or only those on one site."""
    return where(db, "plots", site=site)


@env.lookup
def get_plot(db, plot_id: str):
    """One plot."""
    return fetch(db, "plots", plot_id)


@env.lookup
def list_surveys(db, plot_id: str | None = None):
    """Every survey, or only those of one plot."""
    return where(db, "surveys", plot_id=plot_id)


@env.lookup
def list_water_tariffs(db):
    """Every water tariff, of all sites."""
    return where(db, "water_tariffs")


@env.lookup
def list_mandates(db):
    """Every grant and delegation, of all desks."""
    return where(db, "mandates")


@env.lookup
def list_tenancies(db):
    """Every tenancy recorded so far."""
    return where(db, "tenancies")


@env.lookup
def list_water_permits(db):
    """Every water permit issued so far."""
    return where(db, "water_permits")


@env.commit(writes="/tenancies")
def let_plot(db, application_id: str, plot_id: str):
    """Record a tenancy that lets a plot to an application, at the plot's rent."""
    fetch(db, "applications", application_id)
    fetch(db, "plots", plot_id)
    return insert(db, "tenancies", "TEN-", application_id=application_id, plot_id=plot_id)


@env.commit(writes="/water_permits")
def issue_water_permit(db, plot_id: str, tariff_id: str, fee_cents: int):
    """Issue a water permit for a plot on a tariff, with its total fee in cents."""
    fetch(db, "plots", plot_id)
    fetch(db, "water_tariffs", tariff_id)
    _check_amount(fee_cents)
    return insert(db, "water_permits", "WPM-", plot_id=plot_id, tariff_id=tariff_id, fee_cents=fee_cents)
