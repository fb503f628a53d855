-- +goose Up
-- +goose StatementBegin

-- Exactly which transactions this database has, as {epoch: {snapshot, mark, extra}}: of each epoch, those visible
-- in the snapshot of its last heartbeat, and those listed in extra. A cut is the holdings of the region that began
-- an epoch, at that moment.
CREATE FUNCTION roskva.holdings() RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN e.epoch = 0 THEN e.cut ELSE e.cut || jsonb_build_object(e.epoch, jsonb_build_object(
        'snapshot', e.snapshot::text, 'mark', e.mark, 'extra', ARRAY(
            SELECT DISTINCT l.origin_xid::text FROM roskva.log l
            WHERE l.epoch = e.epoch AND roskva.is_data(l.kind) AND NOT pg_visible_in_snapshot(l.origin_xid, e.snapshot))))
    END FROM roskva.epoch e;
$$;

-- Whether one epoch's part of a cut has the transaction.
CREATE FUNCTION roskva.holds(p_part jsonb, p_xid xid8) RETURNS boolean LANGUAGE sql STABLE
RETURN coalesce(pg_visible_in_snapshot(p_xid, (p_part ->> 'snapshot')::pg_snapshot) OR p_part -> 'extra' ? p_xid::text, false);

-- How this database differs from a cut: how many requests it holds beyond it, and whether it lacks any within it.
-- Two heartbeats with one mark saw the same data, so missing only heartbeats is no lack.
CREATE FUNCTION roskva.compare(p_cut jsonb, OUT stranded bigint, OUT short boolean) LANGUAGE sql STABLE AS $$
    WITH mine AS MATERIALIZED (SELECT roskva.holdings() AS parts)
    SELECT (
        SELECT count(DISTINCT (l.epoch, l.origin_xid, l.request)) FROM roskva.log l
        WHERE roskva.is_data(l.kind) AND NOT roskva.holds(p_cut -> l.epoch::text, l.origin_xid)
    ), EXISTS (
        SELECT FROM mine, jsonb_each(p_cut) theirs
        WHERE coalesce((mine.parts -> theirs.key ->> 'mark')::bigint, 0) < (theirs.value ->> 'mark')::bigint
           OR EXISTS (SELECT FROM jsonb_array_elements_text(theirs.value -> 'extra') x
                      WHERE NOT roskva.holds(mine.parts -> theirs.key, x::xid8))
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
