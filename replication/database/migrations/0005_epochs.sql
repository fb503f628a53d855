-- +goose Up
-- +goose StatementBegin

-- The changes of an epoch whose transactions are not visible in a snapshot of that epoch's primary. A promotion
-- waits for this, so it must not read the whole log.
CREATE FUNCTION roskva.data_outside(p_epoch bigint, p_snapshot pg_snapshot) RETURNS TABLE (origin_xid xid8, request integer)
LANGUAGE sql STABLE SET enable_seqscan = off SET jit = off AS $$
    SELECT origin_xid, request FROM (
        SELECT x, x FROM pg_snapshot_xip(p_snapshot) x
        UNION ALL
        SELECT pg_snapshot_xmax(p_snapshot), '9223372036854775807'
    ) span (first, last), LATERAL (
        SELECT origin_xid, request FROM roskva.log
        WHERE epoch = p_epoch AND origin_xid BETWEEN first AND last AND roskva.is_data(kind) OFFSET 0
    ) entry;
$$;

-- Exactly which transactions this database has, as {epoch: {snapshot, mark, extra}}: of each epoch, those visible
-- in the snapshot of its last heartbeat, and those listed in extra. A cut is the holdings of the region that began
-- an epoch, at that moment.
CREATE FUNCTION roskva.holdings() RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN e.epoch = 0 THEN e.cut ELSE e.cut || jsonb_build_object(e.epoch, jsonb_build_object(
        'snapshot', e.snapshot::text, 'mark', e.mark,
        'extra', ARRAY(SELECT DISTINCT origin_xid::text FROM roskva.data_outside(e.epoch, e.snapshot) ORDER BY 1)))
    END FROM roskva.epoch e;
$$;

-- The snapshot in one epoch's part of a cut. A part that is missing shows nothing.
CREATE FUNCTION roskva.part_snapshot(p_part jsonb) RETURNS pg_snapshot LANGUAGE sql STABLE
RETURN coalesce(p_part ->> 'snapshot', '1:1:')::pg_snapshot;

-- The transactions that a part lists beside its snapshot.
CREATE FUNCTION roskva.part_extra(p_part jsonb) RETURNS SETOF xid8 LANGUAGE sql STABLE AS $$
    SELECT jsonb_array_elements_text(p_part -> 'extra')::xid8;
$$;

-- How this database differs from a cut: how many requests it holds beyond it, and whether it lacks any within it.
-- Two heartbeats with one mark saw the same data, so missing only heartbeats is no lack.
CREATE FUNCTION roskva.compare(p_cut jsonb, OUT stranded bigint, OUT short boolean) LANGUAGE sql STABLE SET jit = off AS $$
    WITH held AS MATERIALIZED (SELECT roskva.holdings() AS parts)
    SELECT (
        SELECT count(*) FROM held, jsonb_each(held.parts) mine, LATERAL (
            SELECT DISTINCT * FROM roskva.data_outside(mine.key::bigint, roskva.part_snapshot(p_cut -> mine.key))
            WHERE origin_xid NOT IN (SELECT roskva.part_extra(p_cut -> mine.key))
        ) beyond WHERE mine.value IS DISTINCT FROM p_cut -> mine.key
    ), EXISTS (
        SELECT FROM held, jsonb_each(p_cut) theirs
        WHERE coalesce((held.parts -> theirs.key ->> 'mark')::bigint, 0) < (theirs.value ->> 'mark')::bigint OR EXISTS (
            SELECT FROM (SELECT roskva.part_extra(theirs.value) EXCEPT SELECT roskva.part_extra(held.parts -> theirs.key)) unlisted (xid),
                        roskva.part_snapshot(held.parts -> theirs.key) snapshot
            WHERE NOT pg_visible_in_snapshot(xid, snapshot))
    );
$$;

-- Moves this database into the epoch that a cut entry opens.
CREATE FUNCTION roskva.enter_epoch(p_epoch bigint, p_detail jsonb, p_ours boolean) RETURNS void LANGUAGE sql AS $$
    UPDATE roskva.epoch SET epoch = p_epoch, ours = p_ours, cut = p_detail -> 'cut',
        snapshot = (p_detail ->> 'snapshot')::pg_snapshot, mark = 0, revision = 0, floor = NULL;
$$;

-- Promotion: records the cut and makes p_epoch this region's, if the ledger is still at p_revision. From then on
-- links drop whatever else arrives of earlier epochs. It needs nothing of the old primary, and leaves the fence closed.
CREATE FUNCTION roskva.begin_epoch(p_revision bigint, p_epoch bigint) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '250ms' AS $$
DECLARE
    detail jsonb;
    here   smallint;
BEGIN
    BEGIN
        PERFORM pg_advisory_xact_lock(roskva.fence_lock());
    EXCEPTION WHEN lock_not_available THEN
        -- A link that was cut in the middle of a transaction would hold the lock until its own timeout.
        PERFORM pg_terminate_backend(w.pid) FROM pg_stat_subscription w JOIN roskva.subscriptions s ON s.oid = w.subid;
        PERFORM pg_advisory_xact_lock(roskva.fence_lock());
    END;
    -- As for a heartbeat, the snapshot is taken before this transaction has an id.
    detail := jsonb_build_object('snapshot', pg_current_snapshot()::text, 'cut', roskva.holdings());
    UPDATE roskva.ledger SET revision = revision + 1
    WHERE revision = p_revision AND EXISTS (SELECT FROM roskva.epoch WHERE epoch < p_epoch AND NOT ours);
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    UPDATE roskva.region SET has_led = true RETURNING number INTO here;
    PERFORM roskva.enter_epoch(p_epoch, detail, true);
    INSERT INTO roskva.log (epoch, origin, kind, detail) VALUES (p_epoch, here, 'cut', detail);
    RETURN true;
END $$;

-- +goose StatementEnd
