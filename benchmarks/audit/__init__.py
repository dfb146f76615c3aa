"""A seeded audit of the default settings, on data simulated from fixed truths.

Run: python -m benchmarks.audit [PART...] [--cells TEXT] [--effort FACTOR]

Each module here but `harness` is a part, with a function `cells()` that yields its cells.
"""
