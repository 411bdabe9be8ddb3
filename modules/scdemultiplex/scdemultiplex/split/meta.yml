name: scdemultiplex_split
description: Split a pool's RNA matrix into one matrix for each sample
keywords:
  - single-cell
  - cell hashing
  - demultiplexing
  - matrix
tools:
  - scdemultiplex:
      description: |
        Says which sample each cell of a hashtag-pooled single-cell run came from.
        The DOI is of the method that it builds on. Nothing is published yet: the default image is the one that
        `make image` builds, and the conda environment holds only the libraries.
      doi: 10.1016/j.csbj.2023.08.013
      licence:
        - MIT
      identifier: ""
input:
  - - meta:
        type: map
        description: The pool, such as `[ id:'pool1' ]`
    - matrix:
        type: file
        description: The pool's RNA, as a Cell Ranger outs folder, matrix folder, .h5 or .h5ad. Several files are read as one folder
        ontologies:
          - edam: http://edamontology.org/format_3590 # HDF5
          - edam: http://edamontology.org/format_3916 # MTX
    - calls:
        type: file
        description: The calls from scdemultiplex/run
        pattern: "*.calls.csv"
        ontologies:
          - edam: http://edamontology.org/format_3752 # CSV
    - run_summary:
        type: file
        description: Optional summary from scdemultiplex/run, whose donors and metadata go into the matrices' `obs`
        pattern: "*.summary.json"
        ontologies:
          - edam: http://edamontology.org/format_3464 # JSON
    - vdj:
        type: file
        description: Optional V(D)J contig annotations and AIRR tables of the whole pool
        pattern: "*.{csv,tsv,csv.gz,tsv.gz}"
        ontologies:
          - edam: http://edamontology.org/format_3752 # CSV
          - edam: http://edamontology.org/format_3475 # TSV
          - edam: http://edamontology.org/format_3989 # GZIP format
output:
  matrices:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.matrices":
          type: directory
          description: A matrix for each sample that has cells, and for doublets and negatives. `--format h5ad` in `ext.args` gives AnnData files
          pattern: "*.matrices"
  summary:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.split.json":
          type: file
          description: Each matrix's name, file, cells and total count
          pattern: "*.split.json"
          ontologies:
            - edam: http://edamontology.org/format_3464 # JSON
  vdj:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.vdj":
          type: directory
          description: A folder for each sample, with its rows of each V(D)J table
          pattern: "*.vdj"
  versions_scdemultiplex:
    - - ${task.process}:
          type: string
          description: The process's name
      - scdemultiplex:
          type: string
          description: The tool's name
      - scdemultiplex --version | sed 's/.* //':
          type: eval
          description: The command that gives the version
topics:
  versions:
    - - ${task.process}:
          type: string
          description: The process's name
      - scdemultiplex:
          type: string
          description: The tool's name
      - scdemultiplex --version | sed 's/.* //':
          type: eval
          description: The command that gives the version
authors:
  - The scdemultiplex authors
maintainers:
  - The scdemultiplex authors
