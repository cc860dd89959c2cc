"""Default weights and pruning, chosen on tuning data."""

ALPHA = 0.5
BETA = 0.5  # with a language model
UNK_WEIGHT = 0.5
MISMATCH_COST = 10.0

HOTWORD_BONUS = 7.0
# Past this many, each hotword is that much less likely to be said, and the bonus falls to match.
MOST_HOTWORDS_AT_FULL_BONUS = 1000

CONTEXT_SHARE = 0.3  # of each word's probability, which comes from the context's own counts
CONTEXT_PADDING = 0  # words added to its length, so that a very short context is not trusted too far
LEAST_CONTEXT_BONUS = 0.7
TYPICAL_CONTEXT_BONUS = 7.0
# Where no model knows a word's log-probability: lengths in bytes, and what is usual for them
UNIGRAM_BY_LENGTH = ((1, 3, 6, 10), (-4.0, -6.5, -9.5, -12.0))

BEAM_WIDTH = 32
TOKEN_THRESHOLD = 5.0
BEAM_THRESHOLD = 7.0
FORCED_BEAM_THRESHOLD = 16.0
MAX_TOKENS = 16
# Lists and rewards depend on hypotheses that trail for a while.
TRAILING_NATS = 1.0
# Each tenfold longer N-best list widens both thresholds by this much.
NATS_PER_TENFOLD_NBEST = 3.0
# How far down the search looks for a way round a suppressed phrase, at most
DEEPEST_DETOUR = 20.0
DETOUR_MARGIN = 2.0  # by which the beam threshold exceeds a detour
