ARG RINGLEADER_BUILDER=rust:1.100-bookworm
ARG RINGLEADER_PYTHON=python:3.13-slim

FROM $RINGLEADER_BUILDER AS build
WORKDIR /source
COPY . .
RUN sh scripts/build-static.sh /out/bin launcher
RUN mkdir -p /out/owned/key /out/owned/state && echo nobody:x:65534:65534::/: >/out/passwd
# COPY keeps a file's mode, and a checkout may be readable by its owner alone.
RUN install -D -m 644 -t /out/lab examples/python/ring.py scripts/lab_entrypoint.py

# For labs: the launcher and Python, working in the directory that is mounted at /lab.
FROM $RINGLEADER_PYTHON AS lab
COPY --from=build /out/bin/launcher /usr/local/bin/
COPY --from=build /out/lab/ /opt/ringleader/
ENV PYTHONPATH=/opt/ringleader PYTHONDONTWRITEBYTECODE=1
WORKDIR /lab
USER 65534:65534
ENTRYPOINT ["python3", "/opt/ringleader/lab_entrypoint.py"]

# The lab image, with the tools for the starters in Java, C and JavaScript.
FROM lab AS lab-languages
USER 0
# A base image that has them already needs no network.
RUN (command -v javac && command -v gcc && command -v node) || (apt-get update && \
    apt-get install -y --no-install-recommends default-jdk-headless gcc libc6-dev make nodejs && \
    rm -rf /var/lib/apt/lists/*)
USER 65534:65534

# One static file. `launcher node` is the node.
FROM scratch AS ringleader
COPY --from=build /out/bin/launcher /
# A new volume takes its owner from the directory that it is mounted on.
COPY --from=build --chown=65534:65534 /out/owned/ /
# Docker cannot copy a Compose config to a user that it cannot look up.
COPY --from=build /out/passwd /etc/
USER 65534
ENTRYPOINT ["/launcher"]
