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
INSERT INTO _sync_ledger VALUES ('assessment_results', '1', 'published', '67c25c10fbb34a4386820d7d462f8c03', NULL, '2025-03-01 01:00:00+00', '00000001-0d94d29a14c6a15f3ff424f', 'full', 's3://sync-assets-local/pipeline/school/assessment_results/2025-03-01/00000001-0d94d29a14c6a15f3ff424f/', NULL, NULL, '2025-03-01 01:00:00+00', '2');
INSERT INTO _sync_ledger VALUES ('assessment_results', '2', 'published', '67c26a20c83644e6a5b31a7bdc05df24', NULL, '2025-03-01 02:00:00+00', '00000002-c7840f58dc4da752a55c479', 'delta', 's3://sync-assets-local/pipeline/school/assessment_results/2025-03-01/00000002-c7840f58dc4da752a55c479/', '2025-02-28 23:15:00+00', '2025-03-01 02:00:00+00', '2025-03-01 02:00:00+00', '1');
INSERT INTO _sync_ledger VALUES ('customers', '1', 'published', '67c25c10ce2e4c87837c91e28c169e84', NULL, '2025-03-01 01:00:00+00', '00000001-7354b00a63ca6159f692a56', 'initial', 's3://sync-assets-local/pipeline/shop/customers/2025-03-01/00000001-7354b00a63ca6159f692a56/', NULL, '2025-03-01 01:00:00+00', '2025-03-01 01:00:00+00', '2');
INSERT INTO _sync_ledger VALUES ('customers', '2', 'published', '67c26a20bf284298a0d557f8479563cc', NULL, '2025-03-01 02:00:00+00', '00000002-4494125abbb3239b66e9f4c', 'delta', 's3://sync-assets-local/pipeline/shop/customers/2025-03-01/00000002-4494125abbb3239b66e9f4c/', '2025-03-01 01:00:00+00', '2025-03-01 02:00:00+00', '2025-03-01 02:00:00+00', '1');
INSERT INTO _sync_ledger VALUES ('customers', '3', 'published', '67c2783085af45729deabb60da3e8da0', NULL, '2025-03-01 03:00:00+00', '00000003-664414ab9ce4c70dc6e6f4b', 'repair', 's3://sync-assets-local/pipeline/shop/customers/2025-03-01/00000003-664414ab9ce4c70dc6e6f4b/', NULL, NULL, '2025-03-01 02:00:00+00', '0');
INSERT INTO _sync_ledger VALUES ('customers', '4', 'published', '67c28640e2be415688ec595b2f2a1a30', NULL, '2025-03-01 04:00:00+00', '00000004-cc2445c870e84f33d869ba6', 'delta', 's3://sync-assets-local/pipeline/shop/customers/2025-03-01/00000004-cc2445c870e84f33d869ba6/', '2025-03-01 02:00:00+00', '2025-03-01 04:00:00+00', '2025-03-01 04:00:00+00', '0');
INSERT INTO _sync_ledger VALUES ('events', '1', 'published', '67c25c1024e644b5b2873cb1c5da0de8', NULL, '2025-03-01 01:00:00+00', '00000001-cea49d09c7f017615f6eb50', 'initial', 's3://sync-assets-local/pipeline/shop/events/2025-03-01/00000001-cea49d09c7f017615f6eb50/', NULL, NULL, '2025-03-01 01:00:00+00', '2');
INSERT INTO _sync_ledger VALUES ('orders', '1', 'published', '67c25c10a9c54630bcc4b0772a52bbde', NULL, '2025-03-01 01:00:00+00', '00000001-39f4f938a39ce24c255e204', 'initial', 's3://sync-assets-local/pipeline/shop/orders/2025-03-01/00000001-39f4f938a39ce24c255e204/', NULL, '2025-03-01 01:00:00+00', '2025-03-01 01:00:00+00', '4');
INSERT INTO _sync_ledger VALUES ('orders', '2', 'published', '67c26a2040064eb6b63da05d211ddfe5', NULL, '2025-03-01 02:00:00+00', '00000002-8c24ae5aabc6a6e5ea5f890', 'delta', 's3://sync-assets-local/pipeline/shop/orders/2025-03-01/00000002-8c24ae5aabc6a6e5ea5f890/', '2025-03-01 01:00:00+00', '2025-03-01 02:00:00+00', '2025-03-01 02:00:00+00', '1');
INSERT INTO _sync_ledger VALUES ('orders', '3', 'published', '67c2783074c84132994d6819c6c521cd', NULL, '2025-03-01 03:00:00+00', '00000003-7234172af3f631a36569b41', 'delta', 's3://sync-assets-local/pipeline/shop/orders/2025-03-01/00000003-7234172af3f631a36569b41/', '2025-03-01 02:00:00+00', '2025-03-01 03:00:00+00', '2025-03-01 03:00:00+00', '0');
INSERT INTO _sync_ledger VALUES ('orders', '4', 'published', '67c27830d3f3427281d3fa1719aceaa6', NULL, '2025-03-01 03:00:00+00', '00000004-f2d4b96b394e24ca9b01486', 'repair', 's3://sync-assets-local/pipeline/shop/orders/2025-03-01/00000004-f2d4b96b394e24ca9b01486/', NULL, NULL, '2025-03-01 03:00:00+00', '1');
INSERT INTO _sync_ledger VALUES ('rates', '1', 'published', '67c25c100ae34c059524633d250d0064', NULL, '2025-03-01 01:00:00+00', '00000001-3044f8386c25673d1423659', 'snapshot', 's3://sync-assets-local/pipeline/bank/rates/2025-03-01/00000001-3044f8386c25673d1423659/', NULL, NULL, '2025-03-01 01:00:00+00', '2');
INSERT INTO _sync_ledger VALUES ('stock', '1', 'published', '67c25c10645e4e80b797890992e8bebb', NULL, '2025-03-01 01:00:00+00', '00000001-f094e8aa496ba10b0444b22', 'initial', 's3://sync-assets-local/pipeline/shop/stock/2025-03-01/00000001-f094e8aa496ba10b0444b22/', NULL, NULL, '2025-03-01 01:00:00+00', '2');
INSERT INTO _sync_ledger VALUES ('stock', '2', 'published', '67c26a20bfe3486996a9819cf081d0f8', NULL, '2025-03-01 02:00:00+00', '00000002-6aa48d5a3fcfe2827e6b646', 'delta', 's3://sync-assets-local/pipeline/shop/stock/2025-03-01/00000002-6aa48d5a3fcfe2827e6b646/', NULL, NULL, '2025-03-01 02:00:00+00', '2');
INSERT INTO _sync_ledger VALUES ('visits', '1', 'published', '67c25c1095c74624a8660e390a2b730b', NULL, '2025-03-01 01:00:00+00', '00000001-21046a38d82c34b24c365d6', 'initial', 's3://sync-assets-local/pipeline/shop/visits/2025-03-01/00000001-21046a38d82c34b24c365d6/', NULL, '2025-03-01 01:00:00+00', '2025-03-01 01:00:00+00', '4');
CREATE TABLE _sync_position_assessment_results (
  "entry" bigint,
  "extraction_id" character varying(32),
  "read_at" timestamp with time zone,
  "target_oids" character varying(64),
  "revision" bigint,
  "row_counts" character varying(256),
  "contents" character varying(65535)
);
INSERT INTO _sync_position_assessment_results VALUES ('2', '00000002-c7840f58dc4da752a55c479', '2025-03-01 02:00:00+00', '16683,16688', '2', '2,2', '{"columns":{"assessment_results":{"sourced_id":1,"status":2,"date_last_modified":3,"metadata":4,"assessment_li~0880c0":5,"student_sourced_id":6,"score_scale_s~e09a0d":7,"score":8,"score_date":9,"comment":10,"learning_obje~c1f048":11,"text_score":12,"score_status":13,"in_progress":14,"incomplete":15,"late":16,"missing":17,"score_percentile":18,"_key_1":19,"_extraction_id":20,"_entry":21,"_loaded_at":22},"assessment_results_raw":{"sourced_id":1,"_key_1":2,"record":3,"_page":4,"_extraction_id":5,"_entry":6,"_loaded_at":7}},"key":{"columns":["sourced_id","_key_1"],"sources":["sourced_id"],"rules":null,"digits":{}},"files":"16683,16688","counted_at":"2025-03-01T02:00:00Z","earned":0,"highest":{"column":"date_last_modified","value":"2025-03-01T01:30:00Z"},"missing":0,"surplus":0,"data_version":"67c26a20c83644e6a5b31a7bdc05df24","history":null}');
CREATE TABLE _sync_position_customers (
  "entry" bigint,
  "extraction_id" character varying(32),
  "read_at" timestamp with time zone,
  "target_oids" character varying(64),
  "revision" bigint,
  "row_counts" character varying(256),
  "contents" character varying(65535)
);
INSERT INTO _sync_position_customers VALUES ('4', '00000004-cc2445c870e84f33d869ba6', '2025-03-01 04:00:00+00', '16507', '4', '2', '{"columns":{"customers":{"id":1,"city":2,"email":3,"stamp":4,"_extraction_id":5,"_entry":6,"_deleted_at":7,"_loaded_at":8}},"key":{"columns":["id"],"sources":["id"],"rules":["by value"],"digits":{"id":0}},"files":"16507","counted_at":"2025-03-01T03:00:00Z","earned":0,"highest":{"column":"stamp","value":"2025-03-01T01:30:00Z"},"missing":0,"surplus":0,"data_version":"67c2783085af45729deabb60da3e8da0","history":{"entry":4,"extraction_id":"00000004-cc2445c870e84f33d869ba6","oid":16512,"rows":3,"rules":"37b06cf260294428","counted":3,"counted_at":"2025-03-01T03:00:00Z"}}');
CREATE TABLE _sync_position_events (
  "entry" bigint,
  "extraction_id" character varying(32),
  "read_at" timestamp with time zone,
  "target_oids" character varying(64),
  "revision" bigint,
  "row_counts" character varying(256),
  "contents" character varying(65535)
);
INSERT INTO _sync_position_events VALUES ('1', '00000001-cea49d09c7f017615f6eb50', '2025-03-01 01:00:00+00', '16653', '1', '2', '{"columns":{"events":{"id":1,"what":2,"_extraction_id":3,"_entry":4,"_loaded_at":5}},"key":{"columns":[],"sources":[],"rules":[],"digits":{}},"files":"16653","counted_at":"2025-03-01T01:00:00Z","earned":0,"highest":null,"missing":0,"surplus":0,"data_version":"67c25c1024e644b5b2873cb1c5da0de8","history":null}');
CREATE TABLE _sync_position_orders (
  "entry" bigint,
  "extraction_id" character varying(32),
  "read_at" timestamp with time zone,
  "target_oids" character varying(64),
  "revision" bigint,
  "row_counts" character varying(256),
  "contents" character varying(65535)
);
INSERT INTO _sync_position_orders VALUES ('4', '00000004-f2d4b96b394e24ca9b01486', '2025-03-01 03:00:00+00', '16468', '4', '3', '{"columns":{"orders":{"id":1,"note":2,"price":3,"paid":4,"due":5,"tags":6,"seal":7,"stamp":8,"_extraction_id":9,"_entry":10,"_loaded_at":11}},"key":{"columns":["id"],"sources":["id"],"rules":["by value"],"digits":{"id":0}},"files":"16468","counted_at":"2025-03-01T03:00:00Z","earned":0,"highest":{"column":"stamp","value":"2025-03-01T01:30:00Z"},"missing":0,"surplus":0,"data_version":"67c27830d3f3427281d3fa1719aceaa6","history":null}');
CREATE TABLE _sync_position_rates (
  "entry" bigint,
  "extraction_id" character varying(32),
  "read_at" timestamp with time zone,
  "target_oids" character varying(64),
  "revision" bigint,
  "row_counts" character varying(256),
  "contents" character varying(65535)
);
INSERT INTO _sync_position_rates VALUES ('1', '00000001-3044f8386c25673d1423659', '2025-03-01 01:00:00+00', '16668', '1', '2', '{"columns":{"rates":{"code":1,"rate":2,"_key_1":3,"_extraction_id":4,"_entry":5,"_loaded_at":6}},"key":{"columns":["code","_key_1"],"sources":["code"],"rules":["exact"],"digits":{}},"files":"16668","counted_at":"2025-03-01T01:00:00Z","earned":0,"highest":null,"missing":0,"surplus":0,"data_version":"67c25c100ae34c059524633d250d0064","history":null}');
CREATE TABLE _sync_position_stock (
  "entry" bigint,
  "extraction_id" character varying(32),
  "read_at" timestamp with time zone,
  "target_oids" character varying(64),
  "revision" bigint,
  "row_counts" character varying(256),
  "contents" character varying(65535)
);
INSERT INTO _sync_position_stock VALUES ('2', '00000002-6aa48d5a3fcfe2827e6b646', '2025-03-01 02:00:00+00', '16592', '2', '2', '{"columns":{"stock":{"id":1,"amount":2,"_extraction_id":3,"_entry":4,"_loaded_at":5}},"key":{"columns":["id"],"sources":["id"],"rules":["by value"],"digits":{"id":0}},"files":"16592","counted_at":"2025-03-01T02:00:00Z","earned":0,"highest":null,"missing":0,"surplus":0,"data_version":"67c26a20bfe3486996a9819cf081d0f8","history":{"entry":2,"extraction_id":"00000002-6aa48d5a3fcfe2827e6b646","oid":16595,"rows":4,"rules":"574e5ffd5a8e6456","counted":2,"counted_at":"2025-03-01T02:00:00Z"}}');
CREATE TABLE _sync_position_visits (
  "entry" bigint,
  "extraction_id" character varying(32),
  "read_at" timestamp with time zone,
  "target_oids" character varying(64),
  "revision" bigint,
  "row_counts" character varying(256),
  "contents" character varying(65535)
);
INSERT INTO _sync_position_visits VALUES ('1', '00000001-21046a38d82c34b24c365d6', '2025-03-01 01:00:00+00', '16638', '1', '4', '{"columns":{"visits":{"page":1,"stamp":2,"_extraction_id":3,"_entry":4,"_loaded_at":5}},"key":{"columns":[],"sources":[],"rules":[],"digits":{}},"files":"16638","counted_at":"2025-03-01T01:00:00Z","earned":0,"highest":{"column":"stamp","value":"2025-03-01T00:30:00Z"},"missing":0,"surplus":0,"data_version":"67c25c1095c74624a8660e390a2b730b","history":null}');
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
INSERT INTO assessment_results VALUES ('r1', 'active', '2025-02-28 00:00:00+00', NULL, NULL, 'zoë', NULL, '81.5', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'r1|', '00000001-0d94d29a14c6a15f3ff424f', '1', '2025-03-01 01:00:00+00');
INSERT INTO assessment_results VALUES ('r2', 'active', '2025-03-01 01:30:00+00', NULL, NULL, 'zoë', NULL, '40', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'r2|', '00000002-c7840f58dc4da752a55c479', '2', '2025-03-01 02:00:00+00');
CREATE TABLE assessment_results_raw (
  "sourced_id" character varying(1024),
  "_key_1" character varying(1025),
  "record" super,
  "_page" character varying(256),
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_loaded_at" timestamp with time zone
);
INSERT INTO assessment_results_raw VALUES ('r1', 'r1|', '{"score": 81.5, "status": "active", "student": {"sourcedId": "zoë"}, "sourcedId": "r1", "dateLastModified": "2025-02-28T00:00:00.000Z"}', 'pages/000001.json.zst', '00000001-0d94d29a14c6a15f3ff424f', '1', '2025-03-01 01:00:00+00');
INSERT INTO assessment_results_raw VALUES ('r2', 'r2|', '{"score": 40, "status": "active", "student": {"sourcedId": "zoë"}, "sourcedId": "r2", "dateLastModified": "2025-03-01T01:30:00.000Z"}', 'pages/000001.json.zst', '00000002-c7840f58dc4da752a55c479', '2', '2025-03-01 02:00:00+00');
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
INSERT INTO customers VALUES ('1', 'Oslo', 'b94beb6e2be6799184978b576b152c37231ebbe7b06c4a5ff18e37beef383e76', '2025-03-01 01:30:00', '00000002-4494125abbb3239b66e9f4c', '2', NULL, '2025-03-01 02:00:00+00');
INSERT INTO customers VALUES ('2', 'Tromsø', 'dc464e34d4daa157e4cf497b67f76aaba95a0472f9037442ce9e949f36538a18', '2025-03-01 00:30:00', '00000003-664414ab9ce4c70dc6e6f4b', '3', '2025-03-01 03:00:00+00', '2025-03-01 03:00:00+00');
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
INSERT INTO customers_history VALUES ('1', 'Bergen', 'b94beb6e2be6799184978b576b152c37231ebbe7b06c4a5ff18e37beef383e76', '2025-03-01 00:30:00', '00000001-7354b00a63ca6159f692a56', '1', '2025-03-01 00:30:00+00', '2025-03-01 01:30:00+00');
INSERT INTO customers_history VALUES ('1', 'Oslo', 'b94beb6e2be6799184978b576b152c37231ebbe7b06c4a5ff18e37beef383e76', '2025-03-01 01:30:00', '00000002-4494125abbb3239b66e9f4c', '2', '2025-03-01 01:30:00+00', NULL);
INSERT INTO customers_history VALUES ('2', 'Tromsø', 'dc464e34d4daa157e4cf497b67f76aaba95a0472f9037442ce9e949f36538a18', '2025-03-01 00:30:00', '00000001-7354b00a63ca6159f692a56', '1', '2025-03-01 00:30:00+00', '2025-03-01 03:00:00+00');
CREATE TABLE events (
  "id" integer,
  "what" character varying(65535),
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_loaded_at" timestamp with time zone
);
INSERT INTO events VALUES ('1', 'opened', '00000001-cea49d09c7f017615f6eb50', '1', '2025-03-01 01:00:00+00');
INSERT INTO events VALUES ('2', 'paid', '00000001-cea49d09c7f017615f6eb50', '1', '2025-03-01 01:00:00+00');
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
INSERT INTO orders VALUES ('1', 'naïve ☃', '12.50', 'true', '2025-04-01', '{"gift": [1, null]}', E'\\x00ff', '2025-03-01 00:30:00', '00000001-39f4f938a39ce24c255e204', '1', '2025-03-01 01:00:00+00');
INSERT INTO orders VALUES ('2', 'updated', NULL, NULL, NULL, NULL, NULL, '2025-03-01 01:30:00', '00000002-8c24ae5aabc6a6e5ea5f890', '2', '2025-03-01 02:00:00+00');
INSERT INTO orders VALUES ('4', 'repaired', NULL, NULL, NULL, NULL, NULL, '2025-03-01 00:30:00', '00000004-f2d4b96b394e24ca9b01486', '4', '2025-03-01 03:00:00+00');
CREATE TABLE rates (
  "code" character varying(65535),
  "rate" integer,
  "_key_1" character varying(65535),
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_loaded_at" timestamp with time zone
);
INSERT INTO rates VALUES ('NOK', '11', 'NOK|', '00000001-3044f8386c25673d1423659', '1', '2025-03-01 01:00:00+00');
INSERT INTO rates VALUES ('USD', '1', 'USD|', '00000001-3044f8386c25673d1423659', '1', '2025-03-01 01:00:00+00');
CREATE TABLE stock (
  "id" integer,
  "amount" integer,
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_loaded_at" timestamp with time zone
);
INSERT INTO stock VALUES ('1', '8', '00000002-6aa48d5a3fcfe2827e6b646', '2', '2025-03-01 02:00:00+00');
INSERT INTO stock VALUES ('2', '20', '00000001-f094e8aa496ba10b0444b22', '1', '2025-03-01 01:00:00+00');
CREATE TABLE stock_history (
  "id" integer,
  "amount" integer,
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_valid_from" timestamp with time zone,
  "_valid_to" timestamp with time zone
);
INSERT INTO stock_history VALUES ('1', '10', '00000001-f094e8aa496ba10b0444b22', '1', '2025-03-01 01:00:00+00', '2026-12-31 19:23:37.059289+00');
INSERT INTO stock_history VALUES ('1', '8', '00000002-6aa48d5a3fcfe2827e6b646', '2', '2026-12-31 19:23:37.067092+00', NULL);
INSERT INTO stock_history VALUES ('1', '9', '00000002-6aa48d5a3fcfe2827e6b646', '2', '2026-12-31 19:23:37.059289+00', '2026-12-31 19:23:37.067092+00');
INSERT INTO stock_history VALUES ('2', '20', '00000001-f094e8aa496ba10b0444b22', '1', '2025-03-01 01:00:00+00', NULL);
CREATE TABLE visits (
  "page" character varying(65535),
  "stamp" timestamp without time zone,
  "_extraction_id" character varying(32),
  "_entry" bigint,
  "_loaded_at" timestamp with time zone
);
INSERT INTO visits VALUES ('gone', '2025-03-01 00:20:00', '00000001-21046a38d82c34b24c365d6', '1', '2025-03-01 01:00:00+00');
INSERT INTO visits VALUES ('home', '2025-03-01 00:30:00', '00000001-21046a38d82c34b24c365d6', '1', '2025-03-01 01:00:00+00');
INSERT INTO visits VALUES ('home', '2025-03-01 00:30:00', '00000001-21046a38d82c34b24c365d6', '1', '2025-03-01 01:00:00+00');
INSERT INTO visits VALUES ('old', '2025-02-01 00:00:00', '00000001-21046a38d82c34b24c365d6', '1', '2025-03-01 01:00:00+00');
UPDATE _sync_position_rates SET target_oids = 'rates'::regclass::oid::text;
UPDATE _sync_position_assessment_results SET target_oids = 'assessment_results'::regclass::oid::text || ',' || 'assessment_results_raw'::regclass::oid::text;
UPDATE _sync_position_customers SET target_oids = 'customers'::regclass::oid::text;
UPDATE _sync_position_customers SET contents = regexp_replace(contents, '"oid":[0-9]+', '"oid":' || 'customers_history'::regclass::oid);
UPDATE _sync_position_events SET target_oids = 'events'::regclass::oid::text;
UPDATE _sync_position_orders SET target_oids = 'orders'::regclass::oid::text;
UPDATE _sync_position_stock SET target_oids = 'stock'::regclass::oid::text;
UPDATE _sync_position_stock SET contents = regexp_replace(contents, '"oid":[0-9]+', '"oid":' || 'stock_history'::regclass::oid);
UPDATE _sync_position_visits SET target_oids = 'visits'::regclass::oid::text;
