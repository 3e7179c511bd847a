ARG PYTHON_IMAGE=python:3.13-slim

FROM ${PYTHON_IMAGE} AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY exporter exporter
RUN python -m venv --without-pip /opt/schedrift \
 && python -m pip --python /opt/schedrift/bin/python install --no-cache-dir --no-compile --constraint constraints.txt .
# Nothing can be cached on a read-only root. Bytecode that is not checked against file times
# stays valid under builders that reset them.
RUN python -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/schedrift/lib

FROM ${PYTHON_IMAGE}
# The base image ships its standard library without bytecode.
RUN python -m compileall -q -j 0 --invalidation-mode unchecked-hash -x '/(site-packages|tests?|idlelib)/' \
    "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/schedrift /opt/schedrift
ENV PATH=/opt/schedrift/bin:$PATH PYTHONUNBUFFERED=1
# A container is reached from outside, so it listens on every address, at the command's own port.
ENV SCHEDRIFT_WEB_LISTEN_ADDRESS=:
USER 65534:65534
EXPOSE 19684
ENTRYPOINT ["schedrift"]
CMD ["serve"]
