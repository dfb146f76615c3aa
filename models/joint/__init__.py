"""Each model in PyMC, as a textbook states it. Nothing here imports `analytic`."""
