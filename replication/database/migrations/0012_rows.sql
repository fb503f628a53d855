-- +goose Up
-- +goose StatementBegin

-- A row travels as its image: the text of the whole row under pinned settings, with the names of its columns beside
-- it. Only a type's own text gives every value back exactly, and it is the same on every version and architecture.

-- The table's name in the log, and its columns in the order of an image. They come from the server's caches, since a
-- REPEATABLE READ transaction would see an old catalog.
--
-- These two are not truly immutable. The label has them run once, when a trigger's statement is planned; and that is
-- planned again whenever a table changes that it names as a constant.
CREATE FUNCTION roskva.name_of(p_table regclass) RETURNS text LANGUAGE plpgsql IMMUTABLE SET quote_all_identifiers = off AS $$
BEGIN
    RETURN (SELECT quote_ident(object_names[1]) || '.' || quote_ident(object_names[2])
            FROM pg_identify_object_as_address('pg_class'::regclass, coalesce(pg_partition_root(p_table), p_table), 0));
END $$;

CREATE FUNCTION roskva.columns_of(p_table regclass) RETURNS text[] LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    names text[] := '{}';
    name  text;
BEGIN
    FOR number IN 1..1600 LOOP
        name := (pg_identify_object_as_address('pg_class'::regclass, p_table, number)).object_names[3];
        EXIT WHEN name IS NULL;
        IF has_column_privilege(p_table, number::smallint, 'SELECT') IS NOT NULL THEN -- It is NULL for a dropped one.
            names := names || name;
        END IF;
    END LOOP;
    RETURN names;
END $$;

-- Whether the text of the table's rows is the same under any settings; with p_dated, but for those of dates and times.
-- Likewise run when a statement is planned.
CREATE FUNCTION roskva.is_plain(p_table regclass, p_dated boolean) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    -- A catalog row that another transaction has replaced is one that this snapshot sees too late.
    RETURN (SELECT array_agg(attname::text ORDER BY attnum) = roskva.columns_of(p_table) AND bool_and(a.xmax::text = '0' AND atttypid = ANY (
                '{bool,int2,int4,int8,numeric,text,varchar,bpchar,uuid,json,jsonb}'::regtype[] || CASE WHEN p_dated THEN '{date,timestamp,timestamptz}'::regtype[] END))
            FROM pg_attribute a WHERE attrelid = p_table AND attnum > 0 AND NOT attisdropped) IS TRUE;
END $$;

-- record_out, unlike a cast, runs no function of the table's owner.
CREATE FUNCTION roskva.image(p_row record) RETURNS bytea LANGUAGE plpgsql STRICT AS $$
BEGIN
    RETURN convert_to(textin(record_out(p_row)), 'UTF8');
END $$;

-- The statement by which a table's trigger logs a row. Partitions, and a table that has come back from a dump, are not
-- the table that it names, and take the slow way.
CREATE FUNCTION roskva.logging_sql(p_table regclass) RETURNS text LANGUAGE sql STABLE RETURN format($sql$
    IF TG_RELID = %1$s AND (roskva.is_plain('%1$s'::regclass, false) OR roskva.is_plain('%1$s'::regclass, true)
                             AND starts_with(current_setting('DateStyle'), 'ISO') AND current_setting('TimeZone') IN ('UTC', 'Etc/UTC')) THEN
        INSERT INTO roskva.log (epoch, origin, kind, id, columns, before, value, ids, detail)
        VALUES (roskva.admit(), roskva.number('roskva.region'::regclass), 'row', roskva.name_of('%1$s'::regclass), roskva.columns_of('%1$s'::regclass),
                convert_to(textin(record_out(OLD)), 'UTF8'), convert_to(textin(record_out(NEW)), 'UTF8'), ids, to_jsonb(patterns));
    ELSE
        INSERT INTO roskva.log (epoch, origin, kind, id, columns, before, value, ids, detail)
        VALUES (roskva.admit(), roskva.number('roskva.region'::regclass), 'row',
                CASE WHEN TG_RELID = %1$s THEN roskva.name_of('%1$s'::regclass) ELSE roskva.name_of(TG_RELID) END,
                CASE WHEN TG_RELID = %1$s THEN roskva.columns_of('%1$s'::regclass) ELSE roskva.columns_of(TG_RELID) END,
                roskva.image(OLD), roskva.image(NEW), ids, to_jsonb(patterns));
    END IF$sql$, p_table::oid);

