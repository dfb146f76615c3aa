"""A seeded audit of the default settings, on data simulated from fixed truths.

Run: python -m benchmarks.audit [PART...] [--cells TEXT] [--effort FACTOR] [--jobs N]

Each part is a module whose `cells()` yields its cells, and whose docstring opens with its heading.
"""

PARTS = ("experiments", "hierarchies", "samples", "screens", "studies", "regression")
