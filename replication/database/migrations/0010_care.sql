-- +goose Up
-- +goose StatementBegin

-- How long ago a node last logged a heartbeat or a probe, or NULL.
CREATE FUNCTION roskva.silence() RETURNS interval LANGUAGE sql SET enable_seqscan = off SET jit = off AS $$
    SELECT clock_timestamp() - at FROM roskva.log
    WHERE kind IN ('heartbeat', 'probe') AND origin = (SELECT number FROM roskva.region) ORDER BY xid DESC LIMIT 1;
$$;

-- The touches that wait to be published, counted up to p_most, and the age of the first.
CREATE FUNCTION roskva.backlog(p_most integer, OUT waiting bigint, OUT age interval) LANGUAGE sql AS $$
    SELECT count(*), coalesce(clock_timestamp() - min(at), '0') FROM (SELECT at FROM roskva.touches ORDER BY xid, at LIMIT p_most) t;
$$;

-- Transactions that have been open for longer than p_age, as far as the caller may see them.
CREATE FUNCTION roskva.long_transactions(p_age interval) RETURNS TABLE (who text, age interval, remedy text) LANGUAGE sql AS $$
    SELECT format('process %s (role %I, application %L, %s)', pid, usename, application_name, state), clock_timestamp() - xact_start,
           format('SELECT pg_terminate_backend(%s)', pid)
    FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND xact_start < clock_timestamp() - p_age AND pid <> pg_backend_pid()
    UNION ALL
    SELECT format('the prepared transaction %L', gid), clock_timestamp() - prepared, format('COMMIT or ROLLBACK PREPARED %L', gid)
    FROM pg_prepared_xacts WHERE database = current_database() AND prepared < clock_timestamp() - p_age
    ORDER BY 2 DESC LIMIT 5;
$$;

-- What dropping the schema would take with it: stored values, and objects of the application that depend on it.
CREATE FUNCTION roskva.footprint(OUT stored bigint, OUT dependents text[]) LANGUAGE sql AS $$
    SELECT (SELECT count(*) FROM roskva.objects WHERE value IS NOT NULL), ARRAY(
        SELECT DISTINCT pg_describe_object(d.classid, d.objid, d.objsubid)
        FROM pg_depend d, pg_identify_object(d.refclassid, d.refobjid, 0) used, pg_identify_object(d.classid, d.objid, 0) user_of
        WHERE d.deptype = 'n' AND d.refobjid >= 16384 AND used.schema = 'roskva'
          AND user_of.schema IS DISTINCT FROM 'roskva' AND user_of.identity !~ ' (on|for|in) (publication )?roskva($|\.)'
          AND NOT (d.classid = 'pg_trigger'::regclass AND d.refobjid IN (SELECT function FROM roskva.touchers))
        ORDER BY 1);
$$;

-- The statements that remove what is left once no table is tracked. Some cannot share a transaction.
CREATE FUNCTION roskva.uninstall_steps(p_wait interval) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('SELECT roskva.unsubscribe(%s)', peer) FROM roskva.subscriptions
    UNION ALL
    SELECT format('SELECT roskva.drop_slot(%L)', name) FROM roskva.slots
    UNION ALL
    SELECT 'DROP PUBLICATION IF EXISTS roskva'
    UNION ALL
    SELECT format('SET LOCAL lock_timeout = %s; DROP SCHEMA roskva CASCADE', greatest(1, extract(epoch FROM p_wait) * 1000)::bigint);
$$;

-- +goose StatementEnd
