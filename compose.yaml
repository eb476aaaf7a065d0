# The reference shop on http://127.0.0.1:8000, with the stand-in for Stripe.
# Put the four secrets in the environment or in .env; `openssl rand -hex 32` makes one.

x-shop: &shop
  build: .
  init: true
  restart: unless-stopped
  environment:
    SECRET_KEY: ${SECRET_KEY:?}
    DATABASE_URL: postgresql://shop:${POSTGRES_PASSWORD:?}@postgres/shop
    REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis/0
    STRIPE_WEBHOOK_SECRET: ${STRIPE_WEBHOOK_SECRET:?}
    GATEWAY_URL: http://127.0.0.1:8100
    SHOP_API_TOKEN: ${SHOP_API_TOKEN:-}
    METRICS_TOKEN: ${METRICS_TOKEN:-}
    PLAIN_HTTP: "1" # the only published port is on loopback
  depends_on:
    release: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-worker: &worker
  <<: *shop
  stop_grace_period: 40s # longer than a step's timeout

services:
  # The stand-in listens and calls on loopback only, so the web app and the payment worker share
  # its network. It keeps its ledger in memory.
  gateway:
    <<: *shop
    command: python -m payment.gateway --port 8100 --webhook-url http://127.0.0.1:8000/webhooks/stripe/
    ports: ["127.0.0.1:8000:8000"]

  web:
    <<: *shop
    network_mode: service:gateway

  orders:
    <<: *worker
    command: celery -A sagas_project worker -Q orders,celery -n orders@%h --concurrency 2

  inventory:
    <<: *worker
    command: celery -A sagas_project worker -Q inventory -n inventory@%h --concurrency 2

  payment:
    <<: *worker
    command: celery -A sagas_project worker -Q payment -n payment@%h --concurrency 2
    network_mode: service:gateway

  shipping:
    <<: *worker
    command: celery -A sagas_project worker -Q shipping -n shipping@%h --concurrency 2

  beat:
    <<: *shop
    command: celery -A sagas_project beat

  release:
    <<: *shop
    command:
      - sh
      - -c
      - for alias in default inventory payment shipping; do python manage.py migrate --noinput --database $$alias || exit; done
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:17
    command: postgres --max_connections=200
    restart: unless-stopped
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - ./sagas_project/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that creates the databases listens only on its socket.
      test: pg_isready --host 127.0.0.1 --username shop
      interval: 2s
      retries: 30

  # It keeps nothing on disk: the sweeps send again whatever it loses.
  redis:
    image: redis:7
    command: ["redis-server", "--save", "", "--requirepass", "${REDIS_PASSWORD:?}"]
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      retries: 30

volumes:
  postgres:
