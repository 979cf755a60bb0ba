FROM python:3.14-slim AS build
# For an NVIDIA GPU: step,e57,cuda
ARG EXTRAS=step,e57
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY model model
COPY service service
COPY training training
RUN python -m venv /opt/anypose \
    && /opt/anypose/bin/pip install --no-cache-dir --constraint constraints.txt ".[$EXTRAS]"
# Numba's cache is keyed on each source file's time, of which image layers keep whole seconds only.
RUN find /opt/anypose/lib/*/site-packages/anypose -name '*.py' -exec touch -d @1000000000 {} +

FROM python:3.14-slim
COPY --from=build /opt/anypose /opt/anypose
COPY docker/with-kernels /opt/anypose/bin/with-kernels
ENV PATH=/opt/anypose/bin:$PATH
ENV NUMBA_CACHE_DIR=/var/cache/anypose
ENV ANYPOSE_HOST=0.0.0.0
ENV ANYPOSE_DATA_DIR=/data
RUN useradd --uid 10001 anypose && install -d -o anypose /data /var/cache/anypose
USER 10001
# Compile the kernels now, not at each start.
RUN with-kernels python -c "import anypose.service.engine.preload"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --start-period=60s CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.getenv('ANYPOSE_PORT', 8000))); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["with-kernels", "anypose"]
CMD ["serve"]
