# A cluster to try shardwatch on, with everything around it. See docs/deployment.md.
name: shardwatch

x-picodata: &picodata
  image: ${PICODATA_IMAGE:?set it to the 26.1 image that Picodata's installation guide names}
  command: [run]

x-picodata-environment: &cluster
  PICODATA_CLUSTER_NAME: trial
  PICODATA_INIT_REPLICATION_FACTOR: "2"
  PICODATA_PEER: picodata-1:3301
  PICODATA_ADMIN_PASSWORD: ${ADMIN_PASSWORD:?set it to 8 or more characters, with upper case, lower case and a digit}

# These instances have no HTTPS. --allow-plain-http lets the password cross the stack's private network in clear.
x-shardwatch: &shardwatch
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["state:/var/lib/shardwatch"]

x-shardwatch-environment: &monitor
  SHARDWATCH_PASSWORD: ${SHARDWATCH_PASSWORD:?set it to 8 or more characters, with upper case, lower case and a digit}

x-prepare: &prepare
  <<: *shardwatch
  entrypoint: [python, /prepare.py]
  volumes: ["./prepare.py:/prepare.py:ro"]
  environment:
    <<: *monitor
    PGPASSWORD: ${ADMIN_PASSWORD}

services:
  picodata-1:
    <<: *picodata
    environment:
      <<: *cluster
      PICODATA_REPLICASET_NAME: default_1
      PICODATA_INSTANCE_NAME: picodata-1
      PICODATA_IPROTO_LISTEN: picodata-1:3301
      PICODATA_PG_LISTEN: picodata-1:4327
      PICODATA_HTTP_LISTEN: picodata-1:8081
    ports: ["127.0.0.1:4327:4327"]

  picodata-2:
    <<: *picodata
    environment:
      <<: *cluster
      PICODATA_REPLICASET_NAME: default_1
      PICODATA_INSTANCE_NAME: picodata-2
      PICODATA_IPROTO_LISTEN: picodata-2:3301
      PICODATA_PG_LISTEN: picodata-2:4327
      PICODATA_HTTP_LISTEN: picodata-2:8081
    depends_on: [picodata-1]

  picodata-3:
    <<: *picodata
    environment:
      <<: *cluster
      PICODATA_REPLICASET_NAME: default_2
      PICODATA_INSTANCE_NAME: picodata-3
      PICODATA_IPROTO_LISTEN: picodata-3:3301
      PICODATA_PG_LISTEN: picodata-3:4327
      PICODATA_HTTP_LISTEN: picodata-3:8081
    depends_on: [picodata-1]

  picodata-4:
    <<: *picodata
    environment:
      <<: *cluster
      PICODATA_REPLICASET_NAME: default_2
      PICODATA_INSTANCE_NAME: picodata-4
      PICODATA_IPROTO_LISTEN: picodata-4:3301
      PICODATA_PG_LISTEN: picodata-4:4327
      PICODATA_HTTP_LISTEN: picodata-4:8081
    depends_on: [picodata-1]

  # Three steps in a row: the monitoring user, the wait until it is safe to load data, and the data.
  create-user:
    <<: *prepare
    command: [user, "postgres://admin@picodata-1:4327"]
    depends_on: [picodata-1, picodata-2, picodata-3, picodata-4]

  wait:
    <<: *shardwatch
    command: [wait, "postgres://monitor@picodata-1:4327", --allow-plain-http, --instances=4, --timeout=5m]
    environment: *monitor
    depends_on:
      create-user: {condition: service_completed_successfully}

  load-data:
    <<: *prepare
    command: [data, "postgres://admin@picodata-1:4327"]
    depends_on:
      wait: {condition: service_completed_successfully}

  # The next three share one network stack, so that the configs in rules/, which say 127.0.0.1, work unedited.
  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/rules/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    volumes: ["../../rules:/rules:ro"]
    ports: ["127.0.0.1:9090:9090", "127.0.0.1:9093:9093", "127.0.0.1:10301:10301"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/rules/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.listen-address=0.0.0.0:9093
      - --cluster.listen-address=
    volumes: ["../../rules:/rules:ro"]
    network_mode: service:prometheus

  shardwatch:
    <<: *shardwatch
    command:
      - serve
      - postgres://monitor@picodata-1:4327,picodata-2:4327,picodata-3:4327
      - --cluster.name=trial
      - --allow-plain-http
      - --web.listen-address=0.0.0.0:10301
      - --web.external-url=http://127.0.0.1:10301
    environment: *monitor
    network_mode: service:prometheus
    depends_on:
      create-user: {condition: service_completed_successfully}

  grafana:
    image: grafana/grafana:12.2.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${ADMIN_PASSWORD}
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/shardwatch-cluster.json
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/shardwatch.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/shardwatch.yml:ro
      - ../../dashboards:/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  state:
