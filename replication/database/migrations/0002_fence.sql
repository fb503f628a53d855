-- +goose Up
-- +goose StatementBegin

-- Milliseconds since 2025, which fit 41 bits until 2094.
CREATE FUNCTION roskva.millis(t timestamptz) RETURNS bigint LANGUAGE sql STABLE
RETURN floor(date_part('epoch', t) * 1000)::bigint - 1735689600000;

CREATE FUNCTION roskva.no_deadline() RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN (1::bigint << 41) - 1;

-- Whoever adds to the history, a writer or a link, holds this advisory lock shared. Ending an epoch takes it alone.
CREATE FUNCTION roskva.fence_lock() RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN x'726f736b76610001'::bigint;

-- The epoch in the high bits and the deadline for writes in the low 41; 0 while closed. It is a sequence because
-- a sequence ignores snapshots: a REPEATABLE READ transaction would go on seeing an old row.
CREATE SEQUENCE roskva.fence MINVALUE 0 START 0;

-- Returns the epoch in which the calling transaction may write, or NULL.
CREATE FUNCTION roskva.open_epoch() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    fence bigint;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(roskva.fence_lock());
    SELECT last_value INTO fence FROM roskva.fence;
    IF roskva.millis(clock_timestamp()) < (fence & roskva.no_deadline()) THEN
        RETURN fence >> 41;
    END IF;
    RETURN NULL;
END $$;

-- Every write calls this first. It returns the write's epoch.
CREATE FUNCTION roskva.admit() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    epoch bigint := roskva.open_epoch();
BEGIN
    IF epoch IS NULL THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'this region is fenced: it is not primary, or cannot show that it still is',
            HINT = 'Write to the primary region; dnsctl status names it.';
    END IF;
    RETURN epoch;
END $$;

-- All that the failover rules need to know of this database, at one moment.
CREATE FUNCTION roskva.read_ledger(
    OUT revision bigint, OUT record jsonb, OUT now timestamptz, OUT timeline text,
    OUT epoch bigint, OUT ours boolean, OUT heartbeat bigint, OUT horizon bigint, OUT until timestamptz
) LANGUAGE sql AS $$
    SELECT l.revision, l.record, clock_timestamp(), roskva.timeline(),
           e.epoch, e.ours, e.revision, coalesce(pg_snapshot_xmin(e.snapshot)::text::bigint, 0),
           CASE f.last_value & roskva.no_deadline() WHEN 0 THEN NULL WHEN roskva.no_deadline() THEN 'infinity'
               ELSE '2025-01-01 UTC'::timestamptz + (f.last_value & roskva.no_deadline()) * interval '1 ms' END
    FROM roskva.ledger l, roskva.epoch e, roskva.fence f;
$$;

-- Replaces the ledger and sets the fence, if the ledger is still at p_revision. The fence opens only for the epoch
-- that this region began and has not closed. A NULL p_until closes it, and 'infinity' sets no deadline.
CREATE FUNCTION roskva.store_ledger(p_revision bigint, p_record jsonb, p_epoch bigint, p_until timestamptz, p_floor bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    UPDATE roskva.ledger SET revision = revision + 1, record = p_record WHERE revision = p_revision;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    IF p_until IS NULL OR NOT EXISTS (SELECT FROM roskva.epoch WHERE epoch = p_epoch AND ours) THEN
        PERFORM setval('roskva.fence', 0);
        RETURN true;
    END IF;
    PERFORM setval('roskva.fence', (p_epoch << 41) |
        CASE WHEN isfinite(p_until) THEN roskva.millis(p_until) ELSE roskva.no_deadline() END);
    UPDATE roskva.epoch SET floor = p_floor::text::xid8 WHERE p_floor > coalesce(floor::text::bigint, 0);
    RETURN true;
END $$;

-- Ends this region's epoch for good, once every write that it admitted has ended.
CREATE FUNCTION roskva.close_epoch(p_epoch bigint) RETURNS void LANGUAGE plpgsql SET lock_timeout = '1s' AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM roskva.epoch WHERE epoch = p_epoch AND ours) THEN
        RETURN;
    END IF;
    PERFORM pg_advisory_xact_lock(roskva.fence_lock());
    UPDATE roskva.ledger SET revision = revision + 1;
    UPDATE roskva.epoch SET ours = false WHERE epoch = p_epoch;
    IF FOUND THEN
        PERFORM setval('roskva.fence', 0);
    END IF;
END $$;

-- +goose StatementEnd
