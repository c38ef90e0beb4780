landing: {bucket: example}
warehouse: {via: data_api, workgroup: example, database: dev, iam_role: default}
alerts: {webhook: "${WEBHOOK}"}
sources:
  shop:
    type: sql
    url: ${SOURCE_URL}
    timezone: UTC
    every: 10m
    start: 2026-09-01
    verify: {every: 1d}
    tables:
      Sales.Order: {cursor: ModifiedDate, deletes: remove}
