name: demultiplex_pools
description: Turn each hashtag pool into one barcode list, and optionally one RNA matrix, for each sample
keywords:
  - single-cell
  - cell hashing
  - hashtag
  - demultiplexing
components:
  - scdemultiplex/run
  - scdemultiplex/split
input:
  - ch_pools:
      description: |
        One item a pool, each with its own `meta.id`. `counts` is a path, or the flat list of files that a
        Cell Ranger module emits. Pass `[]` for a side file that is absent.
        Structure: [ val(meta), path(counts), path(samples), path(cells), path(cutoffs), path(initial_calls) ]
  - ch_rna:
      description: |
        The pools whose RNA is to be split, matched by `meta.id`. It may be empty. `matrix` may be a flat list too.
        Structure: [ val(meta), path(matrix) ]
output:
  - barcodes:
      description: |
        One item a sample, even an empty one. The meta keeps the pool's keys, and gains `pool`, `sample` and a unique `id`.
        Structure: [ val(meta), path(txt) ]
  - matrices:
      description: |
        One item for each sample that has cells, with the same meta as in `barcodes`.
        Structure: [ val(meta), path(folder or h5ad) ]
  - calls:
      description: |
        Each pool's calls.
        Structure: [ val(meta), path(csv) ]
  - doublets:
      description: |
        Each pool's doublets.
        Structure: [ val(meta), path(txt) ]
  - negatives:
      description: |
        Each pool's negatives.
        Structure: [ val(meta), path(txt) ]
  - summary:
      description: |
        Each pool's summary.
        Structure: [ val(meta), path(json) ]
  - report:
      description: |
        Each pool's report.
        Structure: [ val(meta), path(html) ]
  - multiqc:
      description: |
        Each pool's row for MultiQC.
        Structure: [ val(meta), path(json) ]
  - exports:
      description: |
        Each pool's files for other tools.
        Structure: [ val(meta), path(files) ]
  - table:
      description: |
        One table of every sample of every pool.
        Structure: path(csv)
authors:
  - The scdemultiplex authors
maintainers:
  - The scdemultiplex authors
