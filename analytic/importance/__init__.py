"""Adaptive importance sampling: a reference where there is no closed form or quadrature."""
