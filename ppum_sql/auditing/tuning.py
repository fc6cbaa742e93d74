"""The audit's constants, each with its reason."""

# How far a recipient reads. Cover sinks a secret among some tens of places for each secret.
LEAST_LOOK_ALIKES, LOOK_ALIKES_PER_SECRET, MOST_LOOK_ALIKES = 1000, 50, 50_000
DEPTH = 16  # a pattern under 1/16 of the threshold does not look as if it had ever been high

# Below these, a handful of baskets decides every order, and a recipient could simply try all the candidates.
BASKETS_TO_JUDGE, LOOK_ALIKES_TO_JUDGE = 500, 100

CHANCE = 1e-4  # the top of a list is crowded with secrets only if a random order would do so less often
HIT_RATE = 1 / 3  # and if a recipient who names that top is right at least so often
PLACES_PER_SECRET = 20  # by utility, chance is that of the default cover's draw

MARGIN, RIVAL = 2.0, 3  # a secret stands alone at twice the score of the third best look-alike
ERRORS = 2.0  # standard errors taken off a count, so that a few baskets cannot make a strong rule

# What a sign must reach, in one secret at least, to be seen at all.
LEAST_LIFT = 2.0
LEAST_CONFIDENCE = 0.05
LEAST_SUPERSETS = 2
LEAST_HOLE = 6.0  # standard errors; chance alone digs a hole of 5 among a few million pairs
LEAST_SHORTFALL = 4.0  # standard errors; chance alone gives 3.5 among a thousand look-alikes
HOLE_SHARE = 0.9  # of the support under independence; real items are never as unrelated as that

POPULAR = 1.5  # item popularity explains a secret that independence would put at 1.5 times the threshold
GROUP_HOLE = 0.5  # of the lift that groups had, or of 1; real categories often have a lift a little under 1
