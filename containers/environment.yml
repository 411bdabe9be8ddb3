---
# yaml-language-server: $schema=https://raw.githubusercontent.com/nf-core/modules/master/modules/environment-schema.json
channels:
  - conda-forge
dependencies:
  - conda-forge::anndata=0.13.4
  - conda-forge::anyascii=0.3.3
  - conda-forge::filelock=4.2.0
  - conda-forge::h5py=3.16.0
  - conda-forge::jinja2=3.1.6
  - conda-forge::msgspec=0.21.1
  - conda-forge::numpy=2.5.4
  - conda-forge::openpyxl=3.1.5
  - conda-forge::pandas=3.0.6
  - conda-forge::pip=26.2.1
  - conda-forge::plotly=7.1.0
  - conda-forge::python-isal=1.8.0
  - conda-forge::python-zlib-ng=1.0.0
  - conda-forge::python=3.12.15
  - conda-forge::rich=15.0.0
  - conda-forge::scikit-learn=1.9.1
  - conda-forge::scipy=1.18.1
  - conda-forge::threadpoolctl=3.7.0
  - conda-forge::typer=0.27.3
  - pip:
      # scdemultiplex itself is not published, so the pipeline's conda profile takes it from the clone.
      - pysam==0.24.1
