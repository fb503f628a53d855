-- +goose Up
-- +goose StatementBegin

-- 41 bits of the clock, 8 of counter and 4 of the region's number; always above the previous version.
CREATE FUNCTION roskva.next_version(previous bigint, region smallint) RETURNS bigint LANGUAGE sql
RETURN greatest(roskva.millis(clock_timestamp()) << 12, ((previous >> 4) + 1) << 4) | region;

-- A sweep gives a new version to every id that is LIKE a pattern, whether or not it is stored, at the cost of one
-- write: it is the object _sweep/PATTERN. An id's version is the greatest of its own and its sweeps'.
CREATE VIEW roskva.sweeps AS
SELECT substr(id, length('_sweep/') + 1) AS pattern, version FROM roskva.objects WHERE id >= '_sweep/' AND id < '_sweep0';

-- A pattern that starts with % fits the observers' records too, which are replaced only at the version that they were stored with.
CREATE FUNCTION roskva.swept(p_id text) RETURNS TABLE (version bigint) LANGUAGE sql STABLE AS $$
    SELECT coalesce(max(version), 0) FROM roskva.sweeps WHERE p_id COLLATE "C" LIKE pattern AND NOT starts_with(p_id, '_observer/');
$$;

-- Returns the version that a write of p_ids must go above. A sweep must change every version, and every later write
-- must change it again, so a sweep waits until it is the only write. Versions that are ahead of the clock are recent,
-- and so still in the log.
CREATE FUNCTION roskva.version_floor(p_ids text[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    seen    pg_snapshot;
    highest bigint;
BEGIN
    IF EXISTS (SELECT FROM unnest(p_ids) id WHERE starts_with(id, '_sweep/')) THEN
        -- Most of the log is read before the other writes are made to wait.
        SELECT pg_current_snapshot(), max(version) INTO seen, highest FROM roskva.log WHERE kind <> 'row';
        PERFORM pg_advisory_xact_lock(roskva.fence_lock() + 2);
        RETURN greatest(highest, (SELECT max(version) FROM roskva.entries_since(seen)), (SELECT max(version) FROM roskva.sweeps), 0);
    END IF;
    PERFORM pg_advisory_xact_lock_shared(roskva.fence_lock() + 2);
    RETURN (SELECT coalesce(max(version), 0) FROM roskva.sweeps);
END $$;

-- The last step of roskva.write where ids repeat. The caller has locked the objects. Each object is stored once, and the
-- log reads as if every request had had a commit of its own: so each is taken back, and settled, by itself and in order.
CREATE FUNCTION roskva.write_in_turn(
    p_request integer[], p_kind text[], p_id text[], p_value bytea[], p_key text[], p_fingerprint bytea[],
    p_answered integer[], p_epoch bigint, p_region smallint, p_floor bigint, p_strandable boolean
) RETURNS TABLE (request integer, versions bigint[]) LANGUAGE plpgsql AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH change AS (
        SELECT c.*, o.version AS found_version, o.version > 0 AND NOT o.deleted AS found_live, o.value AS found_value,
               CASE WHEN kind <> 'check' THEN
                   max(roskva.next_version(greatest(o.version, p_floor), p_region)) OVER turns + ((row_number() OVER turns - 1) << 4)
               END AS version,
               -- The change that the object has its value from, or its lack of one.
               max(position::integer) FILTER (WHERE kind IN ('put', 'delete')) OVER turns AS source
        FROM unnest(p_request, p_kind, p_id, p_value) WITH ORDINALITY c (request, kind, id, value, position),
             LATERAL (SELECT * FROM roskva.objects WHERE id = c.id LIMIT 1) o
        WHERE request <> ALL (p_answered)
        WINDOW turns AS (PARTITION BY c.id COLLATE "C" ORDER BY position)
    ), written AS (
        SELECT *, coalesce(lag(version) OVER turns, found_version) AS was,
               coalesce(lag(nullif(kind, 'check')) OVER turns <> 'delete', found_live) AS lived,
               lag(source) OVER turns AS earlier_source, lead(position) OVER turns IS NULL AS last
        FROM change WINDOW turns AS (PARTITION BY id COLLATE "C" ORDER BY position)
    ), stored AS (
        INSERT INTO roskva.objects (id, version, deleted, value)
        SELECT id, version, kind = 'delete', CASE WHEN source IS NULL THEN found_value ELSE p_value[source] END FROM written
        WHERE last AND kind <> 'check'
        ON CONFLICT (id) DO UPDATE SET version = excluded.version, deleted = excluded.deleted, value = excluded.value
    ), reply AS (
        SELECT request, array_remove(array_agg(version ORDER BY position), NULL) AS versions FROM written GROUP BY request
    ), receipt AS (
        INSERT INTO roskva.receipts (key, fingerprint, versions, at)
        SELECT p_key[request], p_fingerprint[request], versions, now() FROM reply
        WHERE p_key[request] IS NOT NULL ORDER BY 1
    ), logged AS (
        -- Entries get their lsn as they are inserted, and that is the order of the requests for a take-back and for settling.
        INSERT INTO roskva.log (epoch, origin, at, request, kind, id, version, value, was, lived, before, detail)
        SELECT p_epoch, p_region, clock_timestamp(), request, kind, id, version, value, CASE WHEN p_strandable THEN was END, CASE WHEN p_strandable THEN lived END,
               CASE WHEN NOT p_strandable OR kind = 'publish' THEN NULL WHEN earlier_source IS NULL THEN found_value ELSE p_value[earlier_source] END,
               NULL
        FROM written WHERE kind <> 'check' OR p_strandable
        UNION ALL
        SELECT p_epoch, p_region, now(), request, 'receipt', p_key[request], NULL, p_fingerprint[request], NULL, NULL, NULL, to_jsonb(versions)
        FROM reply WHERE p_key[request] IS NOT NULL
        ORDER BY request
    )
    SELECT * FROM reply;
END $$;

-- Writes many requests in one transaction, each whole or not at all.
--
-- The first five arrays have an element for each change, in the order of the requests. An id may come again only with
-- p_repeats, in a later request, and with no condition. p_expect is the version that the
-- object must have, 0 if it must not exist, -1 if it must, or NULL; a change of kind check does nothing else. The next
-- three have an element for each request: NULL if it has no idempotency key, and if it may be written in any epoch.
-- Each request gets a row: written (now or earlier), refused or key_reused. One that is written now also gets the
-- database's run, as a position begins with it.
--
-- Plans are cached from when the tables were small, so the settings keep them on the indexes.
CREATE FUNCTION roskva.write(
    p_request integer[], p_kind text[], p_id text[], p_value bytea[], p_expect bigint[],
    p_key text[], p_fingerprint bytea[], p_epoch bigint[] DEFAULT '{}', p_repeats boolean DEFAULT false
) RETURNS TABLE (request integer, outcome text, versions bigint[], in_run text)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    v_epoch       bigint := roskva.admit();
    v_region      smallint := (SELECT number FROM roskva.region);
    v_conditional boolean := cardinality(array_remove(p_expect, NULL)) > 0;
    v_strandable  boolean := NOT roskva.solitary();
    v_locks       boolean := v_conditional OR v_strandable OR p_repeats;
    v_answered    integer[] := '{}';
    v_floor       bigint := roskva.version_floor(p_id);
    v_run         text := (SELECT '1/' || id FROM roskva.boot WHERE place = roskva.place());
BEGIN
    -- Rows are always locked in the order of their ids, so two writes never deadlock. A row that does not exist
    -- cannot be locked, so it gets a placeholder with version 0.
    IF v_locks THEN
        INSERT INTO roskva.objects (id, version, deleted)
        SELECT DISTINCT ON (1) id COLLATE "C", 0, false FROM unnest(p_id) id ORDER BY 1
        ON CONFLICT (id) DO UPDATE SET version = 0 WHERE false;
    END IF;

    FOR request, outcome, versions IN
        SELECT k.request, CASE WHEN r.fingerprint = k.fingerprint THEN 'written' ELSE 'key_reused' END, r.versions
        FROM unnest(p_key, p_fingerprint) WITH ORDINALITY k (key, fingerprint, request),
             LATERAL (SELECT * FROM roskva.receipts WHERE key = k.key LIMIT 1) r
    LOOP
        v_answered := v_answered || request;
        RETURN NEXT;
    END LOOP;

    IF v_conditional THEN
        FOR request, outcome, versions IN
            SELECT DISTINCT c.request, 'refused', NULL::bigint[]
            FROM unnest(p_request, p_id, p_expect) c (request, id, expect),
                 LATERAL (SELECT * FROM roskva.objects WHERE id = c.id LIMIT 1) o, roskva.swept(c.id) s
            WHERE c.request <> ALL (v_answered) AND CASE
                WHEN p_epoch[c.request] <> v_epoch THEN true
                WHEN o.deleted OR o.version = 0 THEN c.expect <> 0
                ELSE c.expect NOT IN (greatest(o.version, s.version), -1) END
        LOOP
            v_answered := v_answered || request;
            RETURN NEXT;
        END LOOP;
    END IF;

    IF p_repeats THEN
        RETURN QUERY SELECT request, 'written', versions, v_run FROM roskva.write_in_turn(
            p_request, p_kind, p_id, p_value, p_key, p_fingerprint, v_answered, v_epoch, v_region, v_floor, v_strandable);
    ELSE
        RETURN QUERY
        WITH change AS (
            SELECT * FROM unnest(p_request, p_kind, p_id, p_value) WITH ORDINALITY c (request, kind, id, value, position)
            WHERE request <> ALL (v_answered)
        ), stored AS (
            INSERT INTO roskva.objects AS o (id, version, deleted, value)
            SELECT id, roskva.next_version(v_floor, v_region), kind = 'delete', value FROM change
            WHERE kind <> 'check' ORDER BY id COLLATE "C"
            ON CONFLICT (id) DO UPDATE SET
                version = roskva.next_version(greatest(o.version, v_floor), v_region),
                deleted = excluded.deleted,
                value = CASE WHEN NOT excluded.deleted THEN coalesce(excluded.value, o.value) END
            RETURNING id, version
        ), written AS (
            -- Only checks have no partner. A full join cannot be planned as a nested loop, which would be quadratic.
            SELECT * FROM change FULL JOIN stored USING (id)
        ), reply AS (
            SELECT request, array_remove(array_agg(version ORDER BY position), NULL) AS versions FROM written GROUP BY request
        ), receipt AS (
            -- A concurrent write with the same key fails here. Its caller tries again, and then finds the receipt.
            INSERT INTO roskva.receipts (key, fingerprint, versions, at)
            SELECT p_key[request], p_fingerprint[request], versions, now() FROM reply
            WHERE p_key[request] IS NOT NULL ORDER BY 1
        ), logged AS (
            -- This statement still sees the objects as they were, and they are locked.
            INSERT INTO roskva.log (epoch, origin, at, request, kind, id, version, value, was, lived, before, detail)
            SELECT v_epoch, v_region, clock_timestamp(), request, kind, w.id, w.version, w.value,
                   o.version, o.version > 0 AND NOT o.deleted, CASE WHEN kind <> 'publish' THEN o.value END, NULL
            FROM written w LEFT JOIN LATERAL (SELECT * FROM roskva.objects WHERE id = w.id AND v_strandable LIMIT 1) o ON true
            WHERE kind <> 'check' OR v_strandable
            UNION ALL
            SELECT v_epoch, v_region, now(), request, 'receipt', p_key[request], NULL, p_fingerprint[request], NULL, NULL, NULL, to_jsonb(versions)
            FROM reply WHERE p_key[request] IS NOT NULL
        )
        SELECT request, 'written', versions, v_run FROM reply;
    END IF;

    IF v_locks AND (v_answered <> '{}' OR 'check' = ANY (p_kind)) THEN
        DELETE FROM roskva.objects WHERE id = ANY (p_id) AND version = 0;
    END IF;
END $$;

CREATE FUNCTION roskva.get(p_id text) RETURNS TABLE (version bigint, live boolean, value bytea) LANGUAGE sql STABLE AS $$
    SELECT greatest(o.version, s.version), o.deleted IS FALSE, o.value
    FROM roskva.swept(p_id) s LEFT JOIN roskva.objects o ON o.id = p_id;
$$;

-- The version of each of p_ids, 0 if it has none.
CREATE FUNCTION roskva.versions(p_ids text[]) RETURNS TABLE (id text, version bigint) LANGUAGE sql STABLE AS $$
    SELECT id, g.version FROM unnest(p_ids) id, roskva.get(id) g;
$$;

-- The live objects among p_ids. If their values add up to more than p_bytes, they come without, and do not fit.
CREATE FUNCTION roskva.read(p_ids text[], p_bytes bigint) RETURNS TABLE (id text, version bigint, value bytea, fits boolean)
LANGUAGE sql STABLE AS $$
    SELECT id, version, CASE WHEN fits THEN value END, fits FROM (
        SELECT id, g.*, coalesce(sum(octet_length(g.value)) OVER (), 0) <= p_bytes AS fits
        FROM unnest(p_ids) id, roskva.get(id) g WHERE g.live
    ) found;
$$;

-- Up to p_limit live objects whose ids start with p_prefix and come after p_after. Such ids stand together in the
-- index, so the inner query need not know where they end. It jumps over Roskva's own, which may be many.
CREATE FUNCTION roskva.list(p_prefix text, p_after text, p_limit integer) RETURNS TABLE (id text, version bigint)
LANGUAGE sql STABLE AS $$
    SELECT id, greatest(page.version, s.version) FROM (
        (SELECT id, version FROM roskva.objects
         WHERE id >= p_prefix AND id > p_after AND id < '_' AND NOT deleted ORDER BY id LIMIT p_limit)
        UNION ALL
        (SELECT id, version FROM roskva.objects
         WHERE id >= p_prefix AND id > p_after AND id >= '`' AND NOT deleted ORDER BY id LIMIT p_limit)
        ORDER BY id LIMIT p_limit
    ) page, roskva.swept(id) s WHERE starts_with(id, p_prefix) ORDER BY id;
$$;

-- Up to p_limit records of sessions that have moved or ended, after the id p_after.
CREATE FUNCTION roskva.session_records(p_after text, p_limit integer) RETURNS TABLE (id text, version bigint, live boolean, value bytea)
LANGUAGE sql STABLE AS $$
    SELECT id, greatest(o.version, s.version), true, value FROM roskva.objects o, roskva.swept(id) s
    WHERE id >= '_session/' AND id < '_session0' AND id > p_after AND NOT deleted ORDER BY id LIMIT p_limit;
$$;

-- The application's flags, of which the routing table allows only a few.
CREATE FUNCTION roskva.flags() RETURNS TABLE (id text, version bigint, value bytea) LANGUAGE sql STABLE AS $$
    SELECT id, greatest(o.version, s.version), value FROM roskva.objects o, roskva.swept(id) s
    WHERE id >= '_flags/' AND id < '_flags0' AND NOT deleted;
$$;

-- Forgets up to p_limit receipts older than p_age, and returns how many.
CREATE FUNCTION roskva.prune_receipts(p_age interval, p_limit integer) RETURNS bigint LANGUAGE sql AS $$
    WITH gone AS (
        DELETE FROM roskva.receipts
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM roskva.receipts WHERE at < now() - p_age ORDER BY at LIMIT p_limit))
          AND (SELECT resync IS NULL FROM roskva.epoch)
        RETURNING 1
    ) SELECT count(*) FROM gone;
