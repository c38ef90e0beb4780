# One image for the webserver, the daemon, the steps and the Celery workers. See docs/scaling.md.
FROM python:3.11-slim-bookworm AS build

# Any of: mssql postgres-storage celery k8s
ARG EXTRAS="postgres-storage"
# Microsoft's ODBC Driver 18 has a licence of its own, https://aka.ms/odbc18eula. Y accepts it.
ARG ACCEPT_EULA=N

RUN pip install --no-cache-dir uv==0.13.15
WORKDIR /app
# The package links to these two YAML files, for the local stack.
COPY pyproject.toml uv.lock README.md dagster.yaml sync.yaml ./
COPY sync_assets sync_assets
# The mssql extra holds Driver 18, and pyodbc is pointed at that same file.
RUN set -eu; \
    case "$ACCEPT_EULA $EXTRAS" in \
        Y\ *) EXTRAS="$EXTRAS mssql";; \
        *mssql*) echo "The mssql extra holds Driver 18. Accept its licence: --build-arg ACCEPT_EULA=Y" >&2; exit 1;; \
    esac; \
    uv sync --locked --no-dev --no-editable --no-cache $(for extra in $EXTRAS; do echo --extra "$extra"; done); \
    find "$PWD/.venv" -path "*/debian_ubuntu/$(uname -m | sed s/aarch64/arm64/)/*" -name 'libmsodbcsql-*' \
        -printf '[ODBC Driver 18 for SQL Server]\nDriver=%p\n' > odbcinst.ini


FROM python:3.11-slim-bookworm

RUN set -eu; \
    apt-get update; \
    apt-get install -y --no-install-recommends unixodbc libltdl7 libgssapi-krb5-2; \
    rm -rf /var/lib/apt/lists/*; \
    useradd --uid 10001 --create-home sync-assets; \
    install -d -o sync-assets /app/dagster_home

WORKDIR /app
COPY --from=build /app/.venv .venv
COPY --from=build /app/odbcinst.ini /etc/
COPY workspace.yaml sync.yaml ./
COPY dagster.yaml dagster_home/
ENV PATH=/app/.venv/bin:$PATH DAGSTER_HOME=/app/dagster_home SYNC_CONFIG=/app/sync.yaml
# Arrow's own allocator keeps tens of megabytes for each thread.
ENV ARROW_DEFAULT_MEMORY_POOL=system
# A number, since Kubernetes cannot tell from a name that the user is not root.
USER 10001

# No ENTRYPOINT: the Kubernetes and ECS executors give whole commands.
CMD ["sync-assets", "--help"]