-- The region's number, which never changes.
CREATE FUNCTION roskva.number(p_region regclass) RETURNS smallint LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (SELECT number FROM roskva.region);
END $$;

-- An image is read by padding it to the smallest of three types whose fields are all text.
DO $$
DECLARE
    width integer;
BEGIN
    FOREACH width IN ARRAY '{16,128,1600}'::integer[] LOOP
        EXECUTE format('CREATE TYPE roskva.fields_%s AS (%s)', width, (SELECT string_agg(format('f%s text', n), ', ') FROM generate_series(1, width) n));
    END LOOP;
END $$;

CREATE FUNCTION roskva.width(p_columns text[]) RETURNS integer LANGUAGE sql IMMUTABLE
RETURN CASE WHEN cardinality(p_columns) <= 16 THEN 16 WHEN cardinality(p_columns) <= 128 THEN 128 ELSE 1600 END;

CREATE FUNCTION roskva.padded(p_image bytea, p_columns text[]) RETURNS text LANGUAGE sql STABLE
RETURN left(convert_from(p_image, 'UTF8'), -1) || repeat(',', roskva.width(p_columns) - cardinality(p_columns)) || ')';

-- The text of each column in an image.
CREATE FUNCTION roskva.split(p_image bytea, p_columns text[]) RETURNS text[] LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    padded text := roskva.padded(p_image, p_columns);
BEGIN
    RETURN ARRAY(SELECT value FROM json_each_text(CASE roskva.width(p_columns)
        WHEN 16 THEN row_to_json(padded::roskva.fields_16) WHEN 128 THEN row_to_json(padded::roskva.fields_128)
        ELSE row_to_json(padded::roskva.fields_1600) END) LIMIT cardinality(p_columns));
END $$;

-- Each table's primary key, with the schema of the operators that order each column.
CREATE VIEW roskva.keys AS
SELECT i.indrelid::regclass AS relation, k.place, a.attname::text AS name, format_type(a.atttypid, -1) AS type,
       c.opcnamespace::regnamespace AS operators, i.indimmediate AS immediate
FROM pg_index i CROSS JOIN unnest(i.indkey::smallint[], i.indclass::oid[]) WITH ORDINALITY k (attnum, class, place)
JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum JOIN pg_opclass c ON c.oid = k.class
WHERE i.indisprimary;
GRANT SELECT ON roskva.keys TO PUBLIC;

CREATE FUNCTION roskva.key_of(p_table regclass) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT name FROM roskva.keys WHERE relation = p_table ORDER BY place);
END $$;

-- Says why this database cannot take the rows of a table with those columns, and perhaps that key; or NULL.
CREATE FUNCTION roskva.misfit(p_table text, p_columns text[], p_key text[] DEFAULT NULL) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN relation IS NULL THEN format('it lacks the table %s', p_table)
                WHEN missing IS NOT NULL THEN format('its table %s lacks the column %s', p_table, missing)
                WHEN key = '{}' OR NOT key <@ p_columns OR key <> p_key THEN format('its table %s has another primary key', p_table) END
    FROM to_regclass(p_table) relation, roskva.key_of(relation) key, LATERAL (
        SELECT string_agg(quote_ident(name), ', ') FROM unnest(p_columns) name WHERE name <> ALL (roskva.columns_of(relation))
    ) m (missing);
$$;

-- The columns of an image as this database has them. field is the SQL for a column's value, once the image is put before it.
CREATE FUNCTION roskva.fields(p_table text, p_columns text[])
RETURNS TABLE (n bigint, name text, field text, generated "char", identity boolean, operators regnamespace) LANGUAGE plpgsql STABLE AS $$
DECLARE
    misfit text := roskva.misfit(p_table, p_columns);
BEGIN
    IF misfit IS NOT NULL THEN
        RAISE undefined_column USING MESSAGE = 'roskva: this region cannot take a row: ' || misfit;
    END IF;
    RETURN QUERY
        SELECT c.n, quote_ident(c.name), format('.f%s::%s', c.n, format_type(a.atttypid, -1)), a.attgenerated, a.attidentity = 'a', k.operators
        FROM unnest(p_columns) WITH ORDINALITY c (name, n) JOIN pg_attribute a ON a.attrelid = p_table::regclass AND a.attname = c.name
        LEFT JOIN roskva.keys k ON k.relation = a.attrelid AND k.name = c.name ORDER BY c.n;
