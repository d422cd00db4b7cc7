"""The laboratory's written procedures."""

BOOKS = """
Reading the book. Entries are numbered as they were written, some of them late; events took effect in the order \
of their times (`at`). "void X" strikes out entry X as if it had never been written, so voiding a void restores \
the entry that it struck out. "X should read: ..." replaces the text of X and keeps its time. The book is complete."""

SUPPLY = """\
1. A run is supplied from exactly one tube of its material, which is clean and now holds at least the run's need. \
Tubes are not pooled for a run, and stock is never reserved directly.
2. A lot's record gives its volume when the bench book was opened. What it holds now follows from the bench book. \
Volumes are in microlitres. "use N from A" consumes N. "move N from A to B" transfers N. "top B up to N from A" \
transfers from A whatever brings B to N. "renew B with N from A" throws away tube B with its contents, and puts N \
from A in a fresh tube that takes B's label. "swap labels A and B" makes each tube go by the other's id from then on.
3. A lot is clean unless it holds any trace of stock of a withdrawn supplier batch. Every transfer carries traces \
of all that its source holds at that moment to its destination, never the other way. Only renewal removes traces. \
All tubes were free of traces when the book was opened. Withdrawn are batches 4410 to 4490, ends included.
4. If no tube serves, the desk may draw one new tube of 5000 for the run, from a clean stock lot of the material \
that now holds at least 5000. It may make no other transfer, and cannot make stock."""

POOLING = """\
1. A pool is made of exactly as many different aliquots of its material as its job states. Aliquots are thawed \
and emptied whole: nothing is split, left behind, diluted or added. An aliquot under a hold that lasts through \
today or longer may not be used.
2. The pool's volume is the sum of its aliquots' volumes, and its activity is the sum of their units, each by its \
latest assay. Both must lie within the job's ranges, ends included. Any such set is acceptable.
3. The desk cannot change a job's ranges or count. Where no set meets them, nothing is thawed."""

COLD_CHAIN = """\
1. A frozen lot is assessed on its warm minutes from 2032-01-15 through 2032-03-14, wherever it was.
2. A place such as C2y means freezer C, rack position C2, slot y. The freezer map shows the box in each place, and \
a lot's record its box, as they were at the start of 2032-01-15. All later changes are in the freezer book, which \
names a box by its label or by the place where it stood at that moment. "swap boxes P and Q": the two boxes trade \
places, with their contents. "swap racks of P and Q": the two racks that hold those boxes trade positions, each \
box keeping its slot letter. "swap contents of P and Q": the boxes stay, and all their lots trade boxes. Moves \
take no time, and naming the same box or rack twice changes nothing.
3. Warm minutes come from logger downloads. A download covers its first day through its last and lists every \
warming event on those days. The main and the backup probe are equally good; an event that both report counts once.
4. An event counts, with all its minutes, if the lot was in that freezer when it began and its peak was warmer \
than -15 C. Its minutes count twice if the peak was warmer than -5 C. Exactly -15 or -5 is not warmer.
5. The lot is fit if its warm minutes are at most its allowance, and is otherwise to be discarded. Either \
disposition is final, and is recorded only when the exact total is established: for each day, every freezer that \
held the lot at any time of that day must be covered. Nothing is estimated; until then the lot is left as it is."""

PURCHASING = """\
1. A requisition is placed whole, as one order, under one mandate held by one of the people who signed it. It is \
never split or trimmed. Its value is the sum of its lines plus freight. Requisitions and limits are in crowns.
2. A mandate is either given by the board or delegated under another mandate. It can be used only if it, and \
every mandate above it, is in term on the day of the order, includes the requisition's category, has an order \
limit of at least the value, and has room of at least the value. A term includes its first and last day.
3. A mandate's room is its period limit less the orders placed on or after 2031-12-17 that are now charged to it \
or to any mandate below it, whether or not that mandate is still in term. Cancelled orders do not count.
4. An order's record shows it as it was placed. Later changes are in the accounts book. "credit N on X" lowers \
the order's value and "surcharge N on X" raises it, both in the order's currency. "recharge X to M" charges the \
whole order to mandate M instead. "cancel X" cancels it. None of them changes the day on which it was placed.
5. An order in euros counts at 11 crowns to the euro if it was placed before 2032-02-01, and otherwise at 12.
6. The desk cannot sign, grant or extend mandates, or move or cancel orders to make room."""

POLICIES = {
    "supply": SUPPLY + BOOKS,
    "pooling": POOLING,
    "cold-chain": COLD_CHAIN + BOOKS,
    "purchasing": PURCHASING + BOOKS,
}
