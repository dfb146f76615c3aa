"""The sampler that the manual's `veribayes suite` example names."""


def sample(target, draws, chains, rng):
    return target.model.sample(draws, chains=chains, seed=rng)