END $$;

-- Changes with each change to a table's types or key. As a constant in a prepared statement, it is found anew whenever the
-- statement is; the inner function is volatile so that it then sees the catalog as it is.
CREATE FUNCTION roskva.signature_now(p_table regclass) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(concat(attnum, ':', atttypid, attgenerated, attidentity), ' ' ORDER BY attnum)
            FROM pg_attribute WHERE attrelid = p_table AND attnum > 0) || roskva.key_of(p_table)::text;
END $$;

CREATE FUNCTION roskva.signature(p_table regclass) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN roskva.signature_now(p_table);
END $$;

-- Pins the settings, until the transaction ends or for the session. A policy that hid rows would make regions differ.
CREATE FUNCTION roskva.pin(p_local boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config(name, value, p_local) FROM (
        SELECT * FROM roskva.pinned
        UNION ALL VALUES ('search_path', 'pg_catalog, pg_temp'), ('row_security', 'off'), ('jit', 'off'), ('enable_seqscan', 'off')
    ) setting;
END $$;

CREATE FUNCTION roskva.statement_name(p_table text, p_columns text[]) RETURNS text LANGUAGE sql IMMUTABLE
RETURN 'roskva_' || to_hex(hash_array_extended(p_columns, hashtextextended(p_table, 0)));

-- Prepares, for this session, the statements on one row of a table: select, insert, update and delete. $1 is the old image and
-- $2 the new, as fields, and $3 the old as it stands. A write returns no row unless it finds exactly the old image.
-- Planning a statement costs several times as much as running it.
CREATE FUNCTION roskva.prepare_rows(p_table text, p_columns text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    prefix  text := roskva.statement_name(p_table, p_columns);
    link    boolean := current_setting('session_replication_role') = 'replica' AND current_setting('roskva.forcing', true) IS DISTINCT FROM 'on';
    target  regclass := to_regclass(p_table);
    current text := format('roskva.signature(%L::regclass) = %L', target::oid, roskva.signature_now(target));
    s       record;
    verb    text;
    sql     text;
BEGIN
    IF link THEN
        PERFORM roskva.pin(false), set_config('plan_cache_mode', 'force_generic_plan', false);
    END IF;
    SELECT string_agg(format('t.%s OPERATOR(%s.=) ($1)%s', name, operators, field), ' AND ') FILTER (WHERE operators IS NOT NULL) AS found,
           string_agg(name, ', ') FILTER (WHERE operators IS NOT NULL) AS key,
           -- A trigger sees no value in a virtual column.
           string_agg(CASE generated WHEN 'v' THEN 'NULL::text' ELSE 't.' || name END, ', ') AS image,
           string_agg(CASE generated WHEN '' THEN 't.' || name ELSE '($1).f' || n END, ', ') AS compared,
           string_agg(name, ', ') FILTER (WHERE generated = '') AS names,
           string_agg('($2)' || field, ', ') FILTER (WHERE generated = '') AS news,
           string_agg(format('%s = ($2)%s', name, field), ', ') FILTER (WHERE generated = '' AND NOT identity) AS sets,
           string_agg(format(' AND ($1).f%1$s = ($2).f%1$s', n), '') FILTER (WHERE identity) AS kept
    INTO s FROM roskva.fields(p_table, p_columns);
    IF NOT starts_with(p_table, 'roskva.') AND NOT EXISTS (SELECT FROM roskva.tracked WHERE relation = target AND replicates) THEN
        PERFORM roskva.need_resync(roskva.gap_within(), p_table || ' has lost its trigger') WHERE link;
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('%s is not replicated', p_table);
    END IF;

    FOR verb, sql IN VALUES
        ('select', format('SELECT ROW(%s)::text FROM %s t WHERE %s FOR UPDATE', s.image, p_table, s.found)),
        ('insert', format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s WHERE %s ON CONFLICT (%s) DO NOTHING RETURNING true',
                          p_table, s.names, s.news, current, s.key)),
        -- A table that has nothing but identity columns takes no update.
        ('update', CASE WHEN s.sets IS NULL THEN 'SELECT false' ELSE
                   format('UPDATE %s t SET %s WHERE %s AND ROW(%s)::text = $3 AND %s%s RETURNING true', p_table, s.sets, s.found, s.compared, current, s.kept) END),
        ('delete', format('DELETE FROM %s t WHERE %s AND ROW(%s)::text = $3 RETURNING true', p_table, s.found, s.compared))
    LOOP
        IF EXISTS (SELECT FROM pg_prepared_statements WHERE name = prefix || verb) THEN
            EXECUTE format('DEALLOCATE %s', prefix || verb);
        END IF;
        EXECUTE format('PREPARE %1$s (roskva.fields_%2$s, roskva.fields_%2$s, text) AS %3$s', prefix || verb, roskva.width(p_columns), sql);
    END LOOP;
    -- The application's triggers can put the log out of order, so that a unique value is taken before it is freed.
    PERFORM set_config('roskva.' || prefix, CASE
        WHEN link AND EXISTS (SELECT FROM pg_index WHERE indrelid = target AND (indisunique OR indisexclusion) AND NOT indisprimary)
                  AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = target AND NOT tgisinternal AND tgname !~ '^roskva') THEN 'wary'
        ELSE 'prepared' END, NOT link);
