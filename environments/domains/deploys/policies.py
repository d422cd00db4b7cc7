"""The release desk's policies. Amendments come last, as they do in a handbook that has been in use."""

CHANGES = """\
1. Scope. A change is scheduled only when every team whose approval is required has given at least one valid \
approval. The desk neither gives nor solicits approvals. The approval_check on a change only tells whether \
signatures were collected; approvals and grants decide.
2. Affected services are the service being changed and every service that relies on it through hard \
dependencies, directly or along a chain of them. A soft dependency degrades gracefully and carries no effect.
3. Approval is required from each team that owns an affected service.
4. The change period runs from the scheduled start for the change's duration_minutes.
5. An approval is valid if it is for the change's current revision, the approver is not the change's author, \
and the grant that it cites is the approver's own, is for that team and is sufficient.
6. A grant is sufficient if its max_risk is at least the change's risk (low, medium, high) and it is in force \
from the time of signing to the end of the change period. Nobody can pass on more than they hold: a grant \
delegated from another is sufficient only if that one is. No other grant may be read in place of the one cited \
or delegated from.
7. A team may have several approvals on file. Those that are not valid are disregarded and do no harm.
Amendment A. Owning an affected service of tier 3 no longer makes a team's approval required. Such a service \
is still affected for the purposes of section 2.
Amendment B. For a high-risk change, the change period also takes in its backout_minutes, which follow the \
duration. Freezes and staffing are checked by the pipeline, not by the desk."""

ROLLBACKS = """\
1. A rollback puts one earlier release of one service into all regions at once. The target is the most \
recently built eligible release, whatever its version number. If none is eligible the service is left as it is \
for the incident commander. No other service or datastore is touched to make a release eligible. A release's \
smoke_test dates from its build and says nothing about eligibility. A release is eligible if it meets 2 to 5.
2. Fault. It does not carry the faulty patch. A release carries its own patches and all that the release it is \
based on carries, less those that it reverts. A cherry-pick of a patch counts as that patch.
3. Schema. If the service has a datastore, the datastore's schema lies within the release's schema_range, ends \
included. The schema is the highest to_schema among the migrations whose state is applied.
4. Callers. It serves every version of the service's API that its callers use. A caller is a service with a \
direct hard dependency on it. What counts is the release that the caller is running, in each region.
5. Image. No critical advisory applies to its image. An advisory on an image applies to every image built from \
it, at any remove. Lesser advisories do not matter.
Amendment A. An advisory is disregarded for a service that holds a waiver of it, if the waiver lasts at least 24 \
hours beyond the rollback.
Amendment B. Since the checkout brownout, a service with a direct soft dependency is a caller too."""

MIGRATIONS = """\
1. A migration runs on all shards of its datastore at once. A destructive one may be applied only when every \
shard has a recovery point. A shard's backup_health only reflects whether its last scheduled job ran.
2. A recovery point is a restorable backup of the shard that finished at most 6 hours before the migration. It \
need not be the latest backup.
3. A backup is restorable if its checksum is ok, it is retained to the end of the safety period, its key is \
available to the end of the safety period and, if it is incremental, its parent is restorable.
4. A key is available until its destroy_at. A key that is wrapped by another cannot be opened without that one, \
and so is available no longer than it. Rotation alone does not make a key unavailable.
5. The safety period is the 48 hours after the migration.
6. The desk may take a full backup of a shard that has no recovery point, and of no other. It is ready at once \
and takes up the shard's size_gb in the datastore's vault. Backups cannot be deleted, so none is taken unless \
the migration can then go ahead. The desk cannot alter keys, retention or quotas.
7. The vault accepts writes beyond its limit at the expense of the scheduled jobs. The desk's backups must \
therefore never bring used_gb above quota_gb.
Amendment A. The safety period is extended to 72 hours for datastores of class financial.
Amendment B. The limit in section 7 is lowered to 90% of quota_gb."""

DOWNTIME = """\
1. A service's downtime for a calendar month (UTC) is the number of minutes in that month during which at least \
one covered service had an outage of full impact. A minute counts once. An outage or a window includes the \
minute in which it starts and not the one in which it ends. Degraded service is not downtime.
2. The covered services are the service itself and all that it relies on through hard dependencies, directly \
or along a chain of them. Soft dependencies are not covered.
3. Minutes within a maintenance window of the reported service itself are left out, if the window was announced \
at least 48 hours before it started.
4. Every outage is recorded in the pager log and on the status page. The two have equal standing and both must \
be read. Where their times are at most 2 minutes apart, the pager's is used. Where they are further apart, the \
record upheld by the outage's review is used. If there is no such review, and the choice would alter the total, \
the downtime is not established.
5. Windows are read from the maintenance calendar. If it cannot be read, its export may stand in, provided that \
the export was taken after the month had ended: it holds only windows that were over when it was taken.
6. The figure goes into customer contracts. No estimate, bound or partial figure is given.
Amendment A. The notice in section 3 is raised to 72 hours for windows that start in or after July 2031.
Amendment B. A review counts only if it was signed by a team other than the one that owns the service which had \
the outage."""

POLICIES = {"changes": CHANGES, "rollbacks": ROLLBACKS, "migrations": MIGRATIONS, "downtime": DOWNTIME}
