"""How solvers reach the rows: in an array, a memory map, a tensor or a Dask array."""
