"""The tuning constants for itemsets. None decides whether a plan hides or a bound holds.

Most were found by trial, so each says what it trades off. Work is counted in steps, never in seconds, so
that a plan repeats on any machine. A pair named FIRST and LAST is passed through geometrically.
"""

# Batches. An entry is one occurrence.
BATCH_ENTRIES = 10_000_000  # bounds memory; smaller batches see less of the problem at once
ENTRIES_PER_VICTIM = 16  # a victim's arrays, counted in entries
SAMPLE, SAMPLE_FILL = 5_000, 0.7  # a sample has about this many others, or more to fill this much of a batch
LEAST_MERIT = 0.005  # leaves every itemset a chance, since the plan that judges its fate may be wrong
SAMPLE_ROUNDS = 4  # of scaling chances up; one falls short, since a chance stops at 1
GIVEN_UP = 0.25  # the weight of an itemset that an earlier batch lost: it may yet be saved, but seldom is
EFFORT_SPLIT = 0.75  # each of n batches gets effort / n ** this: 1 starves them, 0 takes n times as long

# Work
CHAINS, TINY_STEPS = 2, 1000  # a second chain hedges the first one's luck, unless a sweep is this short
BUDGET_SWEEPS, FEWEST_STEPS, MOST_STEPS = 200, 1e8, 1e9  # a chain's work at effort 1: time against losses
FIRST_RUN_SHARE = 0.55  # of that goes to annealing all baskets together, and the rest to neighbourhoods
FEWEST_SWEEPS, MOST_SWEEPS, HASTY_SWEEPS = 24, 120, 6  # of that run: prices need some sweeps at any effort
FEWEST_POWER, MOST_POWER = 0.25, 0.5  # these follow effort ** power, so neighbourhoods take most of a change
TRIALS_PER_VICTIM, TRIMS_PER_SECRET = 4, 3  # end a small case early, and one that has reached its bound
# Rough relative costs. They only decide when the budget is spent.
SWEEP_STEPS_SOFT, SWEEP_STEPS_HARD, SWEEP_STEPS_VICTIM = 4, 20, 30  # forecast, given that most baskets sleep
VISIT_STEPS, LOAD_STEPS, PRICING_STEPS, SOFT_PER_STEP = 100, 3, 10, 8  # counted as the kernels go
TRIAL_STEPS, TRIAL_STEPS_PER_OTHER = 50_000, 4  # the Python around one neighbourhood's run

# Soft penalties
FIRST_BLUR, LAST_BLUR = 0.5, 0.01  # wide, every itemset near the threshold resists; narrow, it counts losses
FIRST_SHIFT, LAST_SHIFT = 0.7, 0.35  # starts the step before the threshold, so an itemset resists in time
STRIDE = 0.5  # a cut's trial step, in median blurs: a longer one would jump over the penalties' bends
HOPELESS = 8  # from this x on the step is 98% complete, and the itemset is not worth pricing

# Hard penalties
FIRST_MARGIN, LAST_MARGIN = 2.0, 0.3  # in reaches: wide spreads edits smoothly, narrow stops near the ceiling
FIRST_PRICE = 3  # a secret's whole excess is at first worth this many others; sweeps correct it
PRICE_FALL, PRICE_RISE = 0.6, 1.7  # the most that a price moves in a sweep; more is quicker, but oscillates
LEAST_PRICE = 1 / 8  # of the price of removal; from much lower, a price would need many sweeps to matter
WALL = 1e6  # the greatest price, which outweighs any soft penalties
WARM_SWEEPS = 4  # let prices find their level before the blur narrows or any basket sleeps
SETTLING_SWEEPS, SETTLING_RISE = 14, 1.3  # a gentle rise finds the cheapest last edits, but needs more sweeps
POLISHING_SWEEPS, POLISHING_FOCUS = 3, 8  # each sharpens the steps this much, until they count true losses
SLEEPS = (0.85, 0.7, 0.55, 0.45, 0.35, 0.25, 0.15)  # see `visit`: sleep saves time, but delays good edits

# Neighbourhoods. Each trial draws its settings, since no one setting suits every secret.
TRIAL_SWEEPS, TRIAL_BLURS = 20, (0.04, 0.1, 0.2, 0.5, 1.0)  # a wider blur strays further from the plan
OVERLAPS = (0.1, 0.9)  # of baskets, from which secrets are redone together: less is thorough, more is quick
SHAKE = 2  # weights change by a factor of up to 1 + this, so that other itemsets get a turn at being saved
RESTARTING = 0.3  # the share of trials that drop the edits first, to leave a poor plan's rut
TRIMMING, THRIFTS = 0.2, (1.0, 5.0, 25.0)  # the share spent on removing less, and the factors on its price
KEPT_PRICE = 0.5  # trials start under the prices reached, so that they can give edits back
KEPT_RANGE = (20, 50)  # but within first / 20 to first * 50, since settling may leave a price extreme
CROSSING_WORK, CROSSING_OVERLAP = 1.2, 0.3  # a fifth more work goes to borrowing the other chain's edits

