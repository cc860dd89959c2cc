"""Default weights and pruning, chosen on tuning data."""

ALPHA = 0.5
BETA = 0.5  # with a language model
UNK_WEIGHT = 0.5
MISMATCH_COST = 10.0

# The bonus is for a list of this length. Each phrase of a longer one is that much less likely to be said.
HOTWORD_BONUS, TYPICAL_HOTWORD_COUNT = 7.0, 1000
SMALLEST_HOTWORD_BONUS, LARGEST_HOTWORD_BONUS = 1.0, 10.0
HOTWORD_BONUS_PER_LETTER = 2.0

CONTEXT_SHARE = 0.3  # of each word's probability, which comes from the context's own counts
CONTEXT_PADDING = 50  # words added to its length, so that a very short context is not trusted too far
CONTEXT_WEIGHT = 0.75  # stands in for alpha where there is no language model
SMALLEST_CONTEXT_BONUS, LARGEST_CONTEXT_BONUS = 0.7, 7.0
# Where no model knows a word's log-probability: lengths in bytes, and what is usual for them
UNIGRAM_BY_LENGTH = ((1, 3, 6, 10), (-4.0, -6.5, -9.5, -12.0))
RARE_PAIR = 1e-4  # the probability of two given characters in a script without spaces, at least

BEAM_WIDTH = 32
TOKEN_THRESHOLD = 5.0
BEAM_THRESHOLD = 7.0
MAX_TOKENS = 16
# One best text, under no scorer that can lift a hypothesis far, loses next to nothing with a narrower beam.
# The tokens below it still count, since they add to the mass of texts that are within it.
NARROW_TOKEN_THRESHOLD, NARROW_BEAM_THRESHOLD = 6.0, 5.0
# Lists and rewards depend on hypotheses that trail for a while.
TRAILING_NATS = 1.0
# Each tenfold longer N-best list widens both thresholds by this much.
NATS_PER_TENFOLD_NBEST = 3.0

# How far down the search looks for a way round a suppressed phrase, at most, and round a forced constraint
DEEPEST_DETOUR, FORCED_DETOUR = 20.0, 14.0
DETOUR_MARGIN = 2.0  # by which the beam threshold exceeds a detour
# What a lexicon adds to the thresholds in frames that call for no detour
LEXICON_REACH = 1.0
FORCED_LEXICON_REACH, FORCED_LEXICON_BEAM = 4.0, 5.0
