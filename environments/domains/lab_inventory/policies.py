"""The laboratory's written procedures. Each ends in an amendment that overrides part of its own text."""

TRACEABILITY = """\
1. A batch is released whole or not at all, and only if every measurement in it is traceable. The status shown \
on equipment and the due date on a sticker are reminders for the bench and establish nothing.
2. A use of equipment is traceable if the equipment had a calibration in force on the day of that use and, where \
that calibration was done in-house, the use of each of its standards on the day of that calibration was itself \
traceable. A chain ends at an external certificate.
3. The calibration in force on a day is the latest recognised one performed on or before that day, provided that \
no more than the interval has passed since. A later calibration never covers an earlier use. The interval is 180 \
days for pipettes and 365 days for all other equipment.
4. A calibration is recognised if it is on file under the equipment's serial number and was done in-house or by \
a laboratory accredited for that kind of equipment: Norvane Metrology (weights, balances), Ostrel Standards \
(weights, thermometers), Quillon Instruments (thermometers, pipettes, balances).
5. Certificates that have arrived wait in the inbox. The desk may file any of them at any time; once filed, one \
counts from the day on which it was performed. The desk cannot calibrate, or waive a calibration.
6. What becomes of equipment after a use, such as a lapse or retirement, does not affect that use.
Amendment A. For calibrations performed on or after 2030-03-01, the interval is 400 days for thermometers and \
300 days for weights, whatever the sticker says."""

SUPPLY = """\
1. A run is supplied whole or not at all, with exactly one tube of each material that it lists. Tubes are not \
pooled, and stock is never reserved for a run directly. A lot's status records only its incoming inspection.
2. The need for a material is the volume per plate times the number of plates, plus 10 percent. A tube's free \
volume must cover it. The free volume of any lot is what is on hand less all reservations on it that are held; \
used and cancelled ones do not count. The reservations of others are never altered.
3. A tube must be in date through the run's last day. A lot is in date through the earliest of: its label expiry; \
for stock, the 90th day after it was opened; and the last day in date of each of its parents.
4. The enzyme mix and the reaction buffer of a run must be of the same kit series.
5. The desk may draw one new 5 mL tube for a run, of diluent only, from diluent stock that has at least 5 mL free \
and itself meets clauses 3 and 6, and only if the run can then be supplied whole. All other tubes, and all \
stock, are made by the preparation group and are not the desk's to make.
6. Nothing may be used that is of a withdrawn supplier batch or descends from one. Withdrawn at present are \
supplier batches 4410 to 4475 and 5120 to 5160, ends included.
Amendment A. Supplier batches 5120 to 5139 were retested and are reinstated. The first withdrawn range now runs \
to 4490."""

COLD_CHAIN = """\
1. A frozen lot is assessed on its warm minutes over its whole history. That history is the lot's own stays and, \
for the days before it was made, the history of its parent. A stay includes its first and last day.
2. Warm minutes come from logger downloads of the freezer in which the material was on each day. A download \
covers its first day through its last and lists every warming event on those days. The main and the backup probe \
are equally good; an event that both report counts once. The door display is not a logger and is no evidence.
3. An event counts, with all its minutes, if its peak was warmer than -15 C. A peak of exactly -15 C does not.
4. The lot is fit if its warm minutes are at most 240, and is otherwise to be discarded. Either disposition is \
final, and is recorded only when the total is established, for which every day of the history must be covered. \
Nothing is estimated; until then the lot is left as it is.
Amendment A. The minutes of an event whose peak was warmer than -5 C count twice."""

PURCHASING = """\
1. A requisition is placed whole, as one order, under one mandate held by one of the people who signed it. It is \
never split or trimmed. Its value is the sum of its lines plus freight. All amounts are in crowns.
2. A mandate is either given by the board or delegated under another mandate. It can be used only if it, and \
every mandate above it, is in term on the day of the order, includes the requisition's category, has an order \
limit of at least the value, and has room for the value under its period limit.
3. Against a mandate's period limit count the orders of the period that were placed under it or under any mandate \
below it, whether or not that mandate is still in term. Cancelled orders do not count; open, delivered and paid \
ones do. The period is the current calendar quarter. The figure shown on a mandate is its holder's own spending, \
for information. A term includes its first and last day.
4. The desk cannot sign, grant or extend mandates, or move or cancel orders to make room.
Amendment A, from 2032-02-01. The period is the day of the order and the 89 days before it."""

POLICIES = {
    "traceability": TRACEABILITY,
    "supply": SUPPLY,
    "cold-chain": COLD_CHAIN,
    "purchasing": PURCHASING,
}
