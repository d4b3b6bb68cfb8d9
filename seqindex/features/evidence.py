"""How strongly two alignment frames speak for being the same sound.

A frame's direction says what was heard, and its length, from 0 to 1, how sure that is. The evidence of
frames `u` and `v` is `u.v - DOUBT |u|^2 |v|^2`, which is in proportion to a log-likelihood ratio: two clear
frames must agree closely to count in favour, two noisy ones need agree only a little, and silence says nothing.
"""

DOUBT = 0.5
