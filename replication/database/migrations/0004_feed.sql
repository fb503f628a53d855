-- +goose Up
-- +goose StatementBegin

-- The entries that are visible now and were not in p_since. Of the transactions that were open then, it asks only
-- for those that have ended, since probing a large open one is slow.
CREATE FUNCTION roskva.entries_since(p_since pg_snapshot) RETURNS SETOF roskva.log LANGUAGE sql STABLE AS $$
    SELECT * FROM roskva.log
    WHERE xid >= pg_snapshot_xmax(p_since) AND xid < pg_snapshot_xmax(pg_current_snapshot())
    UNION ALL
    SELECT * FROM roskva.log
    WHERE xid = ANY (ARRAY(SELECT x FROM pg_snapshot_xip(p_since) x WHERE pg_visible_in_snapshot(x, pg_current_snapshot())));
$$;

-- One read of the feed, in one snapshot. A position is a format number, a run of the server and a snapshot.
-- The first row, of kind position or lost, has the new position as its id. Then come changes, probes and heartbeats.
CREATE FUNCTION roskva.feed(p_from text) RETURNS TABLE (kind text, id text, version bigint, at timestamptz)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    here  roskva.region := (SELECT r FROM roskva.region r);
    run   text := (SELECT format('1/%s/%s/', b.id, roskva.millis(pg_postmaster_start_time())) FROM roskva.boot b);
    since pg_snapshot;
BEGIN
    IF starts_with(p_from, run) THEN
        since := substr(p_from, length(run) + 1);
    END IF;
    id := run || pg_current_snapshot();
    IF since IS NULL OR pg_snapshot_xmin(since) < here.pruned_below THEN
        kind := 'lost';
        RETURN NEXT;
        RETURN;
    END IF;
    kind := 'position';
    RETURN NEXT;
    RETURN QUERY
        SELECT CASE WHEN e.version IS NOT NULL THEN 'change'
                    WHEN e.kind = 'heartbeat' AND e.origin = here.number THEN 'own heartbeat'
                    ELSE e.kind END,
               e.id, e.version, e.at
        FROM roskva.entries_since(since) e
        WHERE e.version IS NOT NULL OR e.kind IN ('probe', 'heartbeat');
END $$;

-- Logs a heartbeat if the fence is open, and else a probe, which stays in this region.
--
-- A heartbeat carries a snapshot. Links keep the order of commits, so whoever has the heartbeat has every
-- transaction that is visible in that snapshot.
CREATE FUNCTION roskva.pulse() RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    here smallint := (SELECT number FROM roskva.region);
    beat roskva.epoch;
    seen record;
BEGIN
    IF roskva.open_epoch() IS NULL THEN
        INSERT INTO roskva.log (epoch, origin, kind) SELECT epoch, here, 'probe' FROM roskva.epoch;
        RETURN;
    END IF;
    -- Heartbeats take turns by an advisory lock, not a row lock, so that the snapshot is taken before this
    -- transaction has an id. Then no id that it shows as ended can be given out again after a crash.
    PERFORM pg_advisory_xact_lock(roskva.fence_lock() + 1);
    SELECT pg_current_snapshot() AS snapshot, l.revision,
           EXISTS (SELECT FROM roskva.entries_since(e.snapshot) n WHERE roskva.is_data(n.kind)) AS data,
           (SELECT (last_value & roskva.no_deadline()) = roskva.no_deadline() FROM roskva.fence) AS alone
    INTO seen FROM roskva.epoch e, roskva.ledger l;
    UPDATE roskva.epoch SET
        snapshot = seen.snapshot, revision = seen.revision, mark = mark + seen.data::integer,
        floor = CASE WHEN seen.alone THEN pg_snapshot_xmin(seen.snapshot) ELSE floor END
    RETURNING * INTO beat;
    INSERT INTO roskva.log (epoch, origin, kind, detail) VALUES (beat.epoch, here, 'heartbeat', jsonb_build_object(
        'snapshot', beat.snapshot::text, 'mark', beat.mark, 'revision', beat.revision, 'floor', beat.floor::text));
END $$;

-- Deletes up to p_limit entries that ended more than p_age ago, and returns how many. It keeps all data that a
-- successor may lack, for that is what a failover would strand.
CREATE FUNCTION roskva.prune_log(p_age interval, p_limit integer) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    current roskva.epoch := (SELECT e FROM roskva.epoch e);
    below   xid8;
    gone    bigint;
BEGIN
    UPDATE roskva.region
    SET pruned_below = prune_next, prune_next = pg_snapshot_xmin(pg_current_snapshot()), prune_noted = clock_timestamp()
    WHERE prune_noted <= clock_timestamp() - p_age;
    SELECT pruned_below INTO below FROM roskva.region;
    DELETE FROM roskva.log WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM roskva.log
        WHERE xid < below AND (NOT roskva.is_data(kind)
            OR epoch = current.epoch AND origin_xid < current.floor
            OR epoch < current.epoch AND current.floor IS NOT NULL)
        LIMIT p_limit));
    GET DIAGNOSTICS gone = ROW_COUNT;
    RETURN gone;
END $$;

-- +goose StatementEnd
