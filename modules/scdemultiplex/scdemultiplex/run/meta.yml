name: scdemultiplex_run
description: Call each cell's sample from its hashtag counts, and list each sample's barcodes
keywords:
  - single-cell
  - cell hashing
  - hashtag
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
    - counts:
        type: file
        description: Tag counts, as a Cell Ranger outs folder, matrix folder, .h5, .h5ad, .h5mu, .tar.gz or table. Several files are read as one folder
        ontologies:
          - edam: http://edamontology.org/format_3590 # HDF5
          - edam: http://edamontology.org/format_3916 # MTX
          - edam: http://edamontology.org/format_3752 # CSV
          - edam: http://edamontology.org/format_3475 # TSV
    - samples:
        type: file
        description: Optional table of `sample,tags` with any metadata, a project's sheet, or a `cellranger multi` config
        pattern: "*.{csv,tsv,txt,xlsx}"
        ontologies:
          - edam: http://edamontology.org/format_3752 # CSV
          - edam: http://edamontology.org/format_3475 # TSV
          - edam: http://edamontology.org/format_2330 # Textual format
    - cells:
        type: file
        description: Optional barcodes to call, as a list, a filtered matrix or `assignment_confidence_table.csv`
        ontologies:
          - edam: http://edamontology.org/format_2330 # Textual format
          - edam: http://edamontology.org/format_3590 # HDF5
          - edam: http://edamontology.org/format_3916 # MTX
    - cutoffs:
        type: file
        description: Optional table of `tag,cutoff` on the CLR scale
        pattern: "*.{csv,tsv,txt,xlsx}"
        ontologies:
          - edam: http://edamontology.org/format_3752 # CSV
          - edam: http://edamontology.org/format_3475 # TSV
          - edam: http://edamontology.org/format_2330 # Textual format
    - initial_calls:
        type: file
        description: Optional calls of another tool to start from. Further files, such as GMM-Demux's .config, are staged beside the first
        ontologies:
          - edam: http://edamontology.org/format_3752 # CSV
          - edam: http://edamontology.org/format_3475 # TSV
          - edam: http://edamontology.org/format_3590 # HDF5
    - genetics:
        type: file
        description: Optional allele counts or a genetic tool's result, as a file, a folder or a list of that folder's files
        ontologies:
          - edam: http://edamontology.org/format_3916 # MTX
          - edam: http://edamontology.org/format_3475 # TSV
    - known_donors:
        type: file
        description: Optional VCF of the donors' genotypes, under the names of the samples table's `donor` column. It needs allele counts
        pattern: "*.{vcf,vcf.gz}"
        ontologies:
          - edam: http://edamontology.org/format_3016 # VCF
          - edam: http://edamontology.org/format_3989 # GZIP format
    - rna:
        type: file
        description: Optional matrix of the genes, if they are not in `counts`. `--no-rna` in `ext.args` leaves the RNA unread
        ontologies:
          - edam: http://edamontology.org/format_3590 # HDF5
          - edam: http://edamontology.org/format_3916 # MTX
    - compare:
        type: file
        description: Optional calls of another tool, to show beside these. Further files are staged beside the first
        ontologies:
          - edam: http://edamontology.org/format_3752 # CSV
          - edam: http://edamontology.org/format_3475 # TSV
          - edam: http://edamontology.org/format_3590 # HDF5
output:
  barcodes:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.barcodes":
          type: directory
          description: A list of singlets for each sample, one barcode a line
          pattern: "*.barcodes"
  doublets:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.doublets.txt":
          type: file
          description: The barcodes of doublets
          pattern: "*.doublets.txt"
          ontologies:
            - edam: http://edamontology.org/format_2330 # Textual format
  negatives:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.negatives.txt":
          type: file
          description: The barcodes of negatives
          pattern: "*.negatives.txt"
          ontologies:
            - edam: http://edamontology.org/format_2330 # Textual format
  calls:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.calls.csv":
          type: file
          description: Each cell's call and its evidence
          pattern: "*.calls.csv"
          ontologies:
            - edam: http://edamontology.org/format_3752 # CSV
  summary:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.summary.json":
          type: file
          description: The verdict, findings and counts, and each sample's name and list
          pattern: "*.summary.json"
          ontologies:
            - edam: http://edamontology.org/format_3464 # JSON
  multiqc:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*_mqc.json":
          type: file
          description: The pool's row for MultiQC
          pattern: "*_mqc.json"
          ontologies:
            - edam: http://edamontology.org/format_3464 # JSON
  report:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.report.html":
          type: file
          description: The report, unless `ext.args` has `--no-report`
          pattern: "*.report.html"
          ontologies:
            - edam: http://edamontology.org/format_2331 # HTML
  exports:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.{cellranger.csv,loupe.csv,sinto.tsv}":
          type: file
          description: The calls for each tool that `--export` names in `ext.args`
          pattern: "*.{cellranger.csv,loupe.csv,sinto.tsv}"
          ontologies:
            - edam: http://edamontology.org/format_3752 # CSV
            - edam: http://edamontology.org/format_3475 # TSV
  donors:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.donors":
          type: directory
          description: A list for each sample and donor, where genetics finds several donors in a sample
          pattern: "*.donors"
  genotypes:
    - - meta:
          type: map
          description: The pool, such as `[ id:'pool1' ]`
      - "*.genotypes.tsv.gz":
          type: file
          description: Each sample's allele counts, for scdemultiplex/combine. They identify people
          pattern: "*.genotypes.tsv.gz"
          ontologies:
            - edam: http://edamontology.org/format_3475 # TSV
            - edam: http://edamontology.org/format_3989 # GZIP format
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
