# What to sync, and where to. ${NAME} is read from the environment, or from .env, when it is first needed.

# The S3 bucket that rows pass through as parquet. It must be in Redshift's region.
landing:
  bucket: ${SYNC_BUCKET}
  prefix: pipeline

# To sign in with IAM, put `workgroup` (serverless) or `cluster_identifier` in place of `user` and `password`.
warehouse:
  host: ${REDSHIFT_HOST}
  port: ${REDSHIFT_PORT}
  database: ${REDSHIFT_DATABASE}
  user: ${REDSHIFT_USER}
  password: ${REDSHIFT_PASSWORD}
  sslmode: ${REDSHIFT_SSLMODE}
  iam_role: ${REDSHIFT_IAM_ROLE}

# All steps of a run share one process, which starts soonest. `multiprocess` reads several tables at once.
executor: in_process

sources:
  # The source's name is also the Redshift schema of its tables. If you want another, rename it before the first run.
  app:
    type: sql
    url: ${SOURCE_URL}
    # The time zone of the database server, such as America/Chicago. If the server's clock disagrees with it,
    # a run that depends on it reads nothing and says so.
    timezone: UTC
    # A run reads the changes up to the last multiple of this: at 09:17, those until 09:10.
    # While Dagster is running, its schedule starts a run as often.
    every: 10m
    # The day, in UTC, on which Dagster's partitions begin. A first run loads older rows too.
    start: 2026-09-01
    # `sync-assets discover app 'schema.*' --write` adds tables here.
    tables:
