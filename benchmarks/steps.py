"""Every step of every theory, from Python and the command line, cold and warm, with peak memory.

    python benchmarks/steps.py [CASE ...] [--large] [--only python|command]

All data are simulated, from the theory itself. `--large` has ten times as many subjects.
"""

import argparse
import json
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from processes import make_cache_environment, run_python


class Case(NamedTuple):
    theory_text: str
    design_options: dict[str, object]
    true_values: dict[str, float]


TRUE_SENSITIVITY = {"sensitivity": 0.7, "sensitivity_spread": 0.3}
MENUS = {"name": "menus", "subjects": 50}
DIGITS = {"name": "comparison", "subjects": 20, "timed": False, "repeats": 1}
SETS = {"name": "piantadosi2010", "subjects": 12, "sets": 25}
CASES = {
    "luce": Case("luce", MENUS, TRUE_SENSITIVITY),
    "thurstone": Case("thurstone", MENUS, TRUE_SENSITIVITY),
    "ratio": Case("ratio", MENUS, {"background": 0.4, "background_spread": 0.5}),
    "wta": Case("wta", MENUS, {"sensitivity": 0.07, "sensitivity_spread": 0.4}),
    "exemplar": Case(
        "ratio(magnitudes=exemplar)",
        {"name": "wills-experiment-2", "subjects": 12},
        {"specificity": 7, "specificity_spread": 0.4},
    ),
    # Ten options, and continuous evidence: no two trials merge.
    "continuous": Case(
        "thurstone",
        MENUS | {"options": 10, "stimuli": 40, "repeats": 1, "shared": False},
        TRUE_SENSITIVITY,
    ),
    "million": Case(
        "thurstone", MENUS | {"options": 3, "stimuli": 27, "repeats": 75}, TRUE_SENSITIVITY
    ),
    "bartlet": Case("bartlet", DIGITS, {"variance_scale": 0.7, "variance_scale_spread": 0.4}),
    "equal-variance": Case(
        "equal-variance",
        DIGITS,
        {"variance_scale": 4, "variance_scale_spread": 0.4},
    ),
    "distance-ratio": Case("distance-ratio", DIGITS, {"sensitivity": 4, "sensitivity_spread": 0.4}),
    "simple-boolean": Case("simple-boolean", SETS, {}),
    "quantifiers": Case("quantifiers", SETS, {}),
}


def time_python_steps(theory_text, data_path, output_directory):
    """Print the seconds of each step as JSON. Imports count toward the step "start"."""
    step_seconds = {}
    timestamps = [time.perf_counter()]

    def record_step(step):
        timestamps.append(time.perf_counter())
        step_seconds[step] = round(timestamps[-1] - timestamps[-2], 1)

    import cogfit
    from cogfit import plot_ppc, report
    from cogfit.inference.fitting import fit_likelihood
    from cogfit.inference.sampling.sampler import compile_density
    from cogfit.models.likelihood.cells import Likelihood
    from cogfit.models.nuts.settings import Sampling
    from cogfit.models.theory import parse_theory

    theory = parse_theory(theory_text)
    record_step("start")
    data = cogfit.read(data_path)
    record_step("read")
    likelihood = Likelihood(theory, data)
    record_step("prepare")
    compile_density(likelihood)
    record_step("compile")
    fit = fit_likelihood(likelihood, theory_text, Sampling(), seed=1)
    record_step("sample")
    fit.loo()
    record_step("loo")
    fit.predict(by=[])
    record_step("predict")
    plot_ppc(fit).savefig(Path(output_directory).with_suffix(".png"))
    record_step("plot")
    report(fit, output_directory)
    record_step("report")
    status = {
        "chains": fit.sampling.chains,
        "draws": fit.sampling.draws,
        "converged": fit.converged,
    }
    print(json.dumps(step_seconds | status))


def simulate_trials(case, is_large):
    """A simulated table with one row per trial."""
    import cogfit
    from cogfit.models.theory import parse_theory

    subject_count = case.design_options["subjects"] * (10 if is_large else 1)
    design = cogfit.design(**case.design_options | {"subjects": subject_count})
    data = cogfit.simulate(parse_theory(case.theory_text), design, values=case.true_values, seed=7)
    rows = data.rows.loc[data.rows.index.repeat(data.counts)].assign(count=1)
    return replace(data, rows=rows.reset_index(drop=True))


def measure_case(name, is_large, interface, directory):
    """With an `interface`, "python" or "command", run only that one, with the default caches."""
    from cogfit.datasets.io.writing import write_table

    case = CASES[name]
    data = simulate_trials(case, is_large)
    data_path = write_table(data, directory / "trials.csv")[0]
    output_directory = directory / "out"
    python = [__file__, "--child", case.theory_text, data_path, output_directory]
    subcommand = ["fit", data_path]
    if name == "million":
        subcommand = ["compare", data_path, "--model", "luce"]
    command = ["-m", "cogfit", *subcommand, "--model", case.theory_text, "--out", output_directory]
    runs = {"python cold": python, "python warm": python, "command warm": command}
    labels = [f"{interface} warm"] if interface else list(runs)
    environment = None if interface else make_cache_environment(directory)
    for label in labels:
        process = run_python(runs[label], environment)
        steps = process.output.strip() if runs[label] is python else ""
        print(
            f"{name}, {data.trials:,} trials, {label}: {process.seconds:.1f} s, "
            f"{process.peak_megabytes:.0f} MB {steps}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--only", choices=["python", "command"], help="with the default caches")
    options = parser.parse_args()
    print(f"cogfit --help: {run_python(['-m', 'cogfit', '--help']).seconds:.2f} s")
    for name in options.cases:
        with TemporaryDirectory() as directory:
            measure_case(name, options.large, options.only, Path(directory))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        time_python_steps(*sys.argv[2:])
    else:
        main()
