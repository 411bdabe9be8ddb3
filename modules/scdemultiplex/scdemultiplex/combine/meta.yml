name: scdemultiplex_combine
description: Join the results of many pools into one report and tables, and look for swapped samples
keywords:
  - single-cell
  - cell hashing
  - demultiplexing
  - quality control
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
        description: The project, such as `[ id:'project' ]`
    - results:
        type: file
        description: Each pool's summary, and optionally its report and genotypes. `--h5ad` in `ext.args` also needs its calls and both outputs of scdemultiplex/split
        ontologies:
          - edam: http://edamontology.org/format_3464 # JSON
          - edam: http://edamontology.org/format_2331 # HTML
    - pools:
        type: file
        description: Optional table of `pool,result,published,stained_pool`, which also lists the pools that gave no result. A `result` is `results/NAME.summary.json`
        pattern: "*.csv"
        ontologies:
          - edam: http://edamontology.org/format_3752 # CSV
output:
  report:
    - - meta:
          type: map
          description: The project, such as `[ id:'project' ]`
      - "*.report.html":
          type: file
          description: The project's page
          pattern: "*.report.html"
          ontologies:
            - edam: http://edamontology.org/format_2331 # HTML
  samples:
    - - meta:
          type: map
          description: The project, such as `[ id:'project' ]`
      - "*.samples.csv":
          type: file
          description: A row for each sample of each pool
          pattern: "*.samples.csv"
          ontologies:
            - edam: http://edamontology.org/format_3752 # CSV
  pools:
    - - meta:
          type: map
          description: The project, such as `[ id:'project' ]`
      - "*.pools.csv":
          type: file
          description: A row for each pool
          pattern: "*.pools.csv"
          ontologies:
            - edam: http://edamontology.org/format_3752 # CSV
  tags:
    - - meta:
          type: map
          description: The project, such as `[ id:'project' ]`
      - "*.tags.csv":
          type: file
          description: Each tag's signal in each pool
          pattern: "*.tags.csv"
          ontologies:
            - edam: http://edamontology.org/format_3752 # CSV
  summary:
    - - meta:
          type: map
          description: The project, such as `[ id:'project' ]`
      - "*.summary.json":
          type: file
          description: The project's verdict, findings and tables
          pattern: "*.summary.json"
          ontologies:
            - edam: http://edamontology.org/format_3464 # JSON
  h5ad:
    - - meta:
          type: map
          description: The project, such as `[ id:'project' ]`
      - "*.{h5ad,samples}":
          type: file
          description: The project's singlets, or a folder with a file for each sample, as `--h5ad` in `ext.args` asks
          pattern: "*.{h5ad,samples}"
          ontologies:
            - edam: http://edamontology.org/format_3590 # HDF5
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
