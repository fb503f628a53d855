-- +goose Up
-- +goose StatementBegin

-- What the application's transactions have changed, until a node has published it. They only append here. The table
-- has no sequence, which would change their lastval(), and no unique index, which could make them wait.
CREATE TABLE roskva.touches (
    xid      xid8 NOT NULL DEFAULT pg_current_xact_id(),
    at       timestamptz NOT NULL DEFAULT clock_timestamp(),
    ids      text[],
    patterns text[]  -- to sweep
) WITH (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0.01);
CREATE INDEX ON roskva.touches (xid, at);
-- Without this, a publication FOR ALL TABLES of the application's would forbid deletes.
ALTER TABLE roskva.touches REPLICA IDENTITY FULL;

CREATE FUNCTION roskva.is_id(p_id text, p_bytes integer) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN (p_id ~ '^[^_]' AND p_id !~ '[\u0001-\u001f\u007f-\u009f]' AND octet_length(p_id) <= p_bytes) IS TRUE;

-- Signals an id if, and only if, the calling transaction commits. USAGE on the schema is the right to call it.
CREATE FUNCTION roskva.publish(id text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    most integer := coalesce((SELECT id_bytes FROM roskva.region), 1024);
BEGIN
    IF NOT roskva.is_id(id, most) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('roskva.publish: %L is no id', left(id, 80)),
            HINT = format('An id has 1 to %s bytes and no control character, and does not start with _.', most);
    END IF;
    INSERT INTO roskva.touches (ids) VALUES (ARRAY[id]);
END $$;

-- The version of an id in this database, or 0. A read replica that has it also has the changes that it stands for.
CREATE FUNCTION roskva.version(id text) RETURNS bigint
LANGUAGE sql STABLE STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT version FROM roskva.get($1);
$$;

CREATE TYPE roskva.touch AS (xid bigint, at timestamptz, ids text[], patterns text[]);

-- An id past the limit comes cut short but still past it, so that a reader's memory is bounded.
CREATE FUNCTION roskva.cut_ids(p_ids text[], p_bytes integer) RETURNS text[] LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY(SELECT left(id, p_bytes + 1) FROM unnest(p_ids) id WHERE id IS NOT NULL);
$$;

-- Touches come in order, and those with equal keys together, so that a range of keys names what was read.
CREATE FUNCTION roskva.touches_after(p_xid bigint, p_at timestamptz, p_limit integer, p_bytes integer) RETURNS SETOF roskva.touch
LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
    SELECT xid::text::bigint, at, roskva.cut_ids(ids, p_bytes), patterns FROM (
        SELECT * FROM roskva.touches WHERE (xid, at) > (p_xid::text::xid8, p_at) ORDER BY xid, at FETCH FIRST p_limit ROWS WITH TIES
    ) page ORDER BY page.xid, page.at;
$$;

-- The first touches of the transactions that have ended since p_from, which is a position as in the feed. Like the
-- feed, it never looks at an open transaction twice. The first row has the new position as its only id, and -1 as its
-- xid if p_from means nothing here.
CREATE FUNCTION roskva.touches_since(p_from text, p_limit integer, p_bytes integer) RETURNS SETOF roskva.touch
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    since pg_snapshot := roskva.snapshot_at(p_from);
BEGIN
    RETURN NEXT (CASE WHEN since IS NULL THEN -1 ELSE 0 END, now(), ARRAY[coalesce(roskva.position(), '')], NULL)::roskva.touch;
    RETURN QUERY
        SELECT xid::text::bigint, at, roskva.cut_ids(ids, p_bytes), patterns FROM (
            SELECT * FROM (
                (SELECT * FROM roskva.touches WHERE xid = ANY (roskva.ended_since(since))
                 ORDER BY xid, at FETCH FIRST p_limit ROWS WITH TIES)
                UNION ALL
                (SELECT * FROM roskva.touches WHERE xid >= pg_snapshot_xmax(since) AND xid < pg_snapshot_xmax(pg_current_snapshot())
                 ORDER BY xid, at FETCH FIRST p_limit ROWS WITH TIES)
            ) fresh ORDER BY xid, at FETCH FIRST p_limit ROWS WITH TIES
        ) page ORDER BY page.xid, page.at;
END $$;

-- Deletes the touches of each transaction in p_xids between two times, and touches p_patterns anew.
CREATE FUNCTION roskva.forget_touches(p_xids bigint[], p_first timestamptz[], p_last timestamptz[], p_patterns text[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    -- If a crash undoes this, the ids are only signalled again.
    PERFORM set_config('synchronous_commit', 'off', true);
    DELETE FROM roskva.touches WHERE ctid = ANY (ARRAY(
        SELECT t.ctid FROM unnest(p_xids, p_first, p_last) done (xid, first, last),
             LATERAL (SELECT ctid FROM roskva.touches
                      WHERE xid = done.xid::text::xid8 AND at BETWEEN done.first AND done.last OFFSET 0) t));
    INSERT INTO roskva.touches (patterns) SELECT p_patterns WHERE cardinality(p_patterns) > 0;
END $$;

-- +goose StatementEnd
