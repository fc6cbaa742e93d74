"""The tuning constants for sequences. None decides whether a plan hides or a bound holds.

Most were found by trial, so each says what it trades off. Work is counted in steps, never in seconds, so
that a plan repeats on any machine. A pair named FIRST and LAST is passed through geometrically.
"""

# The batch, whose size stays linear in the lines. Larger limits see more, for more time and memory.
EDITABLE = 60_000  # occurrences of secrets that the search may edit
EXCESS_MULTIPLE = 3  # but each secret keeps this many times its excess, which leaves a choice
OCCURRENCES, OCCURRENCES_PER_LINE = 3_000_000, 2  # of others, past which a sample stands for them
EFFECTS_PER_OCCURRENCE = 4  # the strikes' effects that are kept, as a multiple of that limit
TRIED_AT_ONCE = 50_000  # occurrences of secrets whose trials are in memory together

# Strikes
ITEMS_TRIED = (
    12  # the first items of a secret that get strikes of their own, which bounds a long secret's cost
)
RANDOM_BREAKS, RANDOM_PRICES = 6, 100  # breaks at random prices, for variety where items repeat
AVOIDED = 1000.0  # the price of a line that a break should delete only if it must
MAX_TRIALS = 128  # lines of a sequence tried one by one; more go in groups, which keeps the time linear

# Work
HEATS = (0.04, 0.15, 0.08, 0.5)  # a chain starts at each, since no one heat suits every case
SWEEPS, SWEEPS_PER_MOVE, STEPS = 200, 4, 2.5e8  # the least is a chain's work at effort 1: time against losses
LARGE, LARGE_STEPS = 1_000_000, 5e8  # effects from which one chain in lanes does as well as several; its work
STRIKES_PER_LANE, MOST_LANES = 4000, 16  # more lanes use more cores, but each sees less of the plan
STRETCHES = 8  # how often in a sweep the lanes meet: more keeps them in step, but has them wait
LANES_END = 0.8  # then one lane settles the margins, which have become too small to share
FEWEST_SWEEPS = 25  # prices need some sweeps to settle, at any effort
STEPS_PER_MOVE, STEPS_PER_MATCH = 25, 15  # rough costs, relative to reading one effect

# Cooling
LAST_HEAT = 0.01  # low enough that the last sweeps take little but improvements
FIRST_BLUR = 0.6  # of the secrets' mean excess, so that every pattern within their reach resists
LAST_BLUR = 0.3  # of one sequence, so that the penalties count true losses
FIRST_REMOVAL, LAST_REMOVAL = (
    0.03,
    0.003,
)  # a mean strike's cost: deters idle edits, but never outweighs a loss
DEAREST = 2.0  # caps the price that scales the heat, or a dear secret's strikes would stay random

# Hard penalties
FIRST_PRICE, PRICE_RANGE = 0.3, (1e-4, 1e5)  # others per sequence's worth; the range lets a price come back
PRICE_DRIFT, PULL_RANGE = 15.0, (-1, 2)  # how fast a price follows its gap; more is quicker, but oscillates
CURVE = 0.3  # holds a secret near its ceiling; with none, its strikes would all go on or off together
KINK_STARTS, FIRST_KINK, LAST_KINK = 0.7, 0.05, 100.0  # late, since a rigid ceiling blocks trading strikes
NUDGE = 0.1  # makes the kink felt at any price and by any excess

# Proposals. More of them find better swaps, in fewer sweeps.
RIVALS, NEIGHBOURS = 3, 6  # strikes of the same secret, and of the same sequence, tried in a strike's place
REDRAWS, NEARLY_AWAKE = 4, 2  # draws to find a rival that is off and wakes within this many sweeps
FREE_LEVELS = 0.2  # the share of levels drawn at random, so that several strikes can share one excess
SLEEP_PER_PRICE, LONGEST_SLEEP = 4, 12  # sweeps that a dear strike skips: saves time, but delays good strikes

# The lower bound. More work makes it tighter, and every run pays for it.
SECRETS_STUDIED, ENTRIES_STUDIED, OCCURRENCES_STUDIED = 200, 50_000_000, 2_000_000
