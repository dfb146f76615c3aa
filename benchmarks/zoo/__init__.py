"""Models that veribayes has never seen, as their users would write them."""
