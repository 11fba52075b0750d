"""Writes netcdf.nc, and what the package netCDF4 reads from it. Run it in this folder."""

import netCDF4
import numpy as np

values = np.ma.masked_equal(np.arange(12.0).reshape(4, 3) * 20, 80)
VARIABLES = {
    "filled": ("f4", {"fill_value": -999.9, "zlib": True}, {}),
    "by_default": ("i4", {}, {}),
    "missing": ("i2", {}, {"missing_value": np.int16(-1)}),
    "packed": ("i2", {"fill_value": -99}, {"scale_factor": 0.25, "add_offset": 100.0}),
    "ranged": ("f8", {}, {"valid_range": [20.0, 200.0]}),
    "unsigned": ("i1", {"fill_value": -1}, {"_Unsigned": "true"}),
}
with netCDF4.Dataset("netcdf.nc", "w") as file:
    file.createDimension("sample", 4)
    file.createDimension("feature", 3)
    file.createVariable("age", "i2", "sample", fill_value=-9)[:] = values[:, 1]
    for name, (dtype, options, attributes) in VARIABLES.items():
        variable = file.createVariable(name, dtype, ("sample", "feature"), **options)
        variable.setncatts(attributes)
        variable[:] = values
with netCDF4.Dataset("netcdf.nc") as file:
    read = {name: file[name][:].astype(float).filled(np.nan) for name in (*VARIABLES, "age")}
np.savez_compressed("netcdf_as_read.npz", **read)
