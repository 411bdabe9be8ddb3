# Build from the project's root with `make image`. BASE_IMAGE must be Debian 12 or later.
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BASE_IMAGE} AS python
# Nextflow measures a task with ps.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends procps python3 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*

FROM python AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
RUN python3 -m venv /opt/installer && python3 -m venv --without-pip /opt/scdemultiplex
ARG INSTALL="/opt/installer/bin/pip --python /opt/scdemultiplex/bin/python install --no-cache-dir --no-deps"
WORKDIR /source
COPY requirements/runtime.txt ./
RUN ${INSTALL} --only-binary :all: --requirement runtime.txt \
    && find /opt/scdemultiplex -type d -name tests -prune -exec rm -r {} +
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN ${INSTALL} .

# No ENTRYPOINT and no USER: Nextflow starts a shell here, as whoever runs the pipeline.
FROM python
COPY --from=build /opt/scdemultiplex /opt/scdemultiplex
# Cloud executors put the pipeline's bin/scdemultiplex first on PATH, so python3 must be the one with the package.
ENV PATH=/opt/scdemultiplex/bin:$PATH
LABEL org.opencontainers.image.title="scdemultiplex" org.opencontainers.image.licenses="MIT"
CMD ["scdemultiplex", "--help"]
