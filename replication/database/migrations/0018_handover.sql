-- +goose Up
-- +goose StatementBegin

-- Names the oldest transaction that the fence has admitted, if that is older than p_age; or NULL. One whose age the caller
-- may not see counts only if no age is asked for.
CREATE FUNCTION roskva.long_write(p_age interval) RETURNS text LANGUAGE plpgsql SET jit = off AS $$
BEGIN
    RETURN (
        SELECT CASE WHEN l.pid IS NULL THEN 'a prepared transaction' ELSE format('process %s (role %I, application %L)', l.pid, a.usename, a.application_name) END
        FROM pg_locks l JOIN pg_database d ON d.oid = l.database LEFT JOIN pg_stat_activity a USING (pid)
        WHERE l.locktype = 'advisory' AND (l.classid::bigint << 32 | l.objid::bigint) = roskva.fence_lock() AND l.objsubid = 1 AND l.granted
          AND d.datname = current_database() AND (p_age = '0' OR l.pid IS NULL OR a.xact_start < clock_timestamp() - p_age)
        ORDER BY a.xact_start LIMIT 1);
END $$;

-- Waits for the writes that a paused fence has admitted, logs a last heartbeat with the sequences' exact values, and
-- replaces the ledger. That heartbeat bears the ledger's new revision, which no earlier one can. It ends no transaction
-- of the application's, but gives up. A serialization failure says that the ledger was no longer at p_revision.
CREATE FUNCTION roskva.seal(p_revision bigint, p_run bigint, p_record jsonb, p_patience_ms bigint) RETURNS void
LANGUAGE plpgsql SET lock_timeout = 0 SET jit = off AS $$
DECLARE
    unseen text;
BEGIN
    PERFORM set_config('lock_timeout', p_patience_ms::text, true);
    BEGIN
        PERFORM pg_advisory_xact_lock(roskva.fence_lock());
    EXCEPTION WHEN lock_not_available THEN
        RAISE lock_not_available USING MESSAGE = format('a long transaction has written to a replicated table, and did not end within %s ms: %s',
            p_patience_ms, coalesce(roskva.long_write('0'), 'it has ended since'));
    END;
    -- Such rows are in no entry yet. As a follower, this region would give up the only copy.
    SELECT now.name INTO unseen FROM roskva.shapes was JOIN roskva.shapes_now now USING (relation)
    WHERE now.replicates AND was.shape <> now.shape AND roskva.reshaped(was.shape, now.shape);
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            'rows of %s have just changed with no trigger firing, as by attaching a partition, and the other regions must resync first', unseen);
    END IF;
    PERFORM roskva.log_heartbeat(1);
    UPDATE roskva.ledger SET revision = revision + 1, record = p_record
    WHERE revision = p_revision AND p_run = roskva.this_run() AND (SELECT ours FROM roskva.epoch);
    IF NOT FOUND THEN
        RAISE serialization_failure;
    END IF;
    INSERT INTO roskva.log (epoch, origin, kind, detail) SELECT epoch, number, 'sequences', roskva.sequence_values() FROM roskva.epoch, roskva.region;
END $$;

-- How this region's handover of p_epoch stands: pending, done, or NULL. Once it is done, every successor has all of the epoch.
CREATE FUNCTION roskva.handover_of(p_epoch bigint) RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN (t ->> 'epoch')::bigint = p_epoch AND t ->> 'primary' = r.name AND t ? 'handover' THEN 'pending'
                WHEN (t ->> 'epoch')::bigint = p_epoch + 1 AND t ->> 'handed_by' = r.name THEN 'done' END
    FROM roskva.region r, roskva.ledger l, jsonb_extract_path(l.record, 'table') t;
$$;

-- +goose StatementEnd
