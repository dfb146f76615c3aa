"""The options of commands that fit a model."""

from argparse import ArgumentParser, Namespace

from veribayes.arrays import Arguments

SAMPLING = ("seed", "draws", "chains", "tune", "form", "sampler")


def add_sampling_options(parser: ArgumentParser) -> None:
    parser.add_argument("--save", metavar="FILE", help="write the fit as netCDF")
    option = parser.add_argument_group("sampling").add_argument
    option("--exact", action="store_true", help="skip NUTS and give the posterior alone")
    option("--seed", type=int, metavar="N")
    option("--draws", type=int, metavar="N", help="in each chain (default 1000)")
    option("--chains", type=int, metavar="N", help="(default 4)")
    option("--tune", type=int, metavar="N", help="steps of warm-up (default 400)")
    option("--form", choices=["reduced", "joint"], help="(default reduced)")
    option("--sampler", choices=["nutpie", "pymc"], help="(default nutpie)")


def sampling_options(args: Namespace) -> Arguments:
    """Those of `fit` that were given."""
    return {name: value for name in SAMPLING if (value := getattr(args, name)) is not None}
