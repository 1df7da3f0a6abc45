# From the top of the checkout: docker build -f deploy/Dockerfile -t shardwatch .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY exporter exporter
COPY rules rules
COPY dashboards dashboards
COPY docs/runbooks docs/runbooks
COPY deploy/shardwatch.yml deploy/
RUN python -m venv --without-pip /opt/shardwatch \
    && pip --python /opt/shardwatch/bin/python install --no-cache-dir .

FROM python:3.11-slim
COPY --from=build /opt/shardwatch /opt/shardwatch
RUN install -d -m 0700 -o 65532 -g 65532 /var/lib/shardwatch
ENV PATH=/opt/shardwatch/bin:$PATH SHARDWATCH_STATE_DIR=/var/lib/shardwatch
VOLUME /var/lib/shardwatch
USER 65532:65532
EXPOSE 10301
ENTRYPOINT ["shardwatch"]
CMD ["serve", "--config.file=/etc/shardwatch/shardwatch.yml", "--web.listen-address=:10301"]
