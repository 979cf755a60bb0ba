# Stateless replicas behind a proxy, on PostgreSQL. Set ANYPOSE_API_KEY and POSTGRES_PASSWORD, then:
# docker compose -f docker-compose.yml -f docker-compose.replicas.yml up
services:
  anypose:
    ports: !reset []
    volumes: !reset []
    environment:
      - ANYPOSE_API_KEY=${ANYPOSE_API_KEY:?Replicas must share their key}
      - ANYPOSE_DATABASE_URL=postgresql://anypose@database/anypose
      - PGPASSWORD=${POSTGRES_PASSWORD:?Choose a password for the database}
    deploy:
      replicas: ${REPLICAS:-2}
    depends_on:
      database:
        condition: service_healthy

  database:
    image: pgvector/pgvector:0.8.6-pg18
    # A replica holds up to 16 connections for its requests, and a few for jobs and exports.
    command: [postgres, -c, max_connections=200]
    environment:
      - POSTGRES_USER=anypose
      - POSTGRES_PASSWORD=${POSTGRES_PASSWORD:?Choose a password for the database}
    volumes:
      - database:/var/lib/postgresql
    shm_size: 1gb
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=anypose]
      interval: 3s
      start_period: 60s
    restart: unless-stopped

  proxy:
    image: caddy:2
    ports:
      - "127.0.0.1:8000:8000"
    configs:
      - source: proxy
        target: /etc/caddy/Caddyfile
    depends_on: [anypose]
    restart: unless-stopped

configs:
  proxy:
    content: |
      {
        admin off
      }
      :8000 {
        reverse_proxy {
          dynamic a anypose 8000 {
            refresh 2s
          }
          # A request that cannot reach one replica goes to another.
          lb_try_duration 10s
        }
      }

volumes:
  database:
