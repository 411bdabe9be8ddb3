# In Bioconda's style. Until a release is published, the source is this clone.
{% set version = "0.4.0" %}

package:
  name: scdemultiplex
  version: {{ version }}

source:
  git_url: ../..

build:
  number: 0
  noarch: python
  script: {{ PYTHON }} -m pip install . --no-deps --no-build-isolation --no-cache-dir -vvv
  entry_points:
    - scdemultiplex = scdemultiplex.cli:main
  run_exports:
    - {{ pin_subpackage("scdemultiplex", max_pin="x.x") }}

requirements:
  host:
    - python >=3.11
    - pip
    - hatchling >=1.27
  run:
    - python >=3.11
    - anndata >=0.11
    - anyascii >=0.3
    - filelock >=4.2
    - h5py >=3.11
    - jinja2 >=3.1
    - msgspec >=0.19
    - numpy >=2.0
    - openpyxl >=3.1
    - pandas >=2.2
    - plotly >=6.0
    - pysam >=0.22
    - python-isal >=1.7
    - python-zlib-ng >=0.5
    - rich >=13.8
    - scikit-learn >=1.5
    - scipy >=1.15
    - threadpoolctl >=3.1
    - typer >=0.19

test:
  imports:
    - scdemultiplex
  commands:
    - scdemultiplex --version
    - scdemultiplex simulate --outdir pool --cells 500 --sites 100 --bam
    - scdemultiplex run pool/outs --variants pool/sites.vcf --outdir results
    - test -s results/pool.barcodes/HTO_1.txt

about:
  license: MIT
  license_family: MIT
  license_file: LICENSE
  summary: Say which sample each cell of a hashtag-pooled single-cell run came from.

extra:
  identifiers:
    - doi:10.1016/j.csbj.2023.08.013
