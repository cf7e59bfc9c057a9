"""A fit as one netCDF file. docs/saved-fits.md describes the format."""

import json
from pathlib import Path

import pandas as pd
import xarray as xr

from cogfit.datasets.table import Table
from cogfit.inference.diagnostics.bounds import ActiveBound
from cogfit.inference.prediction.predictive_check import PredictiveCheck
from cogfit.inference.record import DerivedResults, FitRecord
from cogfit.inference.scoring.scores import Scores
from cogfit.inference.storage.arrays import pack_arrays, unpack_arrays
from cogfit.inference.storage.migrations import Header, migrate_header
from cogfit.models.nuts.settings import Sampling
from cogfit.utils.atomic_files import write_atomically
from cogfit.utils.errors import InputError

FORMAT = 2
# Every stored key is spelled out here, so that renaming an attribute cannot change the format.
SCORE_COLUMNS = ("elpd_loo", "elpd_waic", "lppd", "pareto_k", "count", "unreliable", "refitted")
PRIOR_COLUMNS = ("parameter", "prior", "varies by", "meaning")


def write_fit_file(record: FitRecord, results: DerivedResults, path: Path) -> None:
    scores = results.scores.rows[list(SCORE_COLUMNS)].rename_axis("row").reset_index()
    groups = {
        "posterior": record.posterior,
        "sample_stats": record.sample_stats,
        "trials": pack_arrays(dict(record.data.rows)),
        "prepared": pack_arrays(record.prepared),
        "scores": pack_arrays({**scores, "total": results.scores.total}),
    }
    if results.predictive_check:
        groups["predictive_check"] = pack_arrays(dict(results.predictive_check.table))
    for index, rows in enumerate(record.data.extras.values()):
        groups[f"extra_{index}"] = pack_arrays(dict(rows))
    header = json.dumps(_build_header(record, results))
    root = xr.Dataset(attrs={"cogfit_format": FORMAT, "cogfit": header})
    encoding = {f"/{name}": _choose_encoding(name, group) for name, group in groups.items()}
    # HDF5 builds the file in memory, since it does not survive a full disk.
    tree = xr.DataTree.from_dict({"/": root, **groups})
    content = tree.to_netcdf(engine="h5netcdf", encoding=encoding)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def read_fit_file(path: Path) -> tuple[FitRecord, DerivedResults]:
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
        version = int(tree.attrs["cogfit_format"])
        if version <= FORMAT:
            header = migrate_header(json.loads(tree.attrs["cogfit"]), version)
            return _restore_record(tree, header, path), _restore_results(tree, header)
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a cogfit fit. Restore it from a copy, or fit again."
        ) from error
    raise InputError(
        f"{path} is in format {version}, and this cogfit reads up to {FORMAT}. Upgrade cogfit."
    )


def _choose_encoding(group_name: str, group: xr.Dataset) -> dict[object, dict[str, int]]:
    """Checksums for numeric arrays, and compression for all but the draws, which do not shrink."""
    compression = {} if group_name == "posterior" else {"zlib": True, "complevel": 1}
    return {
        name: {"fletcher32": True, **compression}
        for name, variable in group.data_vars.items()
        if variable.size > 1 and variable.dtype.kind in "biuf"
    }


def _build_header(record: FitRecord, results: DerivedResults) -> Header:
    data = record.data
    sampling = record.sampling
    check = results.predictive_check
    return {
        "name": record.name,
        "spec": record.spec,
        "timed": record.timed,
        "seed": record.seed,
        "versions": dict(record.versions),
        "verdict": results.verdict,
        "sampling": {
            "draws": sampling.draws,
            "tune": sampling.tune,
            "chains": sampling.chains,
            "target_accept": sampling.target_accept,
            "low_rank": sampling.low_rank,
            "retries": sampling.retries,
        },
        "priors": {column: record.priors[column].tolist() for column in PRIOR_COLUMNS},
        "fitted_priors": dict(record.fitted_priors),
        "data": {
            "kind": data.kind,
            "name": data.name,
            "left_out": dict(data.left_out),
            "notes": data.notes,
            "citation": data.citation,
            "simulated": data.simulated,
        },
        "extras": list(data.extras),
        "active_bounds": [
            {"parameter": bound.parameter, "value": bound.value, "numerical": bound.is_numerical}
            for bound in results.active_bounds or ()
        ],
        "predictive_check": check and {"p": check.p, "experiments": check.experiment_count},
    }


def _restore_record(tree: xr.DataTree, header: Header, path: Path) -> FitRecord:
    sampling = header["sampling"]
    return FitRecord(
        name=header["name"],
        spec=header["spec"],
        timed=header["timed"],
        seed=header["seed"],
        versions=header["versions"],
        priors=pd.DataFrame({column: header["priors"][column] for column in PRIOR_COLUMNS}),
        fitted_priors=header["fitted_priors"],
        data=_restore_table(tree, header, path),
        prepared=unpack_arrays(tree["prepared"]),
        posterior=tree["posterior"].to_dataset().drop_encoding(),
        sample_stats=tree["sample_stats"].to_dataset().drop_encoding(),
        sampling=Sampling(
            draws=sampling["draws"],
            tune=sampling["tune"],
            chains=sampling["chains"],
            target_accept=sampling["target_accept"],
            low_rank=sampling["low_rank"],
            retries=sampling["retries"],
        ),
    )


def _restore_table(tree: xr.DataTree, header: Header, path: Path) -> Table:
    description = header["data"]
    extras = {
        name: pd.DataFrame(unpack_arrays(tree[f"extra_{index}"]))
        for index, name in enumerate(header["extras"])
    }
    return Table(
        kind=description["kind"],
        rows=pd.DataFrame(unpack_arrays(tree["trials"])),
        extras=extras,
        name=description["name"],
        left_out=description["left_out"],
        notes=tuple(description["notes"]),
        citation=description["citation"],
        simulated=description["simulated"],
        source_paths=(str(path.absolute()),),
    )


def _restore_results(tree: xr.DataTree, header: Header) -> DerivedResults:
    scores = unpack_arrays(tree["scores"])
    rows = pd.DataFrame({column: scores[column] for column in SCORE_COLUMNS}, scores["row"])
    bounds = [
        ActiveBound(bound["parameter"], bound["value"], bound["numerical"])
        for bound in header["active_bounds"]
    ]
    check = None
    if summary := header["predictive_check"]:
        table = pd.DataFrame(unpack_arrays(tree["predictive_check"]))
        check = PredictiveCheck(summary["p"], table, summary["experiments"])
    return DerivedResults(
        scores=Scores(rows, scores["total"]),
        verdict=header["verdict"],
        active_bounds=bounds or None,
        predictive_check=check,
    )
