# The pipeline's and the container's targets. The Makefile sets VENV and BIN.

VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' src/scdemultiplex/__init__.py)
# A reserved domain: Nextflow puts no default registry before it, and nothing can be pulled from it.
IMAGE := scdemultiplex.invalid/scdemultiplex:$(VERSION)
# Nextflow looks for the default image's SIF under this name.
SIF := containers/scdemultiplex.invalid-scdemultiplex-$(VERSION).img

CONTAINER_TOOL ?= $(shell docker info >/dev/null 2>&1 && echo docker || echo podman)
SIF_TOOL ?= $(shell command -v apptainer || echo singularity)

# A Nextflow on PATH comes first. Without one, the jars from Maven Central serve.
ENGINE := $(if $(shell command -v nextflow),,.tools/nextflow/bin/nextflow)
WITH_ENGINE = PATH="$(abspath $(BIN)):$$PATH:$(CURDIR)/.tools/nextflow/bin"
PIPELINE_PYTEST = $(WITH_ENGINE) $(BIN)/pytest -o addopts="-ra --import-mode=importlib"

.PHONY: demo-pipeline image sif test-pipeline test-containers test-conda lint-pipeline snapshots

.tools/nextflow/bin/nextflow: tests/pipeline/engine/pom.xml tests/pipeline/engine/nextflow
	@command -v mvn >/dev/null || { echo "Install Nextflow, or Java 17 and Maven so that it can be fetched." >&2; exit 1; }
	rm -rf .tools/nextflow
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory="$(CURDIR)/.tools/nextflow/lib"
	mkdir -p $(@D) && cp tests/pipeline/engine/nextflow $@
	cd .tools/nextflow && bin/nextflow -quiet run "$(CURDIR)" --help >/dev/null

demo-pipeline: install $(ENGINE) ## Run the pipeline on a simulated project, and end with its page in results/
	$(WITH_ENGINE) nextflow run . -profile test

image: ## Build the container image with Docker or Podman
	$(CONTAINER_TOOL) build $(BUILD_FLAGS) $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE)) \
		--file containers/Dockerfile --tag $(IMAGE) .

sif: image ## Turn the image into a SIF for Apptainer or Singularity
	mkdir -p .tools && rm -f .tools/image.tar
	$(CONTAINER_TOOL) save --output .tools/image.tar $(IMAGE)
	$(SIF_TOOL) build --force $(SIF) docker-archive:.tools/image.tar
	rm .tools/image.tar

test-pipeline: install-dev $(ENGINE) ## Test the pipeline on a real Nextflow, and with nf-test where installed
	$(PIPELINE_PYTEST) --numprocesses 2 --dist loadscope tests/pipeline --ignore tests/pipeline/containers
	@if command -v nf-test >/dev/null; then $(WITH_ENGINE) nf-test test --ci; \
	else echo "nf-test is not installed, so its tests did not run."; fi

snapshots: install $(ENGINE) ## Record nf-test's snapshots anew
	$(WITH_ENGINE) nf-test test --update-snapshot --clean-snapshot

test-containers: install-dev sif $(ENGINE) ## Run the pipeline in the image and the SIF, and through a local Slurm
	CONTAINER_TOOL=$(CONTAINER_TOOL) $(PIPELINE_PYTEST) tests/pipeline/containers/test_containers.py

test-conda: install-dev $(ENGINE) ## Run the last commit's conda profile from a bare clone
	$(PIPELINE_PYTEST) tests/pipeline/containers/test_conda.py

lint-pipeline: ## Lint the scripts, modules and GitHub workflow. Needs Nextflow 26.04, nf-core and actionlint
	nextflow lint main.nf nextflow.config conf modules subworkflows tests/config tests/pipeline
	tests/pipeline/lint-modules
	actionlint
