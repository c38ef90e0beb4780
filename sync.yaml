# yaml-language-server: $schema=sync_assets/config/sync.schema.json
# Every key is described in docs/configuration.md. ${NAME} is read from the environment when first needed.
landing:
  bucket: ${SYNC_BUCKET}
  prefix: pipeline

warehouse:
  via: connector
  host: ${REDSHIFT_HOST}
  port: ${REDSHIFT_PORT}
  database: ${REDSHIFT_DATABASE}
  user: ${REDSHIFT_USER}
  password: ${REDSHIFT_PASSWORD}
  sslmode: ${REDSHIFT_SSLMODE}
  iam_role: ${REDSHIFT_IAM_ROLE}

sources:
  adventure_works:
    type: sql
    # mssql+pyodbc://user:password@host/AdventureWorks?driver=ODBC+Driver+18+for+SQL+Server
    url: ${SOURCE_URL}
    timezone: America/Chicago
    every: 10m
    start: 2026-09-01
    schedule: {enabled: false}
    defaults: {cursor: ModifiedDate}
    tables:
      HumanResources.Employee:
      HumanResources.EmployeePayHistory:
      HumanResources.Shift:
      Person.Address:
      Person.AddressType:
      Person.ContactType:
      Person.CountryRegion:
      Person.StateProvince:
      Production.Product:
      Production.ProductInventory:
      Sales.Currency: {strategy: snapshot}
      Sales.CurrencyRate:
      Sales.Customer:

  timeback:
    type: oneroster
    url: ${TIMEBACK_URL}
    token_url: ${TIMEBACK_TOKEN_URL}
    client_id: ${TIMEBACK_CLIENT_ID}
    client_secret: ${TIMEBACK_CLIENT_SECRET}
    start: 2026-09-01
    schedule: {enabled: false}
    tables:
      assessment_results: {strategy: modified_since}
      users:
