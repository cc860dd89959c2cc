"""What a kernel of the search answers."""

DONE = 0
BAD_ROW = 1  # a row holds NaN or +inf, or nothing but -inf

# The kernel has stopped where it can go on, once Python has grown this buffer to the size it `needs`.
GROW_BEAM = 2
GROW_HISTORY = 3
GROW_TEXT = 4
GROW_STEPS = 5
GROW_FOUND = 6
