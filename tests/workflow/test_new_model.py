"""A hierarchical model that this file defines gets all that ours have, by one registry line."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special

import veribayes
from veribayes import models, priors
from veribayes.analytic import Posterior, Variable
from veribayes.analytic.distributions import Gamma
from veribayes.analytic.numerics.links import LOG
from veribayes.analytic.quadrature.averaging import Softplus, average, inner_marginal
from veribayes.analytic.quadrature.joint import Axis, JointDensity
from veribayes.models.arguments import column, prior_option
from veribayes.models.base import group_labels
from veribayes.models.forms import Form
from veribayes.models.hierarchical import Hierarchical
from veribayes.workflow.cli.main import main


def waiting_times(y, events, mean_prior, spread_prior):
    import pymc as pm

    y = pm.Data("y", y, dims="group")
    events = pm.Data("events", events, dims="group")

    shape = priors.PowerOf(spread_prior, -2).variable("shape")
    mean = mean_prior.variable("mean")
    rate = pm.Gamma("rate", shape, shape / mean, dims="group")
    pm.Gamma("waited", events, rate, observed=y, dims="group")


@dataclass(frozen=True, eq=False, repr=False)
class WaitingTimes(Hierarchical):
    waited: object = column("numbers", "each group's total wait")
    events: object = column("counts", "the events that it waited for")
    groups: object = column("labels", "each group's name", None)
    mean_prior: object = prior_option("gamma(2, 1)", "of the mean rate", priors.Gamma)
    spread_prior: object = prior_option("half-normal(1)", "of the spread", *priors.PROPER_SPREADS)

    about = "Rates of events, from the waits for them"
    equations = ("rate_j ~ Gamma(shape, shape / mean)", "waited_j ~ Gamma(events_j, rate_j)")
    observed_name = "waited"
    effect_name, effect_noun, unit = "rate", "rate", "desk"
    mean_name, spread_name, spread_power = "mean", "shape", -0.5

    def _clean(self):
        data = self._columns("waited", "events", "groups")
        return {
            "waited": data.positive("waited"),
            "events": data.counts("events"),
            "groups": group_labels(data.labels("groups")),
        }

    def population(self, values):
        return Gamma(values["shape"][..., None], (values["shape"] / values["mean"])[..., None])

    def unpooled(self):
        return self.events / self.waited, self.events**0.5 / self.waited

    def likelihood(self, values):
        return Gamma(self.events, values["rate"])

    def _joint(self):
        data = {"y": self.waited, "events": self.events}
        return Form(waiting_times, self.options(), {"group": self.labels}, data=data)

    def _posterior(self):
        def log_density(log_shape, log_mean):
            shape, mean = np.exp(log_shape), np.exp(log_mean)
            a, scale = shape[..., None], (mean / shape)[..., None]
            groups = np.log(special.poch(a, self.events)) + self.events * np.log(scale)
            groups = groups - (a + self.events) * np.log1p(self.waited * scale)
            given = self.variable_priors()
            prior = given["shape"].logpdf(shape) + given["mean"].logpdf(mean)
            return groups.sum(-1) + prior + log_shape + log_mean

        def rate_given(index, shape, mean):
            return Gamma(shape + self.events[index], shape / mean + self.waited[index])

        joint = JointDensity(log_density, Axis(LOG, 1.0, moments=0), Axis(LOG, 0.0, 0.5))
        softplus = Softplus(np.log(self.events.sum()), -1)
        mean = Variable(lambda: inner_marginal(joint, softplus), ("shape",), joint.inner_given)
        rate = Variable(
            lambda: average(joint, rate_given, softplus, np.arange(len(self.labels))),
            ("shape", "mean"),
            rate_given,
            labels=self.labels,
        )
        return Posterior({"shape": Variable(lambda: joint.outer), "mean": mean, "rate": rate})


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(models.REGISTRY, "waiting-times", WaitingTimes)


DESKS = {
    "waited": [31.0, 2.0, 9.5, 1.1, 14.0, 60.0],
    "events": [5, 4, 5, 5, 4, 3],
    "groups": ["north", "south", "east", "west", "hall", "annex"],
}


def test_it_gets_a_fit_a_ranking_a_report_and_saving(tmp_path):
    fit = veribayes.fit(WaitingTimes(**DESKS), seed=1)
    assert fit.verdict == "pass"
    assert fit.blocks()[0].startswith("The desks' average rate is about")
    assert fit.model.rank().table["group"].iloc[[0, -1]].tolist() == ["west", "annex"]
    assert fit.plot("shrinkage").axes
    assert fit.plot("prior").axes
    fit.to_html(tmp_path / "report.html")
    assert "waited_j ~ Gamma" in (tmp_path / "report.html").read_text(encoding="utf-8")
    fit.save(tmp_path / "fit.nc")
    assert repr(veribayes.load(tmp_path / "fit.nc")) == repr(fit)


@pytest.mark.parametrize("command", ["fit", "rank"])
def test_it_gets_the_commands(command, tmp_path, capsys):
    table = tmp_path / "desks.csv"
    rows = (",".join(map(str, row)) for row in zip(*DESKS.values(), strict=True))
    table.write_text("\n".join(["minutes,served,desk", *rows]))
    columns = ["--waited", "minutes", "--events", "served", "--groups", "desk"]
    assert main([command, "waiting-times", str(table), *columns, "--json"]) == 0
    assert "annex" in json.dumps(json.loads(capsys.readouterr().out))


def test_the_declarations_come_with_the_base_class():
    from veribayes.models import arguments, base

    assert (base.column, base.option) == (arguments.column, arguments.option)
