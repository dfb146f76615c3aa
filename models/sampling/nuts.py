"""Running NUTS on a form, with nutpie or with PyMC's own sampler."""

import warnings

from veribayes.memory import collection_paused
from veribayes.models.forms import Form
from veribayes.models.sampling.runs import STATISTICS, Settings, Trace
from veribayes.progress import progress


def run_nutpie(form: Form, settings: Settings) -> Trace:
    """By the compiled driver or, if the private interfaces that it uses are gone, by PyMC."""
    try:
        with collection_paused():
            from veribayes.models.sampling import driver

        return driver.run(form, settings)
    except (ImportError, AttributeError, TypeError) as error:
        trace = run_pymc(form, settings)
        warnings.warn(
            "This fit was slower than usual: the installed numba or nutpie lacks an interface that "
            f"the compiled driver uses ({error}), so PyMC's own NUTS sampled it.",
            stacklevel=2,
        )
        return trace


def run_pymc(form: Form, settings: Settings) -> Trace:
    import pymc as pm

    from veribayes.models.compiling.graphs import own_settings

    steps = settings.chains * (settings.tune + settings.draws)
    with own_settings(), progress("Sampling", steps) as advance:
        trace = pm.sample(
            draws=settings.draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=1,
            target_accept=settings.target_accept,
            random_seed=settings.seed,
            nuts_sampler="pymc",
            model=form.with_inputs()[0],
            quiet=True,
            compute_convergence_checks=False,
            callback=lambda trace, draw: advance(1),
        )
    return Trace(
        {name: array.to_numpy() for name, array in trace.posterior.items()},
        {name: trace.sample_stats[name].to_numpy() for name in STATISTICS},
        sampler="pymc",
    )


SAMPLERS = {"nutpie": run_nutpie, "pymc": run_pymc}