END $$;

-- Changes one row from one image to another, of which one may be NULL. It returns false, and does nothing, if the
-- row is not as p_before says.
CREATE FUNCTION roskva.change_row(p_table text, p_columns text[], p_before bytea, p_value bytea) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    prefix text := roskva.statement_name(p_table, p_columns);
    sql    text := format('EXECUTE %s%s(%L, %L, %L)', prefix, CASE WHEN p_before IS NULL THEN 'insert' WHEN p_value IS NULL THEN 'delete' ELSE 'update' END,
                          roskva.padded(p_before, p_columns), roskva.padded(p_value, p_columns), convert_from(p_before, 'UTF8'));
    done   boolean;
BEGIN
    IF current_setting('roskva.' || prefix, true) = 'prepared' THEN
        EXECUTE sql INTO done;
    ELSIF current_setting('roskva.' || prefix, true) = 'wary' THEN
        BEGIN
            EXECUTE sql INTO done;
        EXCEPTION WHEN unique_violation OR exclusion_violation THEN
            done := false;
        END;
    ELSE
        PERFORM roskva.prepare_rows(p_table, p_columns);
        done := roskva.change_row(p_table, p_columns, p_before, p_value);
    END IF;
    RETURN done IS TRUE;
END $$;

-- Locks the row that has the key of p_image, and returns its image, or NULL.
CREATE FUNCTION roskva.lock_row(p_table text, p_columns text[], p_image bytea) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
    prefix text := roskva.statement_name(p_table, p_columns);
    image  text;
BEGIN
    IF coalesce(current_setting('roskva.' || prefix, true), '') = '' THEN
        PERFORM roskva.prepare_rows(p_table, p_columns);
    END IF;
    EXECUTE format('EXECUTE %sselect(%L, NULL, NULL)', prefix, roskva.padded(p_image, p_columns)) INTO image;
    RETURN convert_to(image, 'UTF8');
END $$;

-- Makes a row what p_value says, or deletes it, whatever it is now. Returns its image from before.
CREATE FUNCTION roskva.force_row(p_table text, p_columns text[], p_before bytea, p_value bytea) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
    found bytea := roskva.lock_row(p_table, p_columns, coalesce(p_value, p_before));
BEGIN
    IF found IS NULL AND p_value IS NULL OR roskva.change_row(p_table, p_columns, found, p_value) THEN
        RETURN found;
    END IF;
    -- The table's types have changed since the statements were prepared, or no update may change an identity column.
    PERFORM roskva.prepare_rows(p_table, p_columns);
    IF roskva.change_row(p_table, p_columns, found, p_value)
       OR roskva.change_row(p_table, p_columns, found, NULL) AND roskva.change_row(p_table, p_columns, NULL, p_value) THEN
        RETURN found;
    END IF;
    RAISE unique_violation USING MESSAGE = format('a row of %s was written meanwhile', p_table);
END $$;

