"""The tuning constants for placing moved lines. None decides whether a plan hides, or whether a move is allowed."""

AIMED, BLIND = 20, 6  # targets offered to a line: those that would help an itemset in need, and any others
SIZE_SPREAD = 8  # for each blind offer, this many baskets on either side of the wanted size may be drawn
ENTRIES = 8_000_000  # the occurrences held at once; this bounds memory
WORK = 30_000_000  # the occurrences weighed in all, at effort 1: time against losses
PROBE = 64  # baskets that are walked to learn how many occurrences a basket has
PASSES = 2  # the second offers new targets, for the needs that the first has left
SWEEPS, LAST_BLUR = 10, 0.03  # wide, every itemset near the threshold pulls; narrow, only losses count
MARGIN = 0.5  # the step starts this many blurs before the threshold, so that an itemset resists in time
SIZE_PRICE = 0.02  # in itemsets saved, for a target e times as large as the basket that the line left
PROTECTED = 1000  # the weight of a protected itemset
ATTEMPTS = 12  # plans, each with the lines fixed that the last one could not place; then the run is refused
HIGHEST = 3  # a basket worth more thresholds is priced alike, so that a protected itemset outweighs it
SUBSET_FALL = (
    0.8  # of what it would lose if the whole secret left those baskets: more hides better, and loses more
)
FAMILY = 2  # high supersets; with fewer, the subsets would be most of what a secret costs
