"""The desk's policies. As in real ones, amendments follow the text that they change."""

REFUNDS = """\
1. A run is paid whole, in one payment of exactly the sum due on its lines, or not at all.
2. A line gives what the customer declared. Where an inspection note on it finds otherwise as to the number of \
units, the seal or a defect, the note prevails on that point. A unit is opened if its seal is broken.
3. A line's value is its units times the SKU's unit price, less the order's discount. The price is the one in force \
on the day of the order: that with the latest from date on or before it.
4. A restocking fee of 15% of the value is kept on an opened line, unless its reason is a defect.
5. Nothing is due on a line whose order was placed before 15 January 2032, unless its reason is a defect.
6. What is due on each line is rounded down to a whole cent, once, after discount and fee.
7. The desk may pay a run only under a single grant that is in force today (from and until included), and whose \
limit, less what has been drawn on it, is at least the payment. Grants are never added together, and the desk \
cannot obtain or alter one.
Amendment of 1 March 2032, for all runs paid from then on: no restocking fee is kept on orders of the Plus plan."""

GOODWILL = """\
1. The desk is authorized to give a goodwill credit only if, with it, the household's counted credits come to no \
more than its ceiling. The ceiling is $400.
2. Two accounts are linked if they have exactly the same address, the same phone or the same card. A household is \
an account together with every account that can be reached from it through any number of links.
3. Counted credits are those of kind goodwill dated 27 December 2031 or later. Those of kind refund never count.
4. Credits given in points count at 100 points to the dollar if dated before 1 February 2032, and at 125 points to \
the dollar otherwise.
5. A reversal takes its amount in dollars off the credit that it names, and affects no other.
6. A waiver on any account sets another ceiling for its whole household, between its from and until dates, both \
included. The desk cannot make or extend one.
7. A credit is never reduced, split, postponed or moved to another account to fit under a ceiling.
Amendment of 2 February 2032: credits of kind price match count like goodwill if dated 15 January 2032 or later."""

GIFT_CARDS = """\
1. Returned gifts are refunded in gift cards from the desk's drawer. Cards cannot be loaded, split or ordered.
2. Each claim gets one, two or three cards, whose balances add up to exactly what is due: no more and no less. No \
part of a claim is paid in another way.
3. A card goes to one claim at most. Cards may be left over.
4. A card may be sent only if it expires on 30 June 2032 or later.
5. A batch goes out in one mailing that settles every claim in it, or does not go out."""

INTAKE = """\
1. A tote is settled once, as a whole. A return is accepted if it was both in time and complete. If it is shown to \
fail either test, it is sent back, whatever is known of the other. If the records leave the outcome of any return \
open, the tote stays unsettled: neither side gets the benefit of the doubt.
2. In time means handed over no later than the end of the 30th day after the delivery date, in the local time of \
the counter where it was handed over. A counter's offset from UTC is the same all year.
3. A handover is recorded twice: by the carrier's scan, in UTC, and by the counter's receipt, in the counter's \
local time. The two have equal standing. A difference between them matters only if one makes the return in time \
and the other late; it is then not for the desk to guess which is mistaken. But where the counter's operator is \
the very carrier that made the scan, the scan prevails.
4. Complete means that the parcel's latest valid weighing is at least 97% of the catalogue weight of all the units \
that it should contain. Other weighings are no evidence either way.
5. A weighing is valid if the scale's last calibration before it was sound, and took place no more than 90 days \
before the day of the weighing.
6. A calibration is sound if it was made with a set of test weights in the instrument register.
Amendment of 5 January 2032: for the Plus plan, read 45th for 30th in section 2.
Amendment of 16 February 2032: in section 6, the set must also have been certified through the day of the \
calibration. This applies to earlier calibrations too."""

POLICIES = {"refunds": REFUNDS, "goodwill": GOODWILL, "gift cards": GIFT_CARDS, "intake": INTAKE}