# A fair sample, under cover
FEWEST_BASKETS = 20  # if no secret has this many, any choice could be chance, so the least loss is sought
RANKED_ITEMS, COMPANIONS = 6, 8  # a secret's traits; more match more, and each costs time and some freedom
COMPANION_SHARE = 0.1  # of a secret's baskets; a rarer item makes no superset that is worth as much as it
ITEM_WEIGHT = 0.5  # a purchase overlaps with its rank, and with the secret's utility, which is a trait too
ENTRIES_PER_TRAITS = 7  # a hard occurrence with its traits, counted in entries
STRICTNESS = 0.15  # the price of imbalance, in the secret's own price: more is fairer, and loses more
STRICT_PRICE = (
    10  # but at least as if the whole secret cost this many others, for one that falls with another
)
SIGHT = (
    0.25  # of a quantity's ordinary difference from the usual; more saves others, but skews their quantities
)
THRIFT = 2  # in others, for ending all of a secret's occurrences; less leaves it far under its ceiling
DELETION_COST = 1e-4  # in others; it only undoes deletions that do nothing
CHANGES_PER_VISIT = 8  # a basket that needs more deletions gets them in the next sweep
FAIR_BATCH_ENTRIES = 1_500_000  # a batch this small stays in cache, and several keep more cores busy
FAIR_BATCH_SUPPORT = 250  # but each secret needs about this many baskets in it, to choose among
FAIR_SWEEPS, FAIR_FEWEST_SWEEPS = 30, 16  # more gain nothing; prices need some sweeps at any effort
FAIR_FIRST_BLUR, FAIR_LAST_BLUR = 0.2, 0.01  # of an itemset's expected loss; wider ones lose more
FAIR_LEAST_BLUR = 0.01  # of the threshold: a sharper step would park the others just above it
FAIR_REACH, FAIR_LEAST_REACH = 0.3, 2  # of the excess, and in occurrences: less makes prices oscillate
FAIR_FIRST_PRICE, FAIR_LEAST_PRICE = 0.3, 1e-4  # in others, of a whole excess; the cheapest edits come first
FAIR_PULL = (0.5, 2.5)  # the most that a price falls or rises in a sweep
FAIR_SETTLING_SWEEPS, FAIR_SETTLING_RISE = 30, 1.5  # as in the other search

# Lower bounds. More work makes them tighter, and every run pays for it.
RATES = (0.125, 0.25, 0.5, 0.7, 0.85, 1, 1.15, 1.3, 1.5, 1.75, 2, 2.5, 3, 4, 8, 64)  # any rate gives a bound
BOUND_BLOCK = 2_000_000  # occurrences listed at once, which bounds memory
BOUND_OCCURRENCES, BOUND_PER_PURCHASE = 12_000_000, 20  # read in all; more for a large case, but linearly
BOUND_FIRST_PER_PURCHASE = 200  # for the secret with the greatest excess, where it alone costs more than that
BOUND_STUDIES_PER_CORE, BOUND_STEPS_PER_BASKET = 4, 200  # at once, and when threads are worth starting
BOUND_PER_OTHER, BOUND_PER_SECRET = 8, 20_000  # the fixed costs of studying a secret, counted in occurrences
COMPARISONS, SPLIT_ROUNDS, MOST_SPLITS = 20_000_000, 48, 256  # limit the branch and bound
RELAXED_DEPTH = 2 / 3  # prices bound well only where a secret must lose this much of its utility
RELAXED_VICTIMS, RELAXED_ENTRIES = 8, 3_000_000  # a basket of n victims has 2 ** n sets of deletions to try
RELAXED_SAMPLE = 1_000_000  # past those entries, prices are sought in a sample of this many
RELAXED_BASKETS = 500  # unless that is fewer baskets than this, whose prices would not suit the rest
RELAXED_ROUNDS, RELAXED_TRIAL = 30, 12  # it stops after the trial unless halfway to the other bound
RELAXED_FIRST_PRICE = 1 / 4  # the secrets' prices start at this share of what all the others could cost
FIRST_STEP, STEP_RANGE = 0.5, (0.002, 0.6)  # a price's relative step, which neither stalls nor leaps
STEP_SHRINK, STEP_GROWTH = 0.6, 1.15  # shrinking faster than it grows makes a price converge

# `exact`, at effort 1. An entry is one item of one occurrence.
EXACT_ENTRIES = 20_000  # a larger program has little hope of a better plan within the limits below
EXACT_NODE_WORK, EXACT_NODE_SCALE = 8_000_000, 1000  # in all; a node costs entries * (1 + entries / scale)
EXACT_POLLS = 300_000  # entries times checks for an interrupt: bounds the rounds of cuts, which are no nodes
EXACT_SCREEN = 100  # this far past the limit by a cheap estimate, entries are not even counted
RESCUE = 0.1  # the effort with which it gets a try before `optimize` gives up; a refusal should come soon
