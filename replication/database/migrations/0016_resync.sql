-- +goose Up
-- +goose StatementBegin

-- The tables that regions share, with the columns that are copied and a guess at the number of rows.
CREATE FUNCTION roskva.shared_tables() RETURNS TABLE (name text, columns text[], key text[], templates text[], estimate bigint)
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT roskva.name_of(relation),
           ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum),
           roskva.key_of(relation), templates,
           (SELECT sum(greatest(reltuples, pg_stat_get_live_tuples(oid)))::bigint FROM pg_class
            WHERE relkind = 'r' AND oid IN (SELECT member FROM roskva.tracked_parts WHERE root = relation UNION SELECT relation))
    FROM (SELECT unnest('{roskva.objects,roskva.receipts,roskva.outcomes,roskva.parked}'::regclass[]), NULL
          UNION ALL
          SELECT relation, templates FROM roskva.tracked WHERE replicates) shared (relation, templates)
    ORDER BY templates IS NOT NULL, 1;
$$;

-- Says why this database cannot take the rows of another's shared tables, or NULL.
CREATE FUNCTION roskva.first_misfit(p_tables jsonb) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT why FROM jsonb_to_recordset(p_tables) t (name text, columns text[], key text[]), roskva.misfit(name, columns, key) why
    WHERE why IS NOT NULL LIMIT 1;
$$;

-- Names the collations of a table's key, or is NULL if it has none.
CREATE FUNCTION roskva.sorting_of(p_table regclass) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT string_agg(CASE collprovider WHEN 'd' THEN coalesce(to_jsonb(d) ->> 'datlocale', to_jsonb(d) ->> 'daticulocale', datcollate) ELSE collname END,
                      ', ' ORDER BY attname)
    FROM pg_attribute JOIN pg_collation c ON c.oid = attcollation JOIN pg_database d ON datname = current_database()
    WHERE attrelid = p_table AND attname = ANY (roskva.key_of(p_table));
$$;

