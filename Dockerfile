# Any Debian 12 or newer, or Ubuntu 24.04 or newer. torch's wheel brings its own CUDA libraries,
# and the container runtime adds the driver, so no CUDA image is needed.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home swarmseg \
    && install --directory --owner swarmseg /data \
    && python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH

# The dependencies come first, so that a change to the code does not install them again.
ARG PIP_OPTIONS=
WORKDIR /opt/src
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb')); \
print(*p['build-system']['requires'], *p['project']['dependencies'], sep='\n')" > requirements.txt \
    && pip install --no-cache-dir $PIP_OPTIONS --constraint constraints.txt --requirement requirements.txt

COPY . .
RUN pip install --no-cache-dir --no-index --no-deps --no-build-isolation .

ENV SWARMSEG_HOST=0.0.0.0 \
    SWARMSEG_DATA=/data \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
WORKDIR /data
# The demo proves the installation, and leaves the compiled loops and network in the user's cache.
RUN swarmseg demo -o /tmp/demo && rm -r /tmp/demo
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.getenv('SWARMSEG_PORT', 8000))); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["swarmseg"]
CMD ["serve"]
