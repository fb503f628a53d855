-- +goose Up
-- +goose StatementBegin

-- The transactions of an epoch that changed data, and are not visible in p_since; with p_until, only those visible in
-- that. Both are snapshots of the epoch's primary. Heartbeats and promotions wait for this, so it takes one step for
-- each transaction, however large that is, and never looks at one that is known to be open.
CREATE FUNCTION roskva.transactions(p_epoch bigint, p_since pg_snapshot, p_until pg_snapshot DEFAULT NULL) RETURNS SETOF xid8
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    stop xid8 := coalesce(pg_snapshot_xmax(p_until), '9223372036854775807');
BEGIN
    RETURN QUERY
        WITH RECURSIVE later (x) AS (
            (SELECT origin_xid FROM roskva.log
             WHERE epoch = p_epoch AND origin_xid >= pg_snapshot_xmax(p_since) AND origin_xid < stop AND roskva.is_data(kind)
             ORDER BY origin_xid LIMIT 1)
            UNION ALL
            SELECT (SELECT origin_xid FROM roskva.log WHERE epoch = p_epoch AND origin_xid > x AND origin_xid < stop AND roskva.is_data(kind)
                    ORDER BY origin_xid LIMIT 1)
            FROM later WHERE x IS NOT NULL
        )
        SELECT x FROM later WHERE x IS NOT NULL AND pg_visible_in_snapshot(x, p_until) IS NOT FALSE
        UNION ALL
        SELECT x FROM pg_snapshot_xip(p_since) x WHERE CASE WHEN pg_visible_in_snapshot(x, p_until) IS NOT FALSE THEN
            (SELECT true FROM roskva.log WHERE epoch = p_epoch AND origin_xid = x AND roskva.is_data(kind) LIMIT 1) END;
END $$;

-- Exactly which transactions this database has, as {epoch: {snapshot, mark, extra}}: of each epoch, those visible
-- in the snapshot of its last heartbeat, and those listed in extra. A cut is the holdings of the region that began
-- an epoch, at that moment.
CREATE FUNCTION roskva.holdings() RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN e.epoch = 0 THEN e.cut ELSE e.cut || jsonb_build_object(e.epoch, jsonb_build_object(
        'snapshot', e.snapshot::text, 'mark', e.mark,
        'extra', ARRAY(SELECT x::text FROM roskva.transactions(e.epoch, e.snapshot) x ORDER BY x)))
    END FROM roskva.epoch e;
$$;

-- The snapshot in one epoch's part of a cut. A part that is missing shows nothing.
CREATE FUNCTION roskva.part_snapshot(p_part jsonb) RETURNS pg_snapshot LANGUAGE sql STABLE
RETURN coalesce(p_part ->> 'snapshot', '1:1:')::pg_snapshot;

-- The transactions that a part lists beside its snapshot.
CREATE FUNCTION roskva.part_extra(p_part jsonb) RETURNS SETOF xid8 LANGUAGE sql STABLE AS $$
    SELECT jsonb_array_elements_text(p_part -> 'extra')::xid8;
$$;

-- How many transactions a part stands for.
CREATE FUNCTION roskva.part_size(p_part jsonb) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN coalesce((p_part ->> 'mark')::bigint + jsonb_array_length(p_part -> 'extra'), 0);

CREATE TYPE roskva.transaction AS (epoch bigint, xid xid8);

-- The transactions that this database's log has whole, and that are not among p_holdings.
CREATE FUNCTION roskva.beyond(p_holdings jsonb) RETURNS SETOF roskva.transaction LANGUAGE sql STABLE SET jit = off AS $$
    SELECT mine.key::bigint, x
    FROM roskva.region r, jsonb_each(roskva.holdings()) mine, LATERAL (
        SELECT roskva.transactions(mine.key::bigint, roskva.part_snapshot(p_holdings -> mine.key))
        EXCEPT SELECT roskva.part_extra(p_holdings -> mine.key)
    ) outside (x)
    WHERE mine.value IS DISTINCT FROM p_holdings -> mine.key AND (mine.key::bigint, x) > (r.pruned_epoch, r.pruned_xid);
$$;

-- How this database differs from a cut, in transactions: those beyond it, those within it that it lacks, and those
-- beyond it that its log does not show.
CREATE FUNCTION roskva.compare(p_cut jsonb, OUT stranded bigint, OUT lacking bigint, OUT unlogged bigint)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT coalesce(sum(stranded), 0), coalesce(sum(greatest(0, difference)), 0), coalesce(sum(greatest(0, -difference)), 0)
    FROM jsonb_each(roskva.holdings()) mine FULL JOIN jsonb_each(p_cut) theirs USING (key)
    LEFT JOIN (SELECT epoch::text AS key, count(*) AS stranded FROM roskva.beyond(p_cut) GROUP BY epoch) beyond USING (key),
    LATERAL (SELECT roskva.part_size(theirs.value) - roskva.part_size(mine.value) + coalesce(stranded, 0)) d (difference);
$$;

-- Moves this database into the epoch that a cut entry opens.
CREATE FUNCTION roskva.enter_epoch(p_epoch bigint, p_detail jsonb, p_linked boolean) RETURNS void LANGUAGE sql AS $$
    UPDATE roskva.epoch SET epoch = p_epoch, linked = p_linked, cut = p_detail -> 'cut', snapshot = roskva.part_snapshot(p_detail),
        mark = 0, revision = 0, floor = NULL, copied = CASE WHEN copied IS NOT NULL THEN '0'::xid8 END;
$$;

-- Promotion: records the cut and makes p_epoch this region's, if the ledger is still at p_revision. From then on
-- links drop whatever else arrives of earlier epochs. It needs nothing of the old primary, and leaves the fence closed.
-- p_whole says that this database has all of the epoch before, so its sequences need no gap.
CREATE FUNCTION roskva.begin_epoch(p_revision bigint, p_epoch bigint, p_whole boolean) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '250ms' AS $$
DECLARE
    detail jsonb;
    former bigint;
BEGIN
    IF NOT EXISTS (SELECT FROM roskva.epoch WHERE epoch < p_epoch AND NOT ours) THEN
        RETURN false;
    END IF;
    PERFORM roskva.shut_out('250ms');
    -- As for a heartbeat, the snapshot is taken before this transaction has an id.
    SELECT jsonb_build_object('snapshot', pg_current_snapshot()::text, 'cut', roskva.holdings()), epoch INTO detail, former FROM roskva.epoch;
    UPDATE roskva.ledger SET revision = revision + 1
    WHERE revision = p_revision AND NOT EXISTS (SELECT FROM roskva.lost) AND EXISTS (
        SELECT FROM roskva.epoch, roskva.gap WHERE epoch < p_epoch AND NOT ours AND resync IS NULL AND last_value < roskva.gap_within());
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM roskva.enter_epoch(p_epoch, detail, true);
    UPDATE roskva.epoch SET ours = true, timeline = roskva.timeline();
    INSERT INTO roskva.log (epoch, origin, kind, detail) SELECT p_epoch, number, 'cut', detail FROM roskva.region;
    DELETE FROM roskva.collector;
    PERFORM roskva.skip_sequences(p_epoch, p_epoch - former) WHERE former > 0 AND NOT p_whole;
    PERFORM setval('roskva.gap', 0), setval('roskva.run', roskva.this_run());
    RETURN true;
END $$;

-- +goose StatementEnd
