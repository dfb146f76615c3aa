"""The reference that the manual's `veribayes check` example names."""

from scipy import stats

reference = {"tau": stats.gamma(3), "mu": stats.norm(0, 5)}
