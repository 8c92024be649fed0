# Three NATS nodes and two tasklog services. docs/guides/team-server.md shows how to make the .env file that
# holds the five secrets.
name: tasklog

x-nats: &nats
  image: nats:2.15.3-alpine
  restart: unless-stopped
  stop_grace_period: 1m
  environment:
    # The server parses these as configuration, so each needs quotes of its own.
    NATS_SERVICE_PASSWORD: '"${NATS_SERVICE_PASSWORD:?set it in .env}"'
    NATS_READER_PASSWORD: '"${NATS_READER_PASSWORD:?set it in .env}"'
    NATS_RECORDER_PASSWORD: '"${NATS_RECORDER_PASSWORD:?set it in .env}"'
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    timeout: 3s
    retries: 6
    start_period: 1m

x-routes: &routes "--routes=nats://route:${NATS_ROUTE_PASSWORD:?set it in .env}@nats-1:6222,nats://route:${NATS_ROUTE_PASSWORD:?}@nats-2:6222,nats://route:${NATS_ROUTE_PASSWORD:?}@nats-3:6222"
x-cluster: &cluster "--cluster=nats://route:${NATS_ROUTE_PASSWORD:?}@0.0.0.0:6222"

x-tasklog: &tasklog
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  command: [serve, --replicas=3, "--listen=0.0.0.0:8080"]
  environment:
    TASKLOG_URL: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
    TASKLOG_USER: service
    TASKLOG_PASSWORD: ${NATS_SERVICE_PASSWORD:?}
    TASKLOG_TOKEN: ${TASKLOG_TOKEN:?set it in .env}
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
    interval: 5s
    timeout: 3s
    retries: 6
    start_period: 1m
  depends_on:
    nats-1: {condition: service_healthy}
    nats-2: {condition: service_healthy}
    nats-3: {condition: service_healthy}

services:
  # --no_advertise, because the nodes' own addresses are of no use to a client on the host.
  nats-1:
    <<: *nats
    command: [--config=/etc/nats/nats.conf, --name=nats-1, --store_dir=/data, --http_port=8222,
              --cluster_name=tasklog, --no_advertise, *cluster, *routes]
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["./deploy:/etc/nats:ro", "nats-1:/data"]
  nats-2:
    <<: *nats
    command: [--config=/etc/nats/nats.conf, --name=nats-2, --store_dir=/data, --http_port=8222,
              --cluster_name=tasklog, --no_advertise, *cluster, *routes]
    ports: ["127.0.0.1:4223:4222"]
    volumes: ["./deploy:/etc/nats:ro", "nats-2:/data"]
  nats-3:
    <<: *nats
    command: [--config=/etc/nats/nats.conf, --name=nats-3, --store_dir=/data, --http_port=8222,
              --cluster_name=tasklog, --no_advertise, *cluster, *routes]
    ports: ["127.0.0.1:4224:4222"]
    volumes: ["./deploy:/etc/nats:ro", "nats-3:/data"]

  tasklog-1:
    <<: *tasklog
    ports: ["127.0.0.1:8080:8080"]
  tasklog-2:
    <<: *tasklog
    ports: ["127.0.0.1:8081:8080"]

volumes:
  nats-1:
  nats-2:
  nats-3:
