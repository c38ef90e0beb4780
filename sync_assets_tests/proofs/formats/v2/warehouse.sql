CREATE TABLE _sync_ledger (
  "table_name" character varying(127),
  "entry" bigint,
  "action" character varying(16),
  "publication_id" character varying(32),
  "run_id" character varying(64),
  "published_at" timestamp with time zone,
  "extraction_id" character varying(32),
  "mode" character varying(16),
  "watermark" character varying(1200),
  "window_start" timestamp with time zone,
  "window_end" timestamp with time zone,
  "complete_until" timestamp with time zone,
  "row_count" bigint
);
INSERT INTO _sync_ledger VALUES ('assessment_results', '1', 'published', '67c25c1012df4aa5a41b8adcbbce1445', NULL, '2025-03-01 01:00:00+00', '00000001-74f49b990e89ce66c9e646c', 'full', 's3://sync-assets-local/pipeline/school/assessment_results/2025-03-01/00000001-74f49b990e89ce66c9e646c/', NULL, NULL, '2025-03-01 01:00:00+00', '2');
INSERT INTO _sync_ledger VALUES ('assessment_results', '2', 'published', '67c26a2074dd450f87075c7e538e9e3e', NULL, '2025-03-01 02:00:00+00', '00000002-2584e73b7ca707fc720ebfe', 'delta', 's3://sync-assets-local/pipeline/school/assessment_results/2025-03-01/00000002-2584e73b7ca707fc720ebfe/', '2025-02-28 23:15:00+00', '2025-03-01 02:00:00+00', '2025-03-01 02:00:00+00', '1');
INSERT INTO _sync_ledger VALUES ('customers', '1', 'published', '67c25c10b4324ba7a46a974ad35b861b', NULL, '2025-03-01 01:00:00+00', '00000001-aa0470b9fee7835889163cc', 'initial', 's3://sync-assets-local/pipeline/shop/customers/2025-03-01/00000001-aa0470b9fee7835889163cc/', NULL, '2025-03-01 01:00:00+00', '2025-03-01 01:00:00+00', '2');
INSERT INTO _sync_ledger VALUES ('customers', '2', 'published', '67c26a205c204e248352e68d8a946f6a', NULL, '2025-03-01 02:00:00+00', '00000002-2ab420c924a795a9c2faff4', 'delta', 's3://sync-assets-local/pipeline/shop/customers/2025-03-01/00000002-2ab420c924a795a9c2faff4/', '2025-03-01 01:00:00+00', '2025-03-01 02:00:00+00', '2025-03-01 02:00:00+00', '1');
INSERT INTO _sync_ledger VALUES ('customers', '3', 'published', '67c278307abf41b3b9f5ac5f98417786', NULL, '2025-03-01 03:00:00+00', '00000003-091473c81a6f13904cbcc0c', 'repair', 's3://sync-assets-local/pipeline/shop/customers/2025-03-01/00000003-091473c81a6f13904cbcc0c/', NULL, NULL, '2025-03-01 02:00:00+00', '0');
INSERT INTO _sync_ledger VALUES ('customers', '4', 'published', '67c286402b254bbea310ee8cf2ba6905', NULL, '2025-03-01 04:00:00+00', '00000004-ef742999e7bf207f1dd4bb5', 'delta', 's3://sync-assets-local/pipeline/shop/customers/2025-03-01/00000004-ef742999e7bf207f1dd4bb5/', '2025-03-01 02:00:00+00', '2025-03-01 04:00:00+00', '2025-03-01 04:00:00+00', '0');
INSERT INTO _sync_ledger VALUES ('orders', '1', 'published', '67c25c10fd224da485c2a0c9b460ad60', NULL, '2025-03-01 01:00:00+00', '00000001-8074b88a2642ec0b4beba2f', 'initial', 's3://sync-assets-local/pipeline/shop/orders/2025-03-01/00000001-8074b88a2642ec0b4beba2f/', NULL, '2025-03-01 01:00:00+00', '2025-03-01 01:00:00+00', '4');
INSERT INTO _sync_ledger VALUES ('orders', '2', 'published', '67c26a20935d425e9e9072a1e9c614df', NULL, '2025-03-01 02:00:00+00', '00000002-bba42ea91958ec63e329fa2', 'delta', 's3://sync-assets-local/pipeline/shop/orders/2025-03-01/00000002-bba42ea91958ec63e329fa2/', '2025-03-01 01:00:00+00', '2025-03-01 02:00:00+00', '2025-03-01 02:00:00+00', '1');
INSERT INTO _sync_ledger VALUES ('orders', '3', 'published', '67c27830cd9744678748458ac4157ef0', NULL, '2025-03-01 03:00:00+00', '00000003-e9a4ba3b0cbf64fc74743c0', 'delta', 's3://sync-assets-local/pipeline/shop/orders/2025-03-01/00000003-e9a4ba3b0cbf64fc74743c0/', '2025-03-01 02:00:00+00', '2025-03-01 03:00:00+00', '2025-03-01 03:00:00+00', '0');
INSERT INTO _sync_ledger VALUES ('orders', '4', 'published', '67c278302e0e47cbb76aa58773018f37', NULL, '2025-03-01 03:00:00+00', '00000004-7ec42f684f0eef13af1376d', 'repair', 's3://sync-assets-local/pipeline/shop/orders/2025-03-01/00000004-7ec42f684f0eef13af1376d/', NULL, NULL, '2025-03-01 03:00:00+00', '1');
INSERT INTO _sync_ledger VALUES ('rates', '1', 'published', '67c25c103bab43db800bc9d283632622', NULL, '2025-03-01 01:00:00+00', '00000001-ad64f358390a0cd4fc9e604', 'snapshot', 's3://sync-assets-local/pipeline/bank/rates/2025-03-01/00000001-ad64f358390a0cd4fc9e604/', NULL, NULL, '2025-03-01 01:00:00+00', '2');
INSERT INTO _sync_ledger VALUES ('stock', '1', 'published', '67c25c103609455e80701fbbc59512b7', NULL, '2025-03-01 01:00:00+00', '00000001-5c7438aadaf0d4f58639d4e', 'initial', 's3://sync-assets-local/pipeline/shop/stock/2025-03-01/00000001-5c7438aadaf0d4f58639d4e/', NULL, NULL, '2025-03-01 01:00:00+00', '2');
INSERT INTO _sync_ledger VALUES ('stock', '2', 'published', '67c26a20bb534fecbe0e2b3f249fa592', NULL, '2025-03-01 02:00:00+00', '00000002-ca745fc903545b2c7801aa9', 'delta', 's3://sync-assets-local/pipeline/shop/stock/2025-03-01/00000002-ca745fc903545b2c7801aa9/', NULL, NULL, '2025-03-01 02:00:00+00', '2');
CREATE TABLE _sync_position_assessment_results (
  "entry" bigint,
  "extraction_id" character varying(32),
  "read_at" timestamp with time zone,
  "target_oids" character varying(64),
  "revision" bigint,
  "row_counts" character varying(256),
  "contents" character varying(65535)
);
INSERT INTO _sync_position_assessment_results VALUES ('2', '00000002-2584e73b7ca707fc720ebfe', '2025-03-01 02:00:00+00', '16653,16658', '2', '2,2', '{"columns":{"assessment_results":{"sourced_id":1,"status":2,"date_last_modified":3,"metadata":4,"assessment_li~0880c0":5,"student_sourced_id":6,"score_scale_s~e09a0d":7,"score":8,"score_date":9,"comment":10,"learning_obje~c1f048":11,"text_score":12,"score_status":13,"in_progress":14,"incomplete":15,"late":16,"missing":17,"score_percentile":18,"_key_1":19,"_extraction_id":20,"_entry":21,"_loaded_at":22},"assessment_results_raw":{"sourced_id":1,"_key_1":2,"record":3,"_page":4,"_extraction_id":5,"_entry":6,"_loaded_at":7}},"key":{"columns":["sourced_id","_key_1"],"sources":["sourced_id"],"rules":null,"digits":{}},"files":"16653,16658","counted_at":"2025-03-01T02:00:00Z","earned":0,"highest":{"column":"date_last_modified","value":"2025-03-01T01:30:00Z"},"missing":0,"surplus":0,"data_version":"67c26a2074dd450f87075c7e538e9e3e","history":null}');
CREATE TABLE _sync_position_customers (
  "entry" bigint,
  "extraction_id" character varying(32),
  "read_at" timestamp with time zone,
  "target_oids" character varying(64),
  "revision" bigint,
  "row_counts" character varying(256),
  "contents" character varying(65535)
);
INSERT INTO _sync_position_customers VALUES ('4', '00000004-ef742999e7bf207f1dd4bb5', '2025-03-01 04:00:00+00', '16507', '4', '2', '{"columns":{"customers":{"id":1,"city":2,"email":3,"stamp":4,"_extraction_id":5,"_entry":6,"_deleted_at":7,"_loaded_at":8}},"key":{"columns":["id"],"sources":["id"],"rules":["by value"],"digits":{"id":0}},"files":"16507","counted_at":"2025-03-01T03:00:00Z","earned":0,"highest":{"column":"stamp","value":"2025-03-01T01:30:00Z"},"missing":0,"surplus":0,"data_version":"67c278307abf41b3b9f5ac5f98417786","history":{"entry":4,"extraction_id":"00000004-ef742999e7bf207f1dd4bb5","oid":16512,"rows":3,"rules":"37b06cf260294428","counted":3,"counted_at":"2025-03-01T03:00:00Z"}}');
CREATE TABLE _sync_position_orders (
  "entry" bigint,
  "extraction_id" character varying(32),
  "read_at" timestamp with time zone,
  "target_oids" character varying(64),
  "revision" bigint,
  "row_counts" character varying(256),
  "contents" character varying(65535)
);
INSERT INTO _sync_position_orders VALUES ('4', '00000004-7ec42f684f0eef13af1376d', '2025-03-01 03:00:00+00', '16468', '4', '3', '{"columns":{"orders":{"id":1,"note":2,"price":3,"paid":4,"due":5,"tags":6,"seal":7,"stamp":8,"_extraction_id":9,"_entry":10,"_loaded_at":11}},"key":{"columns":["id"],"sources":["id"],"rules":["by value"],"digits":{"id":0}},"files":"16468","counted_at":"2025-03-01T03:00:00Z","earned":0,"highest":{"column":"stamp","value":"2025-03-01T01:30:00Z"},"missing":0,"surplus":0,"data_version":"67c278302e0e47cbb76aa58773018f37","history":null}');
CREATE TABLE _sync_position_rates (
  "entry" bigint,
  "extraction_id" character varying(32),
  "read_at" timestamp with time zone,
  "target_oids" character varying(64),
  "revision" bigint,
  "row_counts" character varying(256),
  "contents" character varying(65535)
);
INSERT INTO _sync_position_rates VALUES ('1', '00000001-ad64f358390a0cd4fc9e604', '2025-03-01 01:00:00+00', '16638', '1', '2', '{"columns":{"rates":{"code":1,"rate":2,"_key_1":3,"_extraction_id":4,"_entry":5,"_loaded_at":6}},"key":{"columns":["code","_key_1"],"sources":["code"],"rules":["exact"],"digits":{}},"files":"16638","counted_at":"2025-03-01T01:00:00Z","earned":0,"highest":null,"missing":0,"surplus":0,"data_version":"67c25c103bab43db800bc9d283632622","history":null}');
CREATE TABLE _sync_position_stock (
  "entry" bigint,
  "extraction_id" character varying(32),
  "read_at" timestamp with time zone,
  "target_oids" character varying(64),
  "revision" bigint,
  "row_counts" character varying(256),
  "contents" character varying(65535)
);
INSERT INTO _sync_position_stock VALUES ('2', '00000002-ca745fc903545b2c7801aa9', '2025-03-01 02:00:00+00', '16592', '2', '2', '{"columns":{"stock":{"id":1,"amount":2,"_extraction_id":3,"_entry":4,"_loaded_at":5}},"key":{"columns":["id"],"sources":["id"],"rules":["by value"],"digits":{"id":0}},"files":"16592","counted_at":"2025-03-01T02:00:00Z","earned":0,"highest":null,"missing":0,"surplus":0,"data_version":"67c26a20bb534fecbe0e2b3f249fa592","history":{"entry":2,"extraction_id":"00000002-ca745fc903545b2c7801aa9","oid":16595,"rows":4,"rules":"574e5ffd5a8e6456","counted":2,"counted_at":"2025-03-01T02:00:00Z"}}');
CREATE TABLE assessment_results (
  "sourced_id" character varying(1024),
  "status" character varying(4096),
  "date_last_modified" timestamp with time zone,
  "metadata" super,
  "assessment_line_item_sourced_id" character varying(1024),
  "student_sourced_id" character varying(1024),
  "score_scale_sourced_id" character varying(1024),
  "score" double precision,
  "score_date" timestamp with time zone,
  "comment" character varying(65535),
  "learning_objective_set" super,
  "text_score" character varying(4096),
  "score_status" character varying(4096),
  "in_progress" character varying(4096),
  "incomplete" character varying(4096),
  "late" character varying(4096),
  "missing" character varying(4096),
  "score_percentile" double precision,
  "_key_1" character varying(1025),
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_loaded_at" timestamp with time zone
);
INSERT INTO assessment_results VALUES ('r1', 'active', '2025-02-28 00:00:00+00', NULL, NULL, 'zoë', NULL, '81.5', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'r1|', '00000001-74f49b990e89ce66c9e646c', '1', '2025-03-01 01:00:00+00');
INSERT INTO assessment_results VALUES ('r2', 'active', '2025-03-01 01:30:00+00', NULL, NULL, 'zoë', NULL, '40', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'r2|', '00000002-2584e73b7ca707fc720ebfe', '2', '2025-03-01 02:00:00+00');
CREATE TABLE assessment_results_raw (
  "sourced_id" character varying(1024),
  "_key_1" character varying(1025),
  "record" super,
  "_page" character varying(256),
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_loaded_at" timestamp with time zone
);
INSERT INTO assessment_results_raw VALUES ('r1', 'r1|', '{"score": 81.5, "status": "active", "student": {"sourcedId": "zoë"}, "sourcedId": "r1", "dateLastModified": "2025-02-28T00:00:00.000Z"}', 'pages/000001.json.zst', '00000001-74f49b990e89ce66c9e646c', '1', '2025-03-01 01:00:00+00');
INSERT INTO assessment_results_raw VALUES ('r2', 'r2|', '{"score": 40, "status": "active", "student": {"sourcedId": "zoë"}, "sourcedId": "r2", "dateLastModified": "2025-03-01T01:30:00.000Z"}', 'pages/000001.json.zst', '00000002-2584e73b7ca707fc720ebfe', '2', '2025-03-01 02:00:00+00');
CREATE TABLE customers (
  "id" integer,
  "city" character varying(65535),
  "email" character varying(64),
  "stamp" timestamp without time zone,
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_deleted_at" timestamp with time zone,
  "_loaded_at" timestamp with time zone
);
INSERT INTO customers VALUES ('1', 'Oslo', 'b94beb6e2be6799184978b576b152c37231ebbe7b06c4a5ff18e37beef383e76', '2025-03-01 01:30:00', '00000002-2ab420c924a795a9c2faff4', '2', NULL, '2025-03-01 02:00:00+00');
INSERT INTO customers VALUES ('2', 'Tromsø', 'dc464e34d4daa157e4cf497b67f76aaba95a0472f9037442ce9e949f36538a18', '2025-03-01 00:30:00', '00000003-091473c81a6f13904cbcc0c', '3', '2025-03-01 03:00:00+00', '2025-03-01 03:00:00+00');
CREATE TABLE customers_history (
  "id" integer,
  "city" character varying(65535),
  "email" character varying(64),
  "stamp" timestamp without time zone,
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_valid_from" timestamp with time zone,
  "_valid_to" timestamp with time zone
);
INSERT INTO customers_history VALUES ('1', 'Bergen', 'b94beb6e2be6799184978b576b152c37231ebbe7b06c4a5ff18e37beef383e76', '2025-03-01 00:30:00', '00000001-aa0470b9fee7835889163cc', '1', '2025-03-01 00:30:00+00', '2025-03-01 01:30:00+00');
INSERT INTO customers_history VALUES ('1', 'Oslo', 'b94beb6e2be6799184978b576b152c37231ebbe7b06c4a5ff18e37beef383e76', '2025-03-01 01:30:00', '00000002-2ab420c924a795a9c2faff4', '2', '2025-03-01 01:30:00+00', NULL);
INSERT INTO customers_history VALUES ('2', 'Tromsø', 'dc464e34d4daa157e4cf497b67f76aaba95a0472f9037442ce9e949f36538a18', '2025-03-01 00:30:00', '00000001-aa0470b9fee7835889163cc', '1', '2025-03-01 00:30:00+00', '2025-03-01 03:00:00+00');
CREATE TABLE orders (
  "id" integer,
  "note" character varying(65535),
  "price" numeric(8,2),
  "paid" boolean,
  "due" date,
  "tags" character varying(65535),
  "seal" bytea(16777216),
  "stamp" timestamp without time zone,
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_loaded_at" timestamp with time zone
);
INSERT INTO orders VALUES ('1', 'naïve ☃', '12.50', 'true', '2025-04-01', '{"gift": [1, null]}', E'\\x00ff', '2025-03-01 00:30:00', '00000001-8074b88a2642ec0b4beba2f', '1', '2025-03-01 01:00:00+00');
INSERT INTO orders VALUES ('2', 'updated', NULL, NULL, NULL, NULL, NULL, '2025-03-01 01:30:00', '00000002-bba42ea91958ec63e329fa2', '2', '2025-03-01 02:00:00+00');
INSERT INTO orders VALUES ('4', 'repaired', NULL, NULL, NULL, NULL, NULL, '2025-03-01 00:30:00', '00000004-7ec42f684f0eef13af1376d', '4', '2025-03-01 03:00:00+00');
CREATE TABLE rates (
  "code" character varying(65535),
  "rate" integer,
  "_key_1" character varying(65535),
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_loaded_at" timestamp with time zone
);
INSERT INTO rates VALUES ('NOK', '11', 'NOK|', '00000001-ad64f358390a0cd4fc9e604', '1', '2025-03-01 01:00:00+00');
INSERT INTO rates VALUES ('USD', '1', 'USD|', '00000001-ad64f358390a0cd4fc9e604', '1', '2025-03-01 01:00:00+00');
CREATE TABLE stock (
  "id" integer,
  "amount" integer,
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_loaded_at" timestamp with time zone
);
INSERT INTO stock VALUES ('1', '8', '00000002-ca745fc903545b2c7801aa9', '2', '2025-03-01 02:00:00+00');
INSERT INTO stock VALUES ('2', '20', '00000001-5c7438aadaf0d4f58639d4e', '1', '2025-03-01 01:00:00+00');
CREATE TABLE stock_history (
  "id" integer,
  "amount" integer,
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_valid_from" timestamp with time zone,
  "_valid_to" timestamp with time zone
);
INSERT INTO stock_history VALUES ('1', '10', '00000001-5c7438aadaf0d4f58639d4e', '1', '2025-03-01 01:00:00+00', '2026-12-31 19:09:08.937133+00');
INSERT INTO stock_history VALUES ('1', '8', '00000002-ca745fc903545b2c7801aa9', '2', '2026-12-31 19:09:08.937368+00', NULL);
INSERT INTO stock_history VALUES ('1', '9', '00000002-ca745fc903545b2c7801aa9', '2', '2026-12-31 19:09:08.937133+00', '2026-12-31 19:09:08.937368+00');
INSERT INTO stock_history VALUES ('2', '20', '00000001-5c7438aadaf0d4f58639d4e', '1', '2025-03-01 01:00:00+00', NULL);
UPDATE _sync_position_rates SET target_oids = 'rates'::regclass::oid::text;
UPDATE _sync_position_assessment_results SET target_oids = 'assessment_results'::regclass::oid::text || ',' || 'assessment_results_raw'::regclass::oid::text;
UPDATE _sync_position_customers SET target_oids = 'customers'::regclass::oid::text;
UPDATE _sync_position_customers SET contents = regexp_replace(contents, '"oid":[0-9]+', '"oid":' || 'customers_history'::regclass::oid);
UPDATE _sync_position_orders SET target_oids = 'orders'::regclass::oid::text;
UPDATE _sync_position_stock SET target_oids = 'stock'::regclass::oid::text;
UPDATE _sync_position_stock SET contents = regexp_replace(contents, '"oid":[0-9]+', '"oid":' || 'stock_history'::regclass::oid);
