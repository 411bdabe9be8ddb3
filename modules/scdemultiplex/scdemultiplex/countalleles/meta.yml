name: scdemultiplex_countalleles
description: Count each cell's molecules of both alleles at a VCF's sites, in cellsnp-lite's layout
keywords:
  - single-cell
  - genotype
  - allele counts
  - demultiplexing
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
    - bam:
        type: file
        description: The pool's sorted BAM file, or all those of a multiplexed `cellranger multi` run
        pattern: "*.bam"
        ontologies:
          - edam: http://edamontology.org/format_2572 # BAM
    - index:
        type: file
        description: Each BAM file's index, in the same order
        pattern: "*.{bai,csi}"
        ontologies:
          - edam: http://edamontology.org/format_3327 # BAI
    - cells:
        type: file
        description: The cells, as a list, a table of counts, a filtered matrix or a Cell Ranger outs folder. Several files are read as one folder
        ontologies:
          - edam: http://edamontology.org/format_2330 # Textual format
          - edam: http://edamontology.org/format_3590 # HDF5
          - edam: http://edamontology.org/format_3916 # MTX
    - variants:
        type: file
        description: The sites to count at
        pattern: "*.{vcf,vcf.gz}"
        ontologies:
          - edam: http://edamontology.org/format_3016 # VCF
          - edam: http://edamontology.org/format_3989 # GZIP format
output:
  alleles:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.alleles":
          type: directory
          description: The allele counts, for the `genetics` of scdemultiplex/run or for vireo. They identify people
          pattern: "*.alleles"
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
