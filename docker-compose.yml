# MongoDB with the fixtures loaded, and mrjs beside it:
#
#   docker compose run --rm mrjs run jobs/geo_sentiment.js --input news.docs
#   docker compose down --volumes

name: mrjs

services:
  mongo:
    image: mongo:8.0
    ports:
      - "127.0.0.1:${MRJS_PORT:-27017}:27017"
    volumes:
      - data:/data/db
      - ./fixtures:/fixtures:ro
      - ./scripts/import_fixtures.sh:/docker-entrypoint-initdb.d/import_fixtures.sh:ro
    healthcheck:
      # By service name, because the server that loads the fixtures answers on localhost only.
      test: ["CMD", "mongosh", "--quiet", "--host", "mongo", "--eval", "db.runCommand({ping: 1})"]
      interval: 2s
      timeout: 10s
      retries: 60

  mrjs:
    build:
      context: .
      dockerfile_inline: |
        FROM python:3.13-slim
        COPY setup.cfg pyproject.toml README.md /src/
        COPY mrjs /src/mrjs
        RUN pip install --no-cache-dir /src
        ENTRYPOINT ["mrjs"]
    command: ["run", "jobs/geo_sentiment.js", "--input", "news.docs"]
    # Passes signals on and reaps the workers.
    init: true
    environment:
      MONGODB_URI: mongodb://mongo:27017
    working_dir: /project
    volumes:
      - .:/project
    depends_on:
      mongo:
        condition: service_healthy

volumes:
  data:
