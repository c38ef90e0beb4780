-- Everything goes into pg_catalog, so that it is on every search path and adds no schema.
-- Function bodies are parsed under the caller's string rules, so their backslashes are in E'' strings.
SET search_path = pg_catalog;
SET allow_system_table_mods = on;

CREATE FUNCTION standin_refuse(message text, code text DEFAULT '0A000') RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING MESSAGE = message, ERRCODE = code;
END $$;

-- VARBYTE(n) is bytea with a length, which keeps it bytes to any PostgreSQL client.
UPDATE pg_type SET typmodin = 'bittypmodin'::regproc, typmodout = 'bittypmodout'::regproc
WHERE oid = 'bytea'::regtype;

CREATE FUNCTION standin_fit(value bytea, size integer, explicit boolean) RETURNS bytea
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    IF octet_length(value) > size AND NOT explicit THEN
        RAISE string_data_right_truncation USING MESSAGE = format('value too long for type binary varying(%s)', size);
    END IF;
    RETURN substr(value, 1, size);
END $$;
CREATE CAST (bytea AS bytea) WITH FUNCTION standin_fit(bytea, integer, boolean) AS IMPLICIT;
CREATE CAST (varchar AS bytea) WITHOUT FUNCTION;
CREATE CAST (text AS bytea) WITHOUT FUNCTION;

CREATE FUNCTION standin_format_type(type oid, modifier integer) RETURNS text LANGUAGE sql STABLE
RETURN regexp_replace(format_type(type, modifier), '^bytea', 'binary varying');

CREATE FUNCTION to_hex(value bytea) RETURNS varchar LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN encode(value, 'hex');

CREATE FUNCTION from_hex(digits text) RETURNS bytea LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN decode(repeat('0', length(digits) % 2) || digits, 'hex');

CREATE FUNCTION getdate() RETURNS timestamp LANGUAGE sql STABLE
RETURN date_trunc('second', statement_timestamp()::timestamp);

CREATE FUNCTION standin_namespace() RETURNS varchar LANGUAGE sql STABLE
RETURN (SELECT md5(system_identifier::text)::uuid::varchar FROM pg_control_system());

-- ASSUMEROLE is the right to run this function, which PUBLIC has until it is revoked.
CREATE FUNCTION standin_assume_role() RETURNS boolean LANGUAGE sql RETURN true;

CREATE FUNCTION standin_require_role(iam_role text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT has_function_privilege('standin_assume_role()', 'execute') THEN
        PERFORM standin_refuse(
            format('User %s does not have ASSUMEROLE permission on IAM role "%s" for COPY', current_user, iam_role),
            '42501'
        );
    END IF;
END $$;

-- SUPER
CREATE DOMAIN super AS jsonb;

-- In a SQL_ASCII database jsonb takes UTF-8 bytes, but no \u escape beyond ASCII.
CREATE FUNCTION standin_unescape(document text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    piece text[];
    pieces text[] := '{}';
    point integer;
BEGIN
    FOR piece IN SELECT regexp_matches(
        document, E'\\\\u([dD][89abAB]..)\\\\u([dD][c-fC-F]..)|\\\\u(?!00[0-7])([0-9a-fA-F]{4})|(\\\\.?|[^\\\\]+)', 'g'
    ) LOOP
        IF piece[4] IS NULL THEN
            point := coalesce(
                ('x' || piece[3])::bit(16)::integer,
                65536 + (('x' || piece[1])::bit(16)::integer - 55296) * 1024
                      + (('x' || piece[2])::bit(16)::integer - 56320)
            );
            piece[4] := CASE
                WHEN point < 2048 THEN chr(192 + point / 64)
                WHEN point < 65536 THEN chr(224 + point / 4096) || chr(128 + point / 64 % 64)
                ELSE chr(240 + point / 262144) || chr(128 + point / 4096 % 64) || chr(128 + point / 64 % 64)
            END || chr(128 + point % 64);
        END IF;
        pieces := array_append(pieces, piece[4]);
    END LOOP;
    RETURN convert_from(array_to_string(pieces, '')::bytea, 'UTF8');
END $$;

-- jsonb keeps one of each repeated name, so it has fewer colons. Those in strings cancel out, unless one is escaped.
CREATE FUNCTION standin_repeats_a_name(given text, kept text) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    string text := E'"([^"\\\\]|\\\\.)*"';
BEGIN
    IF strpos(given, E'\\u003') > 0 THEN
        given := regexp_replace(given, string, '', 'g');
        kept := regexp_replace(kept, string, '', 'g');
    END IF;
    RETURN length(given) - length(replace(given, ':', '')) > length(kept) - length(replace(kept, ':', ''));
END $$;

CREATE FUNCTION standin_parse_checked(document text) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    value jsonb := CASE WHEN strpos(document, E'\\u') > 0 THEN standin_unescape(document) ELSE document END;
BEGIN
    IF octet_length(document) > 65535 AND EXISTS (
        SELECT FROM jsonb_path_query(value, 'strict $.**') AS item
        WHERE jsonb_typeof(item) = 'string' AND octet_length(item #>> '{}') > 65535
    ) THEN
        RAISE string_data_right_truncation USING MESSAGE = 'JSON_PARSE() error: a string exceeds 65535 bytes';
    END IF;
    IF nullif(current_setting('standin.json_parse_dedup_attributes', true), '')::boolean IS NOT TRUE THEN
        IF standin_repeats_a_name(document, value::text) THEN
            RAISE duplicate_json_object_key_value USING MESSAGE = 'JSON_PARSE() error: duplicate attribute name';
        END IF;
    END IF;
    RETURN value;
END $$;

CREATE FUNCTION json_parse(document text) RETURNS super LANGUAGE sql STABLE PARALLEL SAFE
RETURN standin_parse_checked(document);

CREATE FUNCTION json_parse(document bytea) RETURNS super LANGUAGE sql STABLE PARALLEL SAFE
RETURN standin_parse_checked(convert_from(document, 'UTF8'));

CREATE FUNCTION json_serialize_to_varbyte(value super) RETURNS bytea LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN value::text::bytea;

CREATE FUNCTION standin_json_serialize(value super) RETURNS varchar LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    document varchar(65535) := value::text;
BEGIN
    RETURN document;
END $$;

-- VARCHAR borrows CHAR's comparisons, which ignore trailing blanks. As its default operator classes they
-- also serve joins by hash or merge, grouping and sorting.
DO $$
DECLARE
    operator record;
BEGIN
    FOR operator IN SELECT * FROM (VALUES
        ('eq', '=', '=', '<>', 'eq', ', HASHES, MERGES'), ('ne', '<>', '<>', '=', 'neq', ''),
        ('lt', '<', '>', '>=', 'scalarlt', ''), ('le', '<=', '>=', '>', 'scalarle', ''),
        ('gt', '>', '<', '<=', 'scalargt', ''), ('ge', '>=', '<=', '<', 'scalarge', '')
    ) AS operators (name, sign, commutator, negator, estimate, joins) LOOP
        EXECUTE format(
            'CREATE FUNCTION standin_%1$s(varchar, varchar) RETURNS boolean
             LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS ''bpchar%1$s'';
             CREATE OPERATOR %2$s (
                 LEFTARG = varchar, RIGHTARG = varchar, FUNCTION = standin_%1$s, COMMUTATOR = %3$s,
                 NEGATOR = %4$s, RESTRICT = %5$ssel, JOIN = %5$sjoinsel %6$s
             )',
            operator.name, operator.sign, operator.commutator, operator.negator, operator.estimate, operator.joins
        );
    END LOOP;
END $$;

CREATE FUNCTION standin_compare(varchar, varchar) RETURNS integer
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'bpcharcmp';
CREATE FUNCTION standin_hash(varchar) RETURNS integer
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'hashbpchar';

CREATE OPERATOR CLASS standin_varchar_ops DEFAULT FOR TYPE varchar USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 standin_compare(varchar, varchar), FUNCTION 2 bpchar_sortsupport(internal);
CREATE OPERATOR CLASS standin_varchar_ops DEFAULT FOR TYPE varchar USING hash AS
    OPERATOR 1 =, FUNCTION 1 standin_hash(varchar);

-- A column's roles are recorded as CHECK constraints that are always true: see ddl.py.
CREATE FUNCTION standin_place(col pg_attribute, role text) RETURNS integer LANGUAGE sql STABLE
RETURN coalesce((
    SELECT max(array_position(conkey, col.attnum)) FROM pg_constraint
    WHERE conrelid = col.attrelid AND starts_with(conname, 'standin_' || role)
), 0);

CREATE FUNCTION standin_marked(tab oid, role text) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_constraint WHERE conrelid = tab AND conname = ('standin_' || role)::name);

-- These read as Redshift's extra catalog columns when they are qualified: a.attisdistkey.
CREATE FUNCTION attisdistkey(col pg_attribute) RETURNS boolean LANGUAGE sql STABLE
RETURN standin_place(col, 'distkey') > 0;
CREATE FUNCTION attsortkeyord(col pg_attribute) RETURNS integer LANGUAGE sql STABLE
RETURN standin_place(col, 'sortkey') * CASE
    WHEN standin_marked(col.attrelid, 'interleaved') AND standin_place(col, 'sortkey') % 2 = 1 THEN -1 ELSE 1
END;

CREATE VIEW pg_class_info AS
SELECT c.oid AS reloid, c.relname, c.relnamespace, CASE
    WHEN standin_marked(c.oid, 'fixed_distkey') THEN CASE WHEN standin_marked(c.oid, 'distkey') THEN 1 ELSE 0 END
    WHEN standin_marked(c.oid, 'distkey') THEN 12
    ELSE 11
END AS releffectivediststyle FROM pg_class c;
GRANT SELECT ON pg_class_info TO PUBLIC;

-- Only a superuser may read this until it is granted.
CREATE VIEW svv_table_info AS
SELECT c.oid AS table_id, n.nspname::text AS schema, c.relname::text AS "table", CASE
    WHEN standin_marked(c.oid, 'fixed_sortkey') THEN a.attname::text
    ELSE 'AUTO(SORTKEY' || coalesce('(' || a.attname || ')', '') || ')'
END AS sortkey1
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND standin_place(a, 'sortkey') = 1
WHERE c.relkind = 'r' AND pg_relation_size(c.oid) > 0;

CREATE FUNCTION standin_check(action text, tab regclass, column_name name, new_size integer DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    col pg_attribute;
    reason text;
BEGIN
    SELECT * INTO col FROM pg_attribute WHERE attrelid = tab AND attname = column_name;
    reason := CASE action
        WHEN 'drop' THEN CASE
            WHEN attisdistkey(col) THEN 'it is the distkey'
            WHEN attsortkeyord(col) <> 0 THEN 'it is a sortkey'
        END
        WHEN 'alter' THEN CASE
            WHEN col.atttypid <> 'varchar'::regtype THEN 'only a VARCHAR can be resized'
            WHEN col.atthasdef THEN 'it has a default'
            WHEN standin_place(col, 'key') > 0 THEN 'it is in a primary, unique or foreign key'
            WHEN standin_place(col, 'encoding') > 0 THEN 'its encoding does not allow it'
            WHEN col.atttypmod - 4 = new_size THEN 'target column size should be different'
        END
        WHEN 'sort or distribute by' THEN CASE
            WHEN col.atttypid IN ('super'::regtype, 'bytea'::regtype) THEN 'it is SUPER or VARBYTE'
        END
    END;
    IF reason IS NOT NULL THEN
        PERFORM standin_refuse(format('cannot %s column "%s" of relation %s: %s', action, column_name, tab, reason));
    END IF;
END $$;