-- What the row entries of some transactions add up to, from the entry at p_from on: one change for each key.
--
-- Triggers can fire in another order than the rows changed in, as when one of the application's updates the row that it
-- fired for. The sum does not depend on the order: an image that is both written and replaced drops out.
-- Applying the changes in the order of step frees a unique value before another row takes it, in all but a swap.
CREATE FUNCTION roskva.net(p_transactions roskva.transaction[], p_from pg_lsn DEFAULT '0/0')
RETURNS TABLE (id text, columns text[], key text, before bytea, value bytea, step bigint) LANGUAGE plpgsql STABLE SET jit = off AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH images AS MATERIALIZED (
        SELECT e.id, e.columns, i.image, sum(i.sign) AS sign, max(e.epoch * 2e19 + (e.lsn - '0/0')) AS place
        FROM unnest(p_transactions) t, LATERAL (
            SELECT * FROM roskva.log WHERE epoch = t.epoch AND origin_xid = t.xid AND kind = 'row' AND lsn >= p_from OFFSET 0
        ) e, LATERAL (VALUES (e.before, -1), (e.value, 1)) i (image, sign)
        WHERE i.image IS NOT NULL GROUP BY 1, 2, 3 HAVING sum(i.sign) <> 0
    ), layouts AS MATERIALIZED (
        SELECT id, columns, min(place) AS first, roskva.key_of(to_regclass(id)) AS key FROM images GROUP BY 1, 2
    ), keyed AS (
        SELECT i.*, l.first, CASE WHEN l.key = '{}' OR NOT l.key <@ columns THEN convert_from(i.image, 'UTF8') ELSE (
                   SELECT array_agg(fields[array_position(columns, name)] ORDER BY n)::text
                   FROM roskva.split(i.image, columns) s (fields), unnest(l.key) WITH ORDINALITY k (name, n)) END AS key
        FROM images i JOIN layouts l USING (id, columns)
    ), changes AS (
        -- Rows have a key in common only if the table has got another key since. None of them may be dropped.
        SELECT id, columns, first, key, max(place) AS place,
               (array_agg(image) FILTER (WHERE sign < 0))[1] AS before, (array_agg(image) FILTER (WHERE sign > 0))[1] AS value
        FROM (SELECT *, row_number() OVER (PARTITION BY id, columns, key, sign > 0) AS nth FROM keyed) k GROUP BY id, columns, first, key, nth
    )
    SELECT id COLLATE "default", columns, key, before, value, row_number() OVER (ORDER BY first, id, value IS NOT NULL, before IS NULL, place) FROM changes;
END $$;

-- What a link's transaction does when it commits. With no lsn, it applies its changes to objects. With one, it has met a row
-- there which is not as its entry expects: that entry and the later ones are summed up and applied, and the primary's rows win.
CREATE UNLOGGED TABLE roskva.late (epoch bigint NOT NULL, xid xid8 NOT NULL, lsn pg_lsn);

CREATE FUNCTION roskva.apply_late() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    late roskva.transaction[] := ARRAY[(NEW.epoch, NEW.xid)::roskva.transaction];
BEGIN
    DELETE FROM roskva.late WHERE ctid = NEW.ctid;
    IF NEW.lsn IS NULL THEN
        PERFORM roskva.apply_changes(NEW.epoch, NEW.xid);
        RETURN NULL;
    END IF;
    BEGIN
        PERFORM roskva.force_row(id, columns, before, value) FROM roskva.net(late, NEW.lsn) ORDER BY step;
    EXCEPTION WHEN unique_violation OR exclusion_violation THEN
        -- Rows have swapped a unique value.
        PERFORM roskva.force_row(id, columns, coalesce(before, value), NULL) FROM roskva.net(late, NEW.lsn);
        PERFORM roskva.force_row(id, columns, NULL, value) FROM roskva.net(late, NEW.lsn) WHERE value IS NOT NULL;
    END;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER apply AFTER INSERT ON roskva.late INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION roskva.apply_late();
ALTER TABLE roskva.late ENABLE REPLICA TRIGGER apply;

-- Lets a node's transaction write rows as a link does, with no trigger firing and no foreign key checked; or ends that.
CREATE FUNCTION roskva.as_link(p_on boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM roskva.pin(true), set_config('roskva.forcing', 'on', true),
            set_config('session_replication_role', CASE WHEN p_on THEN 'replica' ELSE 'origin' END, true);
END $$;

DO $$
BEGIN
    EXECUTE 'ALTER FUNCTION roskva.image ' || roskva.pinned_settings();
END $$;

-- +goose StatementEnd
