-- +goose Up
-- +goose StatementBegin

-- Logs a heartbeat, and returns what tells it from every other; NULLs if the fence is not open. Its mark would not
-- do: a primary that was restored from a backup counts marks again which the other regions have passed.
CREATE FUNCTION roskva.beat(OUT o_epoch bigint, OUT o_xid bigint, OUT o_detail jsonb)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    -- A link sends only what is flushed, and behind a pooler the application's default holds.
    PERFORM set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
    PERFORM roskva.pulse();
    SELECT epoch, origin_xid::text::bigint, detail INTO o_epoch, o_xid, o_detail FROM roskva.log
    WHERE xid = pg_current_xact_id_if_assigned() AND kind = 'heartbeat';
END $$;

-- Says whether this database follows p_epoch and has that heartbeat. Links keep the order of commits and commit
-- synchronously, so it then has on disk every transaction that committed before the heartbeat.
CREATE FUNCTION roskva.has_beat(p_epoch bigint, p_xid bigint, p_detail jsonb) RETURNS boolean
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN EXISTS (SELECT FROM roskva.epoch WHERE epoch = p_epoch AND NOT ours) AND EXISTS (
        SELECT FROM roskva.log WHERE epoch = p_epoch AND origin_xid = p_xid::text::xid8 AND kind = 'heartbeat' AND detail = p_detail);
END $$;

-- roskva.await_regions draws a ticket, and the region's leader answers it. Sequences carry both, since they ignore
-- snapshots and need no commit. Being unlogged, they give the caller no transaction id, and start again together
-- after a crash.
CREATE UNLOGGED SEQUENCE roskva.ticket MINVALUE 0 START 0;
-- Four times the last ticket that is answered, plus the outcome, which holds for the earlier tickets too:
-- 1 for regions, 2 for local, 3 for no successor.
CREATE UNLOGGED SEQUENCE roskva.ticket_answer MINVALUE 0 START 0;

-- The epoch that the fence is open for or has lapsed in, or 0. It takes no lock, so it admits nothing.
CREATE FUNCTION roskva.fence_epoch() RETURNS bigint LANGUAGE sql AS $$
    SELECT last_value >> 41 FROM roskva.fence;
$$;

-- The last ticket, if it has no answer and may get one here, with the run of the database that gave it out.
CREATE FUNCTION roskva.open_ticket() RETURNS TABLE (run text, ticket bigint) LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT b.id::text, t.last_value FROM roskva.boot b, roskva.ticket t, roskva.ticket_answer a
    WHERE b.place = roskva.place() AND t.last_value > a.last_value / 4 AND roskva.fence_epoch() > 0;
END $$;

-- Answers the tickets up to p_ticket, unless the database has crashed since p_run and gives those numbers out again.
-- An answer that comes late and replaces a later one is still true, and the rest are answered anew.
CREATE FUNCTION roskva.answer_ticket(p_run text, p_ticket bigint, p_outcome integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setval('roskva.ticket_answer', p_ticket * 4 + p_outcome) FROM roskva.boot WHERE id::text = p_run AND place = roskva.place();
END $$;

-- Waits until every successor has what committed here before the call, and returns the durability that this has:
-- regions, or local under durability_fallback. USAGE on the schema is the right to call it.
CREATE FUNCTION roskva.await_regions(timeout interval DEFAULT '10 seconds') RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    began    timestamptz := clock_timestamp();
    epoch    bigint := CASE WHEN pg_is_in_recovery() THEN 0 ELSE roskva.fence_epoch() END;
    wrote_in bigint := nullif(current_setting('roskva.wrote_in', true), '');
    moved    CONSTANT text := 'Look for the transaction in the primary region, which dnsctl status names, before you repeat it.';
    ticket   bigint;
    answer   bigint;
BEGIN
    IF timeout IS NULL OR timeout <= '0' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('roskva.await_regions: %L is no timeout', timeout),
            HINT = 'Give a positive interval, such as ''5 seconds'', or no argument.';
    ELSIF pg_current_xact_id_if_assigned() IS NOT NULL THEN
        RAISE active_sql_transaction USING
            MESSAGE = 'roskva.await_regions: this transaction has written, and no region can have that before it commits',
            HINT = 'COMMIT first, then call roskva.await_regions() on the same connection.';
    ELSIF wrote_in <> epoch AND roskva.handover_of(wrote_in) IS NOT NULL THEN
        epoch := wrote_in;
    ELSIF wrote_in <> epoch THEN
        RAISE transaction_resolution_unknown USING HINT = moved, MESSAGE = format(
            'roskva.await_regions: the outcome is unknown: this session last wrote in epoch %s, which is no longer open here', wrote_in);
    ELSIF epoch = 0 THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'roskva.await_regions: this database is not the primary',
            HINT = 'Call it on the connection that committed, in the primary region; dnsctl status names it.';
    END IF;

    -- A dump reads the two sequences at different moments, so once restored the answer may be ahead of the tickets.
    SELECT last_value INTO answer FROM roskva.ticket_answer;
    LOOP
        ticket := nextval('roskva.ticket');
        EXIT WHEN ticket > answer / 4;
    END LOOP;

    LOOP
        PERFORM pg_sleep(least(0.02, greatest(0.001, date_part('epoch', clock_timestamp() - began) / 16)));
        SELECT last_value INTO answer FROM roskva.ticket_answer;
        -- A closed epoch never opens again. So if it stands before the ticket and after the answer, the answer is of it.
        IF roskva.fence_epoch() = epoch THEN
            EXIT WHEN answer / 4 >= ticket;
        ELSIF roskva.handover_of(epoch) = 'done' THEN
            RETURN 'regions';
        ELSIF roskva.handover_of(epoch) IS NULL THEN
            RAISE transaction_resolution_unknown USING HINT = moved, MESSAGE = format(
                'roskva.await_regions: the outcome is unknown: epoch %s was closed during the wait', epoch);
        END IF;
        IF clock_timestamp() >= began + timeout THEN
            RAISE transaction_resolution_unknown USING
                MESSAGE = format('roskva.await_regions: the outcome is unknown: the other regions did not confirm within %s', timeout),
                HINT = 'The transaction is committed here, so do not repeat it. Call again; dnsctl status shows the nodes and the lag.';
        END IF;
    END LOOP;

    IF answer % 4 = 3 THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'roskva.await_regions: this region has no successor, so the transaction may be in no other',
            HINT = 'It is committed here, so do not repeat it. Call again once dnsctl status shows a successor, or set durability_fallback.';
    END IF;
    RETURN CASE answer % 4 WHEN 1 THEN 'regions' ELSE 'local' END;
END $$;

-- The database's default privileges may withhold this.
GRANT EXECUTE ON FUNCTION roskva.await_regions(interval) TO PUBLIC;

-- +goose StatementEnd
