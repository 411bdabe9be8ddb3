name: Test, and release the image and the wheel

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # .ci/system installs Debian's packages, which Ubuntu names otherwise or lacks.
    container:
      image: python:3.11-bookworm
      options: --init
    strategy:
      matrix:
        nextflow: ["25.04.4", "26.04.6"]
    steps:
      - uses: actions/checkout@v7
      - name: Let root use the runner's checkout
        run: git config --system safe.directory '*'
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - uses: nf-core/setup-nextflow@v3
        with:
          version: ${{ matrix.nextflow }}
      - uses: nf-core/setup-nf-test@v1
        with:
          version: "0.9.5"
      - run: .ci/run
      - run: make test-conda

  wheel:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: pipx run build
      - name: Check that the tag is the package's version
        run: test -f "dist/scdemultiplex-${GITHUB_REF_NAME#v}-py3-none-any.whl"
      - uses: actions/upload-artifact@v7
        with:
          name: dist
          path: dist/

  image:
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v7
      - uses: nf-core/setup-nextflow@v3
        with:
          version: "26.04.6"
      - run: make image
      - run: nextflow run . -profile test,docker
      - name: Publish
        if: github.ref_type == 'tag'
        env:
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        # A tag that is not the package's version finds no image, and fails.
        run: |
          version="${GITHUB_REF_NAME#v}"
          published="ghcr.io/${GITHUB_REPOSITORY,,}:$version"
          docker tag "scdemultiplex.invalid/scdemultiplex:$version" "$published"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker push "$published"
