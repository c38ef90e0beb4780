# What sync_assets.definitions made of released_sync.yaml in release 0.1.0. Do not write it anew from later code.
assets:
  redshift/shop/sales_order:
    backfill: SINGLE_RUN
    checks: [equals_source, equals_source_keys, fresh, keys_unique, ledger_complete, no_foreign_rows]
    deps: [s3/shop/sales_order]
    group: shop
    kinds: [redshift]
    partitions: '*/10 * * * *, starting 2026-09-01-00:00 UTC.'
    pools: [shop_load]
  s3/shop/sales_order:
    backfill: SINGLE_RUN
    checks: []
    deps: []
    group: shop
    kinds: [parquet, s3]
    partitions: '*/10 * * * *, starting 2026-09-01-00:00 UTC.'
    pools: [shop_extract]
jobs:
  __ASSET_JOB:
    executor: in_process
    ops:
      redshift__shop__sales_order: [redshift__shop__sales_order_equals_source, redshift__shop__sales_order_equals_source_keys,
        redshift__shop__sales_order_fresh, redshift__shop__sales_order_keys_unique, redshift__shop__sales_order_ledger_complete,
        redshift__shop__sales_order_no_foreign_rows, result]
      s3__shop__sales_order: [result]
    partitioned: true
    run config:
      execution:
        config:
          marker_to_close: String
          retries: {disabled: 'Shape = {}', enabled: 'Shape = {}'}
          step_dependency_config: {require_upstream_step_success: Bool = True}
      loggers:
        console:
          config: {log_level: String = 'INFO', name: String = 'dagster'}
        plain:
          config: {quiet: Bool = False}
      ops:
        redshift__shop__sales_order: {config: Any}
        s3__shop__sales_order:
          config: {accept_move: Noneable = False, allow_drop: Noneable = False, bulk_mode: Noneable = None}
      resources:
        connections: {config: Any}
        io_manager:
          config: {base_dir: StringSourceType}
        landing: {config: Any}
  replay:
    executor: in_process
    ops:
      replay_prefix: [result]
    partitioned: false
    run config:
      execution:
        config:
          marker_to_close: String
          retries: {disabled: 'Shape = {}', enabled: 'Shape = {}'}
          step_dependency_config: {require_upstream_step_success: Bool = True}
      loggers:
        console:
          config: {log_level: String = 'INFO', name: String = 'dagster'}
        plain:
          config: {quiet: Bool = False}
      ops:
        replay_prefix:
          config: {prefix: StringSourceType!}
      resources:
        connections: {config: Any}
        io_manager: {config: Any}
        landing: {config: Any}
  shop_extract:
    executor: in_process
    ops:
      s3__shop__sales_order: [result]
    partitioned: true
    run config:
      execution:
        config:
          marker_to_close: String
          retries: {disabled: 'Shape = {}', enabled: 'Shape = {}'}
          step_dependency_config: {require_upstream_step_success: Bool = True}
      loggers:
        console:
          config: {log_level: String = 'INFO', name: String = 'dagster'}
        plain:
          config: {quiet: Bool = False}
      ops:
        s3__shop__sales_order:
          config: {accept_move: Noneable = False, allow_drop: Noneable = False, bulk_mode: Noneable = None}
      resources:
        connections: {config: Any}
        io_manager: {config: Any}
        landing: {config: Any}
  shop_load:
    executor: in_process
    ops:
      redshift__shop__sales_order: [redshift__shop__sales_order_equals_source, redshift__shop__sales_order_equals_source_keys,
        redshift__shop__sales_order_fresh, redshift__shop__sales_order_keys_unique, redshift__shop__sales_order_ledger_complete,
        redshift__shop__sales_order_no_foreign_rows, result]
    partitioned: true
    run config:
      execution:
        config:
          marker_to_close: String
          retries: {disabled: 'Shape = {}', enabled: 'Shape = {}'}
          step_dependency_config: {require_upstream_step_success: Bool = True}
      loggers:
        console:
          config: {log_level: String = 'INFO', name: String = 'dagster'}
        plain:
          config: {quiet: Bool = False}
      ops:
        redshift__shop__sales_order: {config: Any}
      resources:
        connections: {config: Any}
        io_manager:
          config: {base_dir: StringSourceType}
        landing: {config: Any}
  shop_sync:
    executor: in_process
    ops:
      redshift__shop__sales_order: [redshift__shop__sales_order_equals_source, redshift__shop__sales_order_equals_source_keys,
        redshift__shop__sales_order_fresh, redshift__shop__sales_order_keys_unique, redshift__shop__sales_order_ledger_complete,
        redshift__shop__sales_order_no_foreign_rows, result]
      s3__shop__sales_order: [result]
    partitioned: true
    run config:
      execution:
        config:
          marker_to_close: String
          retries: {disabled: 'Shape = {}', enabled: 'Shape = {}'}
          step_dependency_config: {require_upstream_step_success: Bool = True}
      loggers:
        console:
          config: {log_level: String = 'INFO', name: String = 'dagster'}
        plain:
          config: {quiet: Bool = False}
      ops:
        redshift__shop__sales_order: {config: Any}
        s3__shop__sales_order:
          config: {accept_move: Noneable = False, allow_drop: Noneable = False, bulk_mode: Noneable = None}
      resources:
        connections: {config: Any}
        io_manager:
          config: {base_dir: StringSourceType}
        landing: {config: Any}
  shop_verify:
    executor: in_process
    ops:
      verify_shop: [result]
    partitioned: false
    run config:
      execution:
        config:
          marker_to_close: String
          retries: {disabled: 'Shape = {}', enabled: 'Shape = {}'}
          step_dependency_config: {require_upstream_step_success: Bool = True}
      loggers:
        console:
          config: {log_level: String = 'INFO', name: String = 'dagster'}
        plain:
          config: {quiet: Bool = False}
      ops:
        verify_shop:
          config: {allow_drop: Noneable = False, keys_only: Noneable = False, repair: Noneable = False, tables: Noneable =
              None}
      resources:
        connections: {config: Any}
        io_manager: {config: Any}
        landing: {config: Any}
schedules:
  shop_schedule: [shop_sync, 1-59/10 * * * *]
  shop_verify_schedule: [shop_verify, 6 0 * * *]
sensors:
  alerts: []
  shop_deletes: [shop_verify]
  shop_first_run: [shop_sync]
  shop_unpublished: [shop_load]

