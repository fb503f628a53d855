-- +goose Up
-- +goose StatementBegin

CREATE VIEW roskva.subscriptions AS
SELECT s.oid, s.subname, s.subenabled FROM pg_subscription s JOIN pg_database d ON d.oid = s.subdbid
WHERE d.datname = current_database() AND starts_with(s.subname::text, 'roskva_from_');

-- Applies an entry that a link brings, and keeps it in this region's log. An error makes the link wait and try again.
CREATE FUNCTION roskva.apply() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    current record;
    gap     record;
BEGIN
    IF NEW.kind = 'cut' THEN
        PERFORM pg_advisory_xact_lock(roskva.fence_lock());
    ELSE
        PERFORM pg_advisory_xact_lock_shared(roskva.fence_lock());
    END IF;
    SELECT epoch, ours INTO current FROM roskva.epoch;
    IF NEW.epoch < current.epoch THEN
        -- This database stands at a later cut, so the entry is here already or lies beyond that cut.
        RETURN NULL;
    ELSIF current.ours THEN
        RAISE EXCEPTION 'roskva: epoch % waits until this region''s nodes have closed epoch %', NEW.epoch, current.epoch;
    ELSIF (NEW.kind = 'cut') <> (NEW.epoch > current.epoch) THEN
        RAISE EXCEPTION 'roskva: this database stands in epoch %, which a % entry of epoch % does not continue',
            current.epoch, NEW.kind, NEW.epoch;
    END IF;

    CASE NEW.kind
    WHEN 'put', 'publish', 'delete' THEN
        INSERT INTO roskva.objects AS o (id, version, deleted, value)
        VALUES (NEW.id, NEW.version, NEW.kind = 'delete', NEW.value)
        ON CONFLICT (id) DO UPDATE SET version = excluded.version, deleted = excluded.deleted,
            value = CASE WHEN NOT excluded.deleted THEN coalesce(excluded.value, o.value) END;
        PERFORM pg_notify('roskva', '');
    WHEN 'receipt' THEN
        -- Each region forgets receipts by its own clock, so the key may still be here from an earlier use.
        INSERT INTO roskva.receipts (key, fingerprint, versions, at)
        VALUES (NEW.id, NEW.value, ARRAY(SELECT jsonb_array_elements_text(NEW.detail)::bigint), NEW.at)
        ON CONFLICT (key) DO UPDATE SET fingerprint = excluded.fingerprint, versions = excluded.versions, at = excluded.at;
    WHEN 'heartbeat' THEN
        UPDATE roskva.epoch SET snapshot = (NEW.detail ->> 'snapshot')::pg_snapshot, mark = (NEW.detail ->> 'mark')::bigint,
            revision = (NEW.detail ->> 'revision')::bigint, floor = (NEW.detail ->> 'floor')::xid8;
        -- A primary whose clock is ahead must not make this region look current for longer.
        NEW.at := least(NEW.at, clock_timestamp());
    WHEN 'cut' THEN
        SELECT * INTO gap FROM roskva.compare(NEW.detail -> 'cut');
        IF gap.stranded > 0 OR gap.short THEN
            RAISE EXCEPTION 'roskva: this database does not stand at the cut of epoch % (stranded: %, short: %)',
                NEW.epoch, gap.stranded, gap.short;
        END IF;
        PERFORM roskva.enter_epoch(NEW.epoch, NEW.detail, false);
    END CASE;
    NEW.xid := pg_current_xact_id();
    RETURN NEW;
END $$;

CREATE TRIGGER apply BEFORE INSERT ON roskva.log FOR EACH ROW EXECUTE FUNCTION roskva.apply();
ALTER TABLE roskva.log ENABLE REPLICA TRIGGER apply;

-- Publishes the entries that this region writes. Those that links bring are not sent on, so nothing loops.
CREATE FUNCTION roskva.create_publication() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_publication WHERE pubname = 'roskva') THEN
        EXECUTE format($q$CREATE PUBLICATION roskva FOR TABLE roskva.log WHERE (origin = %s AND kind <> 'probe')
                          WITH (publish = 'insert')$q$, (SELECT number FROM roskva.region));
    END IF;
END $$;

CREATE FUNCTION roskva.has_slot(p_slot text) RETURNS boolean LANGUAGE sql
RETURN EXISTS (SELECT FROM pg_replication_slots
               WHERE slot_name = p_slot AND database = current_database() AND wal_status IS DISTINCT FROM 'lost');

-- Drops a slot if it is there. A subscriber that is thrown off comes back at once, but then waits before the next try.
CREATE FUNCTION roskva.drop_slot(p_slot text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    FOR attempt IN 1..20 LOOP
        BEGIN
            PERFORM pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = p_slot AND database = current_database();
            RETURN;
        EXCEPTION WHEN object_in_use THEN
            PERFORM pg_terminate_backend(active_pid, 1000) FROM pg_replication_slots WHERE slot_name = p_slot AND active;
        END;
    END LOOP;
    PERFORM pg_drop_replication_slot(p_slot);
END $$;

-- Makes a slot, unless it would start later than this region's first entry: it would then skip entries silently.
CREATE FUNCTION roskva.create_slot(p_slot text) RETURNS void LANGUAGE sql AS $$
    SELECT roskva.drop_slot(p_slot) FROM roskva.region WHERE NOT has_led AND NOT roskva.has_slot(p_slot);
    SELECT pg_create_logical_replication_slot(p_slot, 'pgoutput') FROM roskva.region
    WHERE NOT has_led AND NOT roskva.has_slot(p_slot);
$$;

-- Makes the subscription, or points it at p_dsn.
CREATE FUNCTION roskva.subscribe(p_name text, p_dsn text, p_slot text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM roskva.subscriptions WHERE subname = p_name) THEN
        EXECUTE format('ALTER SUBSCRIPTION %I CONNECTION %L', p_name, p_dsn);
        RETURN;
    END IF;
    -- A subscription commits asynchronously by default, and could then forget what it has signalled.
    EXECUTE format('CREATE SUBSCRIPTION %I CONNECTION %L PUBLICATION roskva WITH (create_slot = false, slot_name = %L, '
        'copy_data = false, binary = true, synchronous_commit = on)', p_name, p_dsn, p_slot);
    -- A missing publication is only a warning, and leaves a subscription that skips everything.
    IF NOT EXISTS (SELECT FROM pg_subscription_rel r JOIN roskva.subscriptions s ON s.oid = r.srsubid WHERE s.subname = p_name) THEN
        RAISE EXCEPTION 'that database has no publication yet; start a node of its region';
    END IF;
EXCEPTION WHEN OTHERS OR query_canceled THEN
    -- Raised afresh, the error no longer quotes the statement, which has the password.
    RAISE USING MESSAGE = SQLERRM, ERRCODE = SQLSTATE;
END $$;

CREATE FUNCTION roskva.enable_subscription(p_name text, p_enabled boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM roskva.subscriptions WHERE subname = p_name AND subenabled <> p_enabled) THEN
        EXECUTE format('ALTER SUBSCRIPTION %I %s', p_name, CASE WHEN p_enabled THEN 'ENABLE' ELSE 'DISABLE' END);
    END IF;
END $$;

-- +goose StatementEnd