-- One spelling for the names that a collation has on different systems.
CREATE FUNCTION roskva.plain_sorting(p_sorting text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN regexp_replace(regexp_replace(lower(p_sorting), '\.utf-?8', '', 'g'), '\m(posix|ucs_basic|pg_c_utf8)\M', 'c', 'g');

-- Says what else would stop a resync from a database with those tables, each with its sorting, or NULL. They must fit.
CREATE FUNCTION roskva.first_obstacle(p_tables jsonb) RETURNS text LANGUAGE plpgsql STABLE SET jit = off AS $$
DECLARE
    t    record;
    hint text;
BEGIN
    FOR t IN SELECT name, sorting AS theirs, roskva.sorting_of(to_regclass(name)) AS ours
             FROM jsonb_to_recordset(p_tables) x (name text, sorting text) WHERE NOT starts_with(name, 'roskva.') LOOP
        PERFORM roskva.plan_replicating(to_regclass(t.name));
        -- A range of keys must mean the same rows in both.
        IF roskva.plain_sorting(t.ours) <> roskva.plain_sorting(t.theirs) THEN
            RETURN format('the key of its table %s has the collation %s, and the primary''s has %s. Give its columns the same COLLATE in every region',
                          t.name, t.ours, t.theirs);
        END IF;
    END LOOP;
    RETURN NULL;
EXCEPTION WHEN invalid_table_definition OR insufficient_privilege THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN concat_ws('. ', SQLERRM, nullif(rtrim(hint, '.'), ''));
END $$;

-- What status shows of the links and the data. The Go type link.Survey explains the columns.
CREATE FUNCTION roskva.survey_links(p_named integer, OUT retained jsonb, OUT conflicts bigint, OUT unreplicated text[], OUT unreplicated_count integer,
                                   OUT long_write text)
LANGUAGE plpgsql SET jit = off AS $$
BEGIN
    SELECT coalesce(jsonb_object_agg(peer, coalesce(s.retained, 0)), '{}') INTO retained FROM roskva.slots s FULL JOIN roskva.subscriptions USING (peer);
    long_write := coalesce(roskva.long_write('1 second'), '');
    SELECT count(*) INTO conflicts FROM roskva.outcomes WHERE outcome = 'parked';
    SELECT (array_agg(relation::text ORDER BY nspname, relname))[:p_named], count(*) INTO unreplicated, unreplicated_count
    FROM roskva.application_tables WHERE NOT replicates;
END $$;

-- The pieces of SQL for a range of a table's keys. A bound is the text of each key column; p_after and p_upto are
-- the SQL for the two bounds, or NULL where there is none.
CREATE FUNCTION roskva.range_sql(
    p_table text, p_columns text[], p_after text, p_upto text,
    OUT image text, OUT key text, OUT bound text, OUT within text
) LANGUAGE sql STABLE AS $$
    SELECT format('convert_to(ROW(%s)::text, ''UTF8'')', (SELECT string_agg('t.' || name, ', ') FROM roskva.fields(p_table, p_columns))),
           key, format('ARRAY[%s]::text', texts),
           concat_ws(' AND ', 'true', CASE WHEN p_after IS NOT NULL THEN format('(%s) OPERATOR(%s.>) (%s)', key, operators, after) END,
                     CASE WHEN p_upto IS NOT NULL THEN format('(%s) OPERATOR(%s.<=) (%s)', key, operators, upto) END)
    FROM (SELECT string_agg('t.' || quote_ident(name), ', ' ORDER BY place) AS key, min(operators::text) AS operators,
                 string_agg(format('concat(t.%I)', name), ', ' ORDER BY place) AS texts,
                 string_agg(format('(%s::text[])[%s]::%s', p_after, place, type), ', ' ORDER BY place) AS after,
                 string_agg(format('(%s::text[])[%s]::%s', p_upto, place, type), ', ' ORDER BY place) AS upto
          FROM roskva.keys WHERE relation = p_table::regclass) k;
$$;

-- The source's side: cuts the rows after a bound into up to p_count ranges of p_rows each, with their digests.
CREATE FUNCTION roskva.cut_ranges(p_table text, p_columns text[], p_after text, p_rows integer, p_count integer)
RETURNS TABLE (upto text, rows bigint, digest bytea) LANGUAGE plpgsql STABLE AS $$
DECLARE
    s record := roskva.range_sql(p_table, p_columns, CASE WHEN p_after IS NOT NULL THEN '$1' END, NULL);
BEGIN
    RETURN QUERY EXECUTE format($q$
        SELECT max(bound) FILTER (WHERE last), count(*), substr(sha256(string_agg(hash, '' ORDER BY n)), 1, 16) FROM (
            SELECT n, hash, n %% $2 = $2 - 1 AS last, CASE WHEN n %% $2 = $2 - 1 THEN bound END AS bound FROM (
                SELECT row_number() OVER () - 1 AS n, * FROM (
                    SELECT sha256(%s) AS hash, %s AS bound FROM %s t WHERE %s ORDER BY %s LIMIT $2 * $3
                ) page
            ) numbered
        ) ranges GROUP BY n / $2 ORDER BY n / $2$q$, s.image, s.bound, p_table, s.within, s.key) USING p_after, p_rows, p_count;
END $$;

-- The other side: the digest of each range, from p_after up to each of p_bounds in turn. Only the first may have no
-- lower bound, and only the last no upper one. An empty range has no digest.
--
-- It looks at one row more than the source has in a range, which is enough to differ.
CREATE FUNCTION roskva.digest_ranges(p_table text, p_columns text[], p_after text, p_bounds text[], p_rows integer) RETURNS SETOF bytea
LANGUAGE plpgsql STABLE AS $$
DECLARE
    part record;
    s    record;
BEGIN
    FOR part IN
        SELECT after IS NOT NULL AS has_after, upto IS NOT NULL AS has_upto, array_agg(after ORDER BY n) AS afters, array_agg(upto ORDER BY n) AS uptos
        FROM (SELECT n, upto, lag(upto, 1, p_after) OVER (ORDER BY n) AS after FROM unnest(p_bounds) WITH ORDINALITY b (upto, n)) r
        GROUP BY 1, 2 ORDER BY min(n)
    LOOP
        s := roskva.range_sql(p_table, p_columns, CASE WHEN part.has_after THEN 'r.after' END, CASE WHEN part.has_upto THEN 'r.upto' END);
        RETURN QUERY EXECUTE format($q$
            SELECT (SELECT substr(sha256(string_agg(hash, '')), 1, 16)
                    FROM (SELECT sha256(%s) AS hash FROM %s t WHERE %s ORDER BY %s LIMIT $3 + 1) hashes)
            FROM unnest($1, $2) WITH ORDINALITY r (after, upto, n) ORDER BY n$q$, s.image, p_table, s.within, s.key)
        USING part.afters, part.uptos, p_rows;
    END LOOP;
END $$;

-- The rows of a range, in order, each with its key as a bound.
CREATE FUNCTION roskva.read_range(p_table text, p_columns text[], p_after text, p_upto text) RETURNS TABLE (key text, image bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    s record := roskva.range_sql(p_table, p_columns, CASE WHEN p_after IS NOT NULL THEN '$1' END, CASE WHEN p_upto IS NOT NULL THEN '$2' END);
BEGIN
    RETURN QUERY EXECUTE format('SELECT %s, %s FROM %s t WHERE %s ORDER BY %s', s.bound, s.image, p_table, s.within, s.key) USING p_after, p_upto;
END $$;

-- Deletes the first p_rows rows of a range. It returns the bound that it got to, or NULL if there were fewer.
CREATE FUNCTION roskva.clear_range(p_table text, p_columns text[], p_after text, p_upto text, p_rows integer) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    s       record := roskva.range_sql(p_table, p_columns, CASE WHEN p_after IS NOT NULL THEN '$1' END, CASE WHEN p_upto IS NOT NULL THEN '$2' END);
    reached text;
BEGIN
    EXECUTE format('SELECT %s FROM %s t WHERE %s ORDER BY %s OFFSET $3 - 1 LIMIT 1', s.bound, p_table, s.within, s.key)
    INTO reached USING p_after, p_upto, p_rows;
    IF reached IS NOT NULL THEN
        s := roskva.range_sql(p_table, p_columns, CASE WHEN p_after IS NOT NULL THEN '$1' END, '$2');
    END IF;
    EXECUTE format('DELETE FROM %s t WHERE %s', p_table, s.within) USING p_after, coalesce(reached, p_upto);
    RETURN reached;
END $$;

-- Inserts rows. With p_yield it returns false, and inserts none, if a row that is yet to be replaced has one of their
-- unique values.
CREATE FUNCTION roskva.insert_rows(p_table text, p_columns text[], p_images bytea[], p_yield boolean) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE (SELECT format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM (SELECT roskva.padded(image, $2)::roskva.fields_%s AS f '
                           'FROM unnest($1) image OFFSET 0) i', p_table, string_agg(name, ', '), string_agg('(i.f)' || field, ', '), roskva.width(p_columns))
             FROM roskva.fields(p_table, p_columns) WHERE generated = '') USING p_images, p_columns;
    RETURN true;
EXCEPTION WHEN unique_violation OR exclusion_violation THEN
    IF NOT p_yield THEN
        RAISE;
    END IF;
    RETURN false;
END $$;

-- Keeps the shared tables from being rewritten, which would make them look empty to the snapshot that is taken next.
-- To wait for one while it holds another could deadlock a migration.
CREATE FUNCTION roskva.lock_sql() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('LOCK TABLE %s IN ACCESS SHARE MODE NOWAIT', string_agg(name, ', ')) FROM roskva.shared_tables();
$$;

-- Those locks would hold up a migration, and the application behind it. The reader gives way instead.
CREATE FUNCTION roskva.give_way() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_locks WHERE NOT granted AND locktype = 'relation' AND pg_backend_pid() = ANY (pg_blocking_pids(pid))) THEN
        RAISE lock_not_available USING MESSAGE = 'it gave way to a statement that alters a replicated table';
    END IF;
END $$;

-- Where in the history the caller's snapshot stands, in the form of roskva.epoch.
CREATE FUNCTION roskva.resync_point() RETURNS jsonb LANGUAGE sql AS $$
    SELECT to_jsonb(e) || jsonb_build_object('snapshot', pg_current_snapshot()::text, 'sequences', roskva.sequence_values(),
        'mark', mark + (SELECT count(*) FROM roskva.transactions(epoch, snapshot, pg_current_snapshot())))
    FROM roskva.epoch e;
$$;

-- Gives up this database's place in the history, once it has set aside what the primary does not have. From here on the
-- region cannot take over. It returns the name of the resync; an earlier one that is still at work then fails.
CREATE FUNCTION roskva.begin_resync(p_epoch bigint, p_holdings jsonb) RETURNS uuid LANGUAGE plpgsql SET lock_timeout = '1s' AS $$
DECLARE
    current roskva.epoch;
    name    uuid := gen_random_uuid();
BEGIN
    PERFORM roskva.shut_out('250ms') FROM roskva.epoch WHERE NOT ours;
    SELECT * INTO current FROM roskva.epoch;
    IF current.ours OR current.epoch > p_epoch THEN
        RAISE EXCEPTION 'this region has moved on to epoch %', current.epoch;
    END IF;
    -- Every successor had what lies below the floor. A primary that lacks some of it has come from an old backup.
    IF current.floor > pg_snapshot_xmin(roskva.part_snapshot(p_holdings -> current.epoch::text)) AND (roskva.compare(p_holdings)).unlogged > 0 THEN
        RAISE SQLSTATE 'RK001' USING MESSAGE = 'its database has writes that the primary has lost, and they are too old to be handed over',
            HINT = 'Save what you need from it. To give them up, stop its nodes, run roskva uninstall on it, and start them again.';
    END IF;
    PERFORM roskva.set_aside(t) FROM roskva.beyond(p_holdings) t WHERE epoch < p_epoch;
    UPDATE roskva.epoch SET epoch = p_epoch, resync = name, linked = false, cut = '{}', snapshot = '1:1:', mark = 0, revision = 0, floor = NULL;
    TRUNCATE roskva.log;
    UPDATE roskva.region SET pruned_epoch = 0, pruned_xid = '0';
    PERFORM setval('roskva.gap', roskva.gap_within()), roskva.reset_feed();
    RETURN name;
END $$;

-- Begins each of a resync's transactions.
CREATE FUNCTION roskva.resume_resync(p_name uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(roskva.fence_lock());
    IF NOT EXISTS (SELECT FROM roskva.epoch WHERE resync = p_name) THEN
        RAISE EXCEPTION 'another node has taken the resync over, or a table was changed under it';
    END IF;
    -- The last transaction's commit makes all of them durable.
    PERFORM roskva.as_link(true), set_config('synchronous_commit', 'off', true);
END $$;

-- Replicates a table as the primary does; or, with no templates, only signals it from now on.
CREATE FUNCTION roskva.adopt_table(p_table regclass, p_templates text[]) RETURNS void LANGUAGE sql AS $$
    SELECT roskva.plan_replicating(p_table) WHERE p_templates IS NOT NULL;
    SELECT roskva.put_triggers(p_table, coalesce(p_templates, (SELECT templates FROM roskva.tracked WHERE relation = p_table)),
                               p_templates IS NOT NULL, '5 seconds');
$$;

-- Takes the place in the history at which the copy was made. The link then skips what is visible in its snapshot.
CREATE FUNCTION roskva.finish_resync(p_name uuid, p_point jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE roskva.epoch e SET (epoch, cut, snapshot, mark, revision, signalled_epoch, signalled, copied, linked, resync) =
        (p.epoch, p.cut, p.snapshot, p.mark, p.revision, p.signalled_epoch, p.signalled, pg_snapshot_xmax(p.snapshot), true, NULL)
    FROM jsonb_populate_record(NULL::roskva.epoch, p_point) p WHERE e.resync = p_name AND e.epoch = p.epoch;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'another node has taken the resync over, a table was changed under it, or another epoch has begun';
    END IF;
    PERFORM roskva.raise_sequences(p_point -> 'sequences'), roskva.reset_feed(), setval('roskva.gap', 0);
END $$;

-- A database's default privileges may withhold these. USAGE on the schema is what lets a role in.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA roskva TO PUBLIC;

-- +goose StatementEnd