$$;

-- Of the p_limit tombstones after the id p_after, collects those older than p_age, with the observers' acknowledgements of
-- them. It returns where to go on, or NULL.
-- Only the primary does, and through the log, so all regions keep the same ones. The clock has long passed their versions.
CREATE FUNCTION roskva.collect_tombstones(p_age interval, p_after text, p_limit integer) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    v_epoch bigint := roskva.open_epoch();
    page    text[] := ARRAY(SELECT id FROM roskva.objects WHERE deleted AND id > p_after AND v_epoch IS NOT NULL ORDER BY id LIMIT p_limit);
    before  bigint := roskva.millis(now() - p_age) << 12;
    ids     text[] := roskva.unobserved(ARRAY(SELECT id FROM roskva.objects WHERE id = ANY (page) AND version < before), before);
BEGIN
    WITH gone AS (
        DELETE FROM roskva.objects WHERE id = ANY (ARRAY(
            SELECT id FROM roskva.objects WHERE id = ANY (ids) AND deleted AND version < before FOR UPDATE SKIP LOCKED))
        RETURNING id, version
    ), logged AS (
        INSERT INTO roskva.log (epoch, origin, kind, id, was, lived) SELECT v_epoch, number, 'forget', id, version, false FROM gone, roskva.region
    )
    SELECT array_agg(roskva.ack_id(life, id)) INTO ids FROM gone, roskva.observers;
    PERFORM roskva.forget_acks(v_epoch, ids);
    RETURN page[p_limit];
END $$;

-- +goose StatementEnd
