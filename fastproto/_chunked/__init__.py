"""FCNN and verification on data that is never all in one place.

- `chunk`: some consecutive rows with their state, and `Chunks`, which runs a task on each.
  `stream` does that one chunk at a time, with the state in a file; `cluster`, on Dask workers.
- Tasks, each beside the loop that calls it: `labels`, `duplicates`, `nearest` (each row's nearest
  prototype), `fcnn`, `verify` and `wilson`.

Only `cluster` and `wilson` need Dask. No result depends on where the chunks begin and end.
"""
