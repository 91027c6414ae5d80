# A server, its workers, and their monitoring. See docs/deployment.md.
name: agentsandbox

x-agentsandbox: &agentsandbox
  build: ..
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings:
  - &store postgresql://agentsandbox:${POSTGRES_PASSWORD:?see docs/deployment.md}@postgres:5432/agentsandbox
  - &broker redis://:${REDIS_PASSWORD:?see docs/deployment.md}@redis:6379/0
  - &key ${AGENTSANDBOX_KEY:?see docs/deployment.md}
  - &flows ${FLOWS:-./flows}:/flows:ro
  - &secrets [{path: secrets.env, required: false}]

x-checks: &checks
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 30s

services:
  server:
    <<: *agentsandbox
    command: [serve, /flows, --host, 0.0.0.0, --port, "8000", --grace, "30", --log-format, json]
    env_file: *secrets
    environment:
      AGENTSANDBOX_STORE: *store
      AGENTSANDBOX_BROKER: *broker
      AGENTSANDBOX_KEY: *key
      AGENTSANDBOX_TOKEN: ${AGENTSANDBOX_TOKEN:?see docs/deployment.md}
    volumes: [*flows, "data:/data"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/healthz')"]
    # Longer than --grace, to leave time for handing its runs over.
    stop_grace_period: 60s
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  worker:
    <<: *agentsandbox
    command:
      [worker, --import, /flows/steps.py, --grace, "300", --metrics-port, "0.0.0.0:9464", --log-format, json]
    env_file: *secrets
    environment:
      AGENTSANDBOX_BROKER: *broker
      AGENTSANDBOX_KEY: *key
    volumes: [*flows, "data:/data"]
    deploy:
      replicas: ${WORKERS:-2}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:9464/metrics')"]
    # Longer than --grace, so that a worker is never killed while it drains.
    stop_grace_period: 330s
    depends_on:
      redis: {condition: service_healthy}

  # Gives Prometheus a token that can only read, and a new one at each start.
  scrape-token:
    <<: *agentsandbox
    restart: "no"
    entrypoint: [sh, -c]
    command:
      - >-
        agentsandbox token revoke prometheus 2> /dev/null;
        agentsandbox token create prometheus --role view > /tokens/prometheus
    environment:
      AGENTSANDBOX_STORE: *store
    volumes: ["tokens:/tokens"]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: agentsandbox
      POSTGRES_DB: agentsandbox
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deployment.md}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checks
      # By TCP, since the server that sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, agentsandbox]
    stop_grace_period: 60s

  redis:
    image: redis:7.4
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?see docs/deployment.md}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --no-appendfsync-on-rewrite
      - "no"
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/deployment.md}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, -e, -p, "6379", dbsize]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - tokens:/tokens:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]
    depends_on:
      scrape-token: {condition: service_completed_successfully}

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?see docs/deployment.md}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/agentsandbox.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/agentsandbox.yml:ro
      - ./dashboard.json:/etc/grafana/dashboards/agentsandbox.json:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    depends_on:
      prometheus: {condition: service_healthy}

volumes: {data: {}, tokens: {}, postgres: {}, redis: {}, prometheus: {}, grafana: {}}
