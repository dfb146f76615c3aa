"""Each model in PyMC, as a textbook states it. Nothing here imports `analytic`.

`y` is the observations. PyMC is imported inside each function, since a fit whose code is compiled
already names the function and never calls it.
"""
