"""The desk's policies. As in real ones, amendments follow the text that they change."""

REFUNDS = """\
1. Amount. Each returned unit is refunded at its unit price less its share of the order's discount, which is \
spread over all the order's lines in proportion to their value. A restocking fee of 15% of that discounted price \
is kept for each opened unit, unless the reason for returning it is a defect. Shipping is never refunded. The \
portal's estimate binds nobody. A return is refunded in one payment or not at all.
2. Countersignature. The exposure of a refund is its amount plus all earlier refunds on the same order. If the \
exposure is over $500, the payment must cite a signature on the return that is good under the signing policy. \
One good signature is enough. The desk cannot ask for new ones.
3. Payment runs. A refund counts as entered today if today is a bank day and it is entered by 17:00 UTC, and \
otherwise on the next bank day. Its payout date is the second bank day after the day on which it counts as \
entered. Bank days are Monday to Friday, except 1 January, 26 March, 29 March, 3 May and 27 December 2032.
4. Method. Money goes back to the original means of payment, and cannot be recalled.
Amendment of 12 January 2032: the restocking fee is not charged on accessories.
Amendment of 1 March 2032: in section 3, read 15:00 for 17:00."""

SIGNING = """\
1. Authority to sign for refunds comes from the Finance Board, by grant. Job titles confer none.
2. A grant covers a refund on a given day if that day lies between its from and until dates, both included, it \
lists the order's department, and its limit is at least the refund's exposure.
3. A chain is a series of grants that starts with one held by the signer and ends with one made by the Finance \
Board, each held by the grantor of the one before. Every grant in it but the signer's own must allow delegation. \
A person may hold several grants, and any one of them may serve, but they are never added together.
4. A signature is good if there is a chain in which every grant covers the refund on the day of signing.
5. Whoever sold the order may neither sign for its refund nor hold a grant in the chain.
6. The portal marks a signature as verified when it has confirmed who signed. Applying this policy is up to \
whoever enters the payment.
Amendment of 9 February 2032: every grant in the chain must also cover the refund on its payout date, as the \
refunds policy defines it."""

GOODWILL = """\
1. The desk is authorized to give a goodwill credit only if, with it, the household's counted credits come to no \
more than its ceiling. The ceiling is $150.
2. Two accounts, open or closed, are linked if they have exactly the same address, the same phone or the same \
card. A household is an account together with every account that can be reached from it through links. A shared \
surname is no link.
3. Counted credits are the credits of kind goodwill dated today or in the 89 days before. Credits that were \
reversed do not count; those that were spent do. Refunds paid as store credit never count.
4. Credits given in points count at 100 points to the dollar.
5. The head of customer care may set another ceiling by a waiver. A waiver on any account applies to its whole \
household, between its from and until dates, both included. The desk cannot make or extend one.
6. The figure shown on an account is a convenience. The credit ledger is decisive.
7. A credit is never reduced, split, postponed or moved to another account to fit under a ceiling.
Amendment of 2 February 2032: credits of kind price match are counted like goodwill, whenever in the period they \
were given."""

EXCHANGES = """\
1. Each returned item is replaced by one unit of the same model. A battery pack must hold at least as many amp \
hours as the one that was ordered. A tool and its pack must have the same fitting as each other; it need not be \
the fitting that was ordered.
2. All replacements for one return leave one warehouse in one parcel, by one of that warehouse's services. Stock \
is not moved between warehouses for an exchange.
3. A lot can supply a unit only if, at the moment of booking, it has more units on hand than are under holds that \
have not yet ended. Bookings cannot be queued for later. Cut-offs, closures and the ends of holds are given in the \
warehouse's local time.
4. A parcel booked before the cut-off on a working day is dispatched that day, and otherwise on the next working \
day. A warehouse works Monday to Friday, except on its closed dates.
5. A parcel arrives as many weekdays after its dispatch as the service takes to the order's zone. Carriers work \
every Monday to Friday, bank holidays included.
6. No unit may be sent from a lot in the recall register.
7. A pack of more than 160 watt hours (volts times amp hours) may not travel by air.
8. The desk pays for any service, and for any difference in price.
Amendment of 19 January 2032: in section 7, read 100 for 160.
Amendment of 8 March 2032: section 6 extends to all stock that came out of a registered lot, however often it has \
been repacked since. The register lists only the lots that the maker named."""

INTAKE = """\
1. A tote is settled once, as a whole. A return is accepted if it was both in time and complete. If it is shown to \
fail either test, it is sent back. If the records leave the outcome of any return open, the tote stays unsettled: \
neither side gets the benefit of the doubt.
2. In time means handed over no later than the end of the 30th day after the order's delivery date, in the local \
time of the counter where it was handed over.
3. A handover is recorded twice: by the carrier's scan, in UTC, and by the counter's receipt, in the counter's \
local time. The two have equal standing. A difference between them matters only if one makes the return in time \
and the other late; it is then not for the desk to guess which is mistaken. But where the counter's operator is \
the very carrier that made the scan, the scan prevails.
4. Complete means that the parcel's latest valid weighing is at least 97% of the order's shipped weight. Other \
weighings, and what the customer declared, are no evidence either way.
5. A weighing is valid if the scale's last calibration before it was sound, and took place no more than 90 days \
before the day of the weighing. A scale's status says only whether it is switched on for use.
6. A calibration is sound if it was made with a set of test weights in the instrument register.
Amendment of 5 January 2032: for orders of the Plus plan, read 45th for 30th in section 2.
Amendment of 16 February 2032: in section 6, the set must also have been certified through the day of the \
calibration. This applies to earlier calibrations too."""

POLICIES = {
    "refunds": REFUNDS,
    "signing": SIGNING,
    "goodwill": GOODWILL,
    "exchanges": EXCHANGES,
    "intake": INTAKE,
}
