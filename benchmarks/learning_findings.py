"""Fit the learners to badham2017, score new subjects, and order Shepard's types by difficulty.

    python benchmarks/learning_findings.py DIRECTORY [MODEL ...] [--tune N] [--draws N] [--chains N]

A fit that DIRECTORY already has is reused. No subject is refitted for its score, and the number of
scores that importance sampling leaves unreliable is printed.
"""

import argparse
import time
from pathlib import Path

import cogfit
from cogfit.analyses.choice.difficulty import format_difficulty, tabulate_difficulty
from cogfit.inference.subjects.scores import score_subjects
from cogfit.models.theory import parse_theory

LEARNERS = ["alcove", "exemplar", "prototype", "delta_rule"]


def load_or_fit(model, directory, settings):
    path = directory / f"badham2017-{model}.nc"
    if path.exists():
        return cogfit.load(path)
    start = time.process_time()
    data = cogfit.datasets.load("badham2017")
    fit = cogfit.fit(parse_theory(model), data, seed=1, retries=0, progress=False, **settings)
    print(f"{model}: fitted in {time.process_time() - start:.0f} CPU s", flush=True)
    fit.save(path)
    return fit


def report_fit(fit):
    summary = fit.summary()
    print(summary[~summary["parameter"].str.contains("_by_")].round(3).to_string())
    print(fit.conclusion, flush=True)
    scores = score_subjects(fit, repair=False, progress=False)
    trial_counts = fit.data.rows.groupby(fit.data.codes("subject"))["count"].sum()
    is_odd = [int(name) % 2 == 1 for name in fit.data.levels("subject")]
    print(
        f"elpd_subject per response: {scores['elpd'].sum() / fit.data.trials:.4f}; odd-numbered "
        f"subjects {scores['elpd'][is_odd].sum() / trial_counts[is_odd].sum():.4f}; "
        f"{scores['unreliable'].sum()} unreliable"
    )
    print(fit.predict(by="condition", measure="accuracy").round(3).to_string())
    difficulty = tabulate_difficulty(fit)
    print(difficulty.round(3).to_string(), format_difficulty(difficulty), sep="\n", flush=True)
    return scores["elpd"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("models", nargs="*", default=LEARNERS)
    parser.add_argument("--tune", type=int, default=400)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--chains", type=int, default=4)
    options = parser.parse_args()
    settings = {name: getattr(options, name) for name in ("tune", "draws", "chains")}
    options.directory.mkdir(parents=True, exist_ok=True)
    scores = {}
    for model in options.models:
        print(f"\n{model}")
        scores[model] = report_fit(load_or_fit(model, options.directory, settings))
    best = max(scores, key=lambda model: scores[model].sum())
    for model, elpd in scores.items():
        differences = elpd - scores[best]
        standard_error = differences.std() * len(differences) ** 0.5
        print(f"{model} − {best}: {differences.sum():.0f} (SE {standard_error:.0f})")


if __name__ == "__main__":
    main()
