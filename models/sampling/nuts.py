"""Running NUTS on a form, with nutpie or with PyMC's own sampler."""

import warnings

from veribayes.models.forms import Form
from veribayes.models.sampling.runs import STATISTICS, Settings, Trace
from veribayes.progress import progress


def run_nutpie(form: Form, settings: Settings) -> Trace:
    """By the compiled driver or, if the private interfaces that it uses are gone, by PyMC."""
    try:
        from veribayes.models.sampling import driver

        return driver.run(form, settings)
    except (ImportError, AttributeError, TypeError) as error:
        trace = _through_pymc(form, settings, "nutpie")
        warnings.warn(
            "This fit was slower than usual: the installed numba or nutpie lacks an interface that "
            f"the compiled driver uses ({error}), so it went through pm.sample.",
            stacklevel=2,
        )
        return trace


def run_pymc(form: Form, settings: Settings) -> Trace:
    return _through_pymc(form, settings, "pymc")


SAMPLERS = {"nutpie": run_nutpie, "pymc": run_pymc}


def _through_pymc(form: Form, settings: Settings, sampler: str) -> Trace:
    import pymc as pm

    from veribayes.models.sampling.graphs import own_settings

    with own_settings(), progress("Sampling"):
        trace = pm.sample(
            draws=settings.draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=1,
            target_accept=settings.target_accept,
            random_seed=settings.seed,
            nuts_sampler=sampler,
            model=form.with_inputs()[0],
            quiet=True,
            compute_convergence_checks=False,
        )
    statistics = trace.sample_stats
    return Trace(
        {name: array.to_numpy() for name, array in trace.posterior.items()},
        {
            ours: statistics[ours if ours in statistics else theirs].to_numpy()
            for ours, theirs in STATISTICS.items()
        },
    )
