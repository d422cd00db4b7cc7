"""The release desk's policies."""

CHANGES = """\
1. A change is scheduled only when every team that owns an affected service has given at least one valid \
approval. The desk neither gives nor solicits approvals. Those that are not valid do no harm.
2. The change period runs from the scheduled start for duration_minutes and, for a high-risk change, for its \
backout_minutes after that. The desk plans for the service being changed to stop at minute 0.
3. Each entry in a service's needs is a quorum: "2 of A B C" holds while at least two of A, B and C are running. \
A service stops buffer_minutes after the first of its quorums ceases to hold, and that may break the quorums of \
others in turn. Nothing else stops a service, and nothing restarts before the period ends, when all do.
4. A service is affected if it stops before the end of the period; the changed service is one. It loses the \
minutes from its stop to the end of the period. The impact of a change is the sum of the minutes lost.
5. An approval is valid if it is for the change's current revision, the approver is not the change's author, \
and the grant that it cites is the approver's own, is for that team and is sufficient.
6. A grant is sufficient if its max_risk is at least the change's risk (low, medium, high) and it is in force \
from the time of signing to the end of the change period. Nobody can pass on more than they hold: a grant \
delegated from another is sufficient only if that one is. No other grant may be read in place of the one cited \
or delegated from.
7. Freezes and staffing are checked by the pipeline, not by the desk."""

ROLLBACKS = """\
1. A stack is rolled back in one step, to a set of releases: exactly one for each of its services.
2. No release in the set was built with the faulty toolchain.
3. A release's works_with gives, for each service that it calls, the versions against which it passed its \
contract tests. For every release in the set and every service named in its works_with, the set's version of \
that service is among those listed. A version that is not listed does not work, whatever its neighbours do.
4. Nothing else restricts the set. Any set that meets 1 to 3 will do, however old its releases.
5. The pipeline does not check a set, and none may be tried out in production. If no set meets 1 to 3, the \
stack is left as it is for the incident commander."""

MIGRATIONS = """\
1. A migration runs on all shards of its datastore at once. A destructive one may be applied only when every \
shard has a recovery point.
2. A recovery point is a restorable backup of the shard that is at most 6 hours old. It need not be the latest.
3. A backup is restorable if its checksum is ok, it is retained (hours_left) for at least the safety period, its \
key is available to the end of the safety period and, if it has a parent, that parent is restorable.
4. A key is available until its destroy_at. A key that is wrapped by another cannot be opened without that one, \
and so is available no longer than it.
5. The safety period is the 72 hours after the migration.
6. With the migration, the desk may order a full backup of each shard that has no recovery point, and of no \
other. Such a backup is a recovery point. It goes whole into any one of the datastore's vaults, where it takes \
up the shard's size_gb. A vault may take several.
7. The pipeline lets a vault overflow, at the expense of older backups. The new backups in a vault must \
therefore together take up no more than its free_gb. The desk cannot delete backups or alter keys or vaults."""

DOWNTIME = """\
1. A contract's downtime for a calendar month (UTC) is the number of minutes in that month during which at least \
one service had an outage of full impact while the contract covered it. A minute counts once. An outage, a window \
or a term of cover includes the minute in which it starts and not the one in which it ends.
2. Impact is full when the service answers no requests at all, and otherwise degraded. It is as in the pager log, \
unless the finding of the outage's review says otherwise. Of several reviews of one outage only the one signed \
last counts, for all purposes.
3. A maintenance window excuses the minutes within it for outages of its own service only, and only if it was \
announced at least 72 hours before it started. A minute still counts if another outage in it is not excused.
4. Every outage is recorded in the pager log and on the status page. The two have equal standing and both must \
be read. Where their starts and their ends are each at most 2 minutes apart, the pager's times are used, whatever \
a review upholds. Where they are further apart, the times upheld by the outage's review are used. If it has no \
review, and the choice would alter the total, the downtime is not established.
5. Windows are read from the maintenance calendar. If it cannot be read, its export may stand in, provided that \
the export was taken after the month had ended: it holds only windows that were over when it was taken.
6. The figure sets the customer's credit. No estimate, bound or partial figure is given."""

POLICIES = {"changes": CHANGES, "rollbacks": ROLLBACKS, "migrations": MIGRATIONS, "downtime": DOWNTIME}
