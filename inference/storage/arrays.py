"""Named arrays as a netCDF group.

Users' names are not always valid in netCDF, and text is fragile there, so both go in JSON.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

METADATA_ATTRIBUTE = "about"


def pack_arrays(arrays: Mapping[str, np.ndarray | pd.Series]) -> xr.Dataset:
    variables = {}
    for index, (name, column) in enumerate(arrays.items()):
        metadata: dict[str, object] = {"name": name}
        if isinstance(column, pd.Series) and isinstance(column.dtype, pd.CategoricalDtype):
            metadata["levels"] = column.cat.categories.tolist()
            values = column.cat.codes.to_numpy()
        else:
            values = np.asarray(column)
        if values.dtype.kind not in "biuf":
            metadata["text"] = values.tolist()
            values = np.array(0)
        dims = [f"v{index}_axis{axis}" for axis in range(values.ndim)]
        attributes = {METADATA_ATTRIBUTE: json.dumps(metadata)}
        variables[f"v{index}"] = xr.Variable(dims, values, attributes)
    return xr.Dataset(variables)


def unpack_arrays(group: Any) -> dict[str, Any]:
    arrays = {}
    for index in range(len(group.data_vars)):
        variable = group[f"v{index}"]
        metadata = json.loads(variable.attrs[METADATA_ATTRIBUTE])
        values = np.array(metadata["text"]) if "text" in metadata else variable.to_numpy()
        if "levels" in metadata:
            values = pd.Categorical.from_codes(values, metadata["levels"])
        arrays[metadata["name"]] = values
    return arrays
