# docs/deployment.md says what to put in .env and in ./project.
services:
  app:
    build: .
    command: evalcore app --address 0.0.0.0 --port 8501 --no-browser --host ${EVALCORE_HOST:?}
    environment:
      EVALCORE_DATABASE_URL: postgresql://evalcore@database/evalcore
      PGPASSWORD: ${POSTGRES_PASSWORD:?}
      # With no value here, each is passed on only if it is set.
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      LANGFUSE_PUBLIC_KEY:
      LANGFUSE_SECRET_KEY:
      LANGSMITH_API_KEY:
      LANGSMITH_WORKSPACE_ID:
      PHOENIX_API_KEY:
    ports: ["127.0.0.1:8501:8501"]
    volumes: ["data:/data", "./project:/project"]
    depends_on:
      database: { condition: service_healthy }
    init: true
    restart: unless-stopped

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: evalcore
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username evalcore
      interval: 5s
    restart: unless-stopped

volumes:
  data:
  database:
