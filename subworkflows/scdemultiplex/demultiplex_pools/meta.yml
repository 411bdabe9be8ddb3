name: demultiplex_pools
description: Turn each hashtag pool into one barcode list, and optionally one RNA matrix, for each sample, and report on all pools together
keywords:
  - single-cell
  - cell hashing
  - hashtag
  - demultiplexing
components:
  - scdemultiplex/countalleles
  - scdemultiplex/run
  - scdemultiplex/split
  - scdemultiplex/combine
input:
  - ch_pools:
      description: |
        One item a pool, each with its own `meta.id`. `counts` is a path, or the flat list of files that a
        Cell Ranger module emits. Pass `[]` for a side file that is absent; the last four may be left out.
        BAM files as `genetics` are counted at the sites of `variants`, or else of `known_donors`. A VCF without
        `genetics` means the BAM files of the folder of `counts`.
        Pools with the same `meta.stained_pool` are compared as captures of one stained pool.
        Structure: [ val(meta), path(counts), path(samples), path(cells), path(cutoffs), path(initial_calls), path(genetics), path(variants), path(known_donors), path(compare) ]
  - ch_rna:
      description: |
        The pools whose RNA is to be read and split, matched by `meta.id`. It may be empty. `matrix` may be a flat list too,
        or `[]` for the pool's `counts` if they hold genes.
        With `meta.project_h5ad`, the pool's matrices are given to scdemultiplex/combine, for `--h5ad` in its `ext.args`.
        `vdj` may be left out, for the V(D)J tables of the matrix's folder.
        Structure: [ val(meta), path(matrix), path(vdj) ]
output:
  - barcodes:
      description: |
        One item a sample, even an empty one. The meta keeps the pool's keys, and gains `pool`, `sample`, a unique `id`,
        and the `donor`, `expected_cells` and metadata of the samples table.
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
  - donors:
      description: |
        Each pool's lists by sample and donor, where genetics finds several donors in a sample.
        Structure: [ val(meta), path(folder) ]
  - genotypes:
      description: |
        Each pool's allele counts by sample. They identify people.
        Structure: [ val(meta), path(tsv.gz) ]
  - alleles:
      description: |
        Each counted pool's allele counts by cell. They identify people.
        Structure: [ val(meta), path(folder) ]
  - split:
      description: |
        Each pool's folder of matrices, with those of doublets and negatives.
        Structure: [ val(meta), path(folder) ]
  - vdj:
      description: |
        Each pool's V(D)J tables, in a folder for each sample.
        Structure: [ val(meta), path(folder) ]
  - table:
      description: |
        One table of every sample of every pool.
        Structure: path(csv)
  - project_report:
      description: |
        The page about all pools.
        Structure: [ val(meta), path(html) ]
  - project_summary:
      description: |
        The project's verdict, findings and tables.
        Structure: [ val(meta), path(json) ]
  - project_h5ad:
      description: |
        The project's singlets, or a folder with a file for each sample.
        Structure: [ val(meta), path(h5ad or folder) ]
authors:
  - The scdemultiplex authors
maintainers:
  - The scdemultiplex authors
