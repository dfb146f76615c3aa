"""Models from PyMC, Bambi and plain functions, each brought to one `Problem`."""
