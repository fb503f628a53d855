-- +goose Up
-- +goose StatementBegin

-- The triggers are the only record of what is tracked, so it follows a table through renames, dumps and drops.
CREATE VIEW roskva.touchers AS
SELECT oid::regproc AS function, ARRAY(SELECT json_array_elements_text(substring(prosrc FROM '^-- ([^\r\n]*)')::json)) AS templates,
       prosrc ~ '^[^\r\n]*[\r\n]+-- replicates' AS replicates
FROM pg_proc WHERE pronamespace = 'roskva'::regnamespace AND prorettype = 'trigger'::regtype AND proname ~ '^touch_[0-9a-f]+$';

CREATE VIEW roskva.tracked AS
SELECT t.tgrelid::regclass AS relation, f.templates, f.function, f.replicates
FROM pg_trigger t JOIN roskva.touchers f ON f.function = t.tgfoid WHERE t.tgname = 'roskva' AND t.tgparentid = 0;
GRANT SELECT ON roskva.tracked, roskva.columns TO PUBLIC;

-- Each tracked table, and its partitions. It reads only catalogs, so it takes no lock on them.
CREATE VIEW roskva.tracked_parts AS
WITH RECURSIVE part AS (
    SELECT relation AS root, relation::oid AS member FROM roskva.tracked
    UNION ALL
    SELECT root, i.inhrelid FROM part JOIN pg_inherits i ON i.inhparent = part.member
)
SELECT root, member::regclass, c.relfilenode, t.tgenabled IN ('O', 'A') IS TRUE AS fires, t.xmin AS trigger_xid
FROM part JOIN pg_class c ON c.oid = member LEFT JOIN pg_trigger t ON t.tgrelid = member AND t.tgname = 'roskva';

-- Rows also change with no trigger firing: a partition is attached, detached or truncated, the trigger is disabled for
-- a while, or the table is dropped or comes back from a dump. Each changes a table's shape.
--
-- A replicated table also has a layout: its name, its key, and the transaction that last altered each column. A change
-- to that may leave the regions with different rows, as by a default of now(), so they compare the table afterwards.
CREATE TABLE roskva.shapes (
    relation   oid PRIMARY KEY,
    name       text NOT NULL,
    replicates boolean NOT NULL,
    patterns   text[] NOT NULL,
    shape      jsonb NOT NULL,
    layout     text,
    -- Names the last change of layout. It is NULL if there was none since the table became replicated.
    altered    uuid
);

CREATE VIEW roskva.shapes_now AS
SELECT t.relation::oid, name, t.replicates, roskva.template_patterns(t.templates) AS patterns, s.shape,
       CASE WHEN t.replicates THEN concat_ws(' ', name,
           (SELECT indkey::text FROM pg_index WHERE indrelid = t.relation AND indisprimary),
           (SELECT string_agg(xmin::text, ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = t.relation AND attnum > 0)) END AS layout
FROM roskva.tracked t JOIN (
    -- A TRUNCATE of the table itself fires its trigger, so its own file is left out.
    SELECT root, jsonb_object_agg(member::oid, concat_ws(' ', trigger_xid, CASE WHEN member <> root THEN relfilenode END)) AS shape
    FROM roskva.tracked_parts GROUP BY root
) s ON s.root = t.relation
JOIN pg_class c ON c.oid = t.relation JOIN pg_namespace n ON n.oid = c.relnamespace, format('%I.%I', n.nspname, c.relname) name;

-- Says whether rows may have changed between two shapes: by anything but a new partition that is empty.
CREATE FUNCTION roskva.reshaped(p_was jsonb, p_now jsonb) RETURNS boolean LANGUAGE sql AS $$
    SELECT p_now IS NULL OR NOT p_now @> p_was OR EXISTS (
        SELECT FROM jsonb_object_keys(p_now) member WHERE CASE WHEN NOT p_was ? member THEN pg_relation_size(member::oid) > 0 END);
$$;

-- Says whether a table has been reshaped since check_shapes last saw it.
CREATE FUNCTION roskva.reshaped_unseen(p_table regclass) RETURNS boolean
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT (SELECT roskva.reshaped(was.shape, now.shape) FROM roskva.shapes was JOIN roskva.shapes_now now USING (relation) WHERE relation = p_table) IS TRUE;
$$;

-- Sweeps each table that has been reshaped, and notes changes of layout.
CREATE FUNCTION roskva.check_shapes() RETURNS void
LANGUAGE plpgsql SET lock_timeout = '100ms' SET jit = off SET quote_all_identifiers = off AS $$
DECLARE
    change record;
BEGIN
    FOR change IN
        SELECT relation, was.shape AS was, was.patterns AS old_patterns, was.name AS old_name, was.replicates AS replicated,
               now.name, now.replicates, now.patterns, now.shape, now.layout,
               CASE WHEN was.layout IS DISTINCT FROM now.layout THEN gen_random_uuid() ELSE was.altered END AS altered,
               -- roskva.track records a shape, so this table has got its trigger from a dump.
               was.shape IS NULL AS restored, now.name IN (SELECT name FROM roskva.shapes WHERE replicates) AS replaces
        FROM roskva.shapes was FULL JOIN roskva.shapes_now now USING (relation)
        WHERE (was.shape, was.layout) IS DISTINCT FROM (now.shape, now.layout)
    LOOP
        BEGIN
            IF change.restored OR roskva.reshaped(change.was, change.shape) THEN
                INSERT INTO roskva.touches (patterns) VALUES (coalesce(change.patterns, change.old_patterns));
                IF change.replicates THEN
                    -- One that takes a replicated table's place at once counts as altered, and is compared.
                    PERFORM roskva.copy_again(change.relation) WHERE NOT (change.restored AND change.replaces);
                ELSIF change.replicated THEN
                    PERFORM roskva.lose_table(change.old_name);
                END IF;
            END IF;
            DELETE FROM roskva.shapes WHERE relation = change.relation;
            INSERT INTO roskva.shapes SELECT change.relation, change.name, change.replicates, change.patterns, change.shape, change.layout, change.altered
            WHERE change.shape IS NOT NULL ON CONFLICT DO NOTHING;
        EXCEPTION WHEN lock_not_available OR read_only_sql_transaction THEN
            NULL; -- A migration is under way or the fence is closed, and a later check sees the outcome.
        END;
    END LOOP;
END $$;

-- Records that a table has been tracked or untracked, and drops the trigger functions that it has left unused.
CREATE FUNCTION roskva.note_tracking(p_table regclass, p_former regproc) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
BEGIN
    PERFORM roskva.check_caller(p_table);
    DELETE FROM roskva.shapes s WHERE relation = p_table
      AND NOT EXISTS (SELECT FROM roskva.tracked t WHERE t.relation = p_table AND t.replicates = s.replicates);
    -- A new trigger on a replicated table comes with an entry that says whether it must be copied. A change of layout is
    -- left for check_shapes to find.
    INSERT INTO roskva.shapes SELECT * FROM roskva.shapes_now WHERE relation = p_table AND replicates
    ON CONFLICT (relation) DO UPDATE SET patterns = excluded.patterns, shape = excluded.shape;
    INSERT INTO roskva.shapes SELECT * FROM roskva.shapes_now WHERE relation = p_table ON CONFLICT DO NOTHING;
    DELETE FROM roskva.lost WHERE name IN (SELECT name FROM roskva.shapes WHERE relation = p_table AND replicates);
    IF EXISTS (SELECT FROM roskva.touchers WHERE function = p_former) AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgfoid = p_former) THEN
        EXECUTE format('DROP FUNCTION %s', p_former);
    END IF;
EXCEPTION WHEN cardinality_violation THEN
    -- An old snapshot shows a trigger that another transaction has altered beside the one that replaces it.
    RAISE serialization_failure USING MESSAGE = format('the triggers of %s have changed since this transaction began', p_table), HINT = 'Try again.';
END $$;

-- Finds a table by its name as in SQL, or else letter for letter.
CREATE FUNCTION roskva.find_table(p_name text) RETURNS regclass LANGUAGE plpgsql STABLE AS $$
DECLARE
    name  text;
    found regclass;
BEGIN
    FOREACH name IN ARRAY ARRAY[p_name, quote_ident(btrim(p_name)),
                                quote_ident(split_part(p_name, '.', 1)) || '.' || quote_ident(substr(p_name, strpos(p_name, '.') + 1))] LOOP
        BEGIN
            found := to_regclass(name);
        EXCEPTION WHEN invalid_name OR syntax_error OR feature_not_supported THEN
            NULL; -- It is no name in this spelling.
        END;
        IF found IS NOT NULL THEN
            RETURN found;
        END IF;
    END LOOP;
    RAISE undefined_table USING MESSAGE = format('there is no table %L in the database %s', p_name, current_database()),
        HINT = 'Check its spelling. Outside the search path, write SCHEMA.TABLE.';
END $$;

-- Says why a table cannot be tracked so, or returns its templates. It changes nothing.
CREATE FUNCTION roskva.plan_tracking(p_table regclass, p_id text, p_also text[]) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    t pg_class := (SELECT c FROM pg_class c WHERE oid = p_table);
BEGIN
    IF t.relkind NOT IN ('r', 'p') OR t.relpersistence = 't' OR t.relnamespace IN ('roskva'::regnamespace, 'pg_catalog'::regnamespace) THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a lasting table of the application', p_table),
            HINT = 'For a view, track the tables that it reads.';
    ELSIF t.relispartition THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is a partition', p_table),
            HINT = format('Track %s, which covers all of its partitions.', pg_partition_root(p_table));
    ELSIF NOT has_table_privilege(p_table, 'TRIGGER') THEN
        RAISE insufficient_privilege USING MESSAGE = format('the role %I may not put a trigger on %s', current_user, p_table),
            HINT = format('As its owner, %s, call roskva.track() or run: GRANT TRIGGER ON %s TO %I', t.relowner::regrole, p_table, current_user);
    ELSIF p_id IS NULL AND roskva.default_template(p_table) IS NULL THEN
        RAISE invalid_table_definition USING MESSAGE = format('%s has no primary key to make ids from', p_table),
            HINT = format('Add one, or say which columns name a row: --id %L', roskva.template_literal(t.relname) || '/{COLUMN}');
    END IF;
    RETURN ARRAY(SELECT roskva.check_template(p_table, template)
                 FROM unnest(array_prepend(coalesce(p_id, roskva.default_template(p_table)), p_also)) WITH ORDINALITY u (template, n) ORDER BY n);
END $$;

-- Runs DDL on a table. While that waits for its lock, the application's statements queue up behind it. So it waits
-- only for a moment at a time, far below deadlock_timeout, and lets them through in between.
CREATE FUNCTION roskva.alter_gently(p_table regclass, p_ddl text, p_wait interval) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '100ms' SET client_min_messages = warning AS $$
DECLARE
    give_up timestamptz := clock_timestamp() + p_wait;
BEGIN
    LOOP
        BEGIN
            EXECUTE p_ddl;
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            IF (clock_timestamp() < give_up) IS NOT TRUE THEN
                RAISE lock_not_available USING MESSAGE = format('open transactions have kept the lock on %s for %s', p_table, p_wait),
                    HINT = 'Try again when they have ended, or wait longer. roskva doctor lists long transactions.';
            END IF;
        END;
        PERFORM pg_sleep(0.2);
    END LOOP;
END $$;

-- Takes the lock that a change of triggers will take, so that what is read of the table in between stays true. A role that
-- may only make triggers may not lock.
CREATE FUNCTION roskva.hold_table(p_table regclass, p_mode text, p_wait interval) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    name text := p_table::text;
BEGIN
    -- A trigger reaches partitions, but not the children of plain inheritance.
    PERFORM roskva.alter_gently(p_table, format('LOCK TABLE %s %s IN %s MODE', CASE relkind WHEN 'r' THEN 'ONLY' END, name, p_mode), p_wait)
    FROM pg_class WHERE oid = p_table AND has_table_privilege(oid, 'UPDATE');
    IF to_regclass(name) IS DISTINCT FROM p_table THEN
        RAISE serialization_failure USING MESSAGE = format('another table has just taken the place of %s', name), HINT = 'Try again.';
    END IF;
END $$;

-- Roskva's role may lock every table that it replicates.
CREATE FUNCTION roskva.hold_replicated(p_table regclass, p_wait interval) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM roskva.check_caller(p_table);
    PERFORM roskva.hold_table(p_table, 'SHARE ROW EXCLUSIVE', p_wait);
END $$;

CREATE FUNCTION roskva.is_replicated(p_table regclass) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM roskva.tracked WHERE relation = p_table AND replicates);

CREATE FUNCTION roskva.has_triggers(p_table regclass, p_toucher regproc) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM roskva.tracked WHERE relation = p_table AND function = p_toucher)
   AND 2 <= (SELECT count(*) FROM pg_trigger WHERE tgrelid = p_table AND tgfoid = p_toucher AND tgenabled IN ('O', 'A'));

-- Puts the triggers on a table, unless they are there and fire. Returns whether it did.
CREATE FUNCTION roskva.put_triggers(p_table regclass, p_templates text[], p_replicates boolean, p_wait interval) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    former  regproc := (SELECT function FROM roskva.tracked WHERE relation = p_table);
    toucher regproc := roskva.toucher(p_table, p_templates, p_replicates);
BEGIN
    IF roskva.has_triggers(p_table, toucher) THEN
        RETURN false;
    END IF;
    PERFORM roskva.alter_gently(p_table, format(
        'CREATE OR REPLACE TRIGGER roskva AFTER INSERT OR UPDATE OR DELETE ON %1$s FOR EACH ROW EXECUTE FUNCTION %2$s();'
        'CREATE OR REPLACE TRIGGER roskva_truncate AFTER TRUNCATE ON %1$s EXECUTE FUNCTION %2$s()', p_table, toucher), p_wait);
    PERFORM roskva.note_tracking(p_table, former);
    RETURN true;
END $$;

CREATE FUNCTION roskva.drop_triggers(p_table regclass, p_wait interval) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    former regproc := (SELECT function FROM roskva.tracked WHERE relation = p_table);
BEGIN
    PERFORM roskva.alter_gently(p_table, CASE
        -- Only its owner may drop a table's trigger. Roskva's role, which may have made it by a grant, owns the function.
        WHEN NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = p_table), 'USAGE')
             AND (SELECT count(*) FROM roskva.tracked WHERE function = former) = 1 THEN format('DROP FUNCTION %s CASCADE', former)
        ELSE format('DROP TRIGGER roskva ON %1$s; DROP TRIGGER IF EXISTS roskva_truncate ON %1$s', p_table) END, p_wait);
    PERFORM roskva.note_tracking(p_table, former);
END $$;

-- Signals changes to the table's rows, in place of any earlier templates, and returns the templates. With replicate
-- it also copies them to every region; a table that is replicated stays so until it is untracked.
--
-- Which tables are replicated is part of the history, so only the primary decides it. The same call in another region
-- is no error, so that one migration can run in all.
CREATE FUNCTION roskva.track(
    table_name text, id text DEFAULT NULL, also text[] DEFAULT '{}', wait interval DEFAULT '5 seconds', replicate boolean DEFAULT false
) RETURNS text[] LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    target     regclass := roskva.find_table(table_name);
    templates  text[] := roskva.plan_tracking(target, id, also);
    replicates boolean := replicate IS TRUE OR roskva.is_replicated(target);
    whole      boolean;
    reshaped   boolean;
BEGIN
    IF replicates AND roskva.follows() THEN
        RETURN templates;
    END IF;
    PERFORM roskva.plan_replicating(target) WHERE replicates;
    IF roskva.has_triggers(target, roskva.toucher(target, templates, replicates)) THEN
        RETURN templates;
    END IF;
    PERFORM CASE WHEN replicates THEN roskva.hold_replicated(target, wait) ELSE roskva.hold_table(target, 'SHARE ROW EXCLUSIVE', wait) END;
    -- The wait may have been for a migration, so all is read again.
    templates := roskva.plan_tracking(target, id, also);
    -- Every change to the table's rows is in the history.
    whole := (SELECT bool_and(fires) FROM roskva.tracked_parts WHERE root = target AND roskva.is_replicated(target));
    IF whole IS NULL AND replicate IS NOT TRUE THEN
        PERFORM roskva.put_triggers(target, templates, false, wait);
    ELSIF NOT roskva.follows() THEN
        PERFORM roskva.plan_replicating(target);
        -- New triggers record the shape afresh, so check_shapes would never see what came before them,
        -- nor that they have taken the place of a disabled one.
        reshaped := roskva.reshaped_unseen(target) OR EXISTS (SELECT FROM roskva.tracked_parts WHERE root = target AND NOT fires);
        IF roskva.put_triggers(target, templates, true, wait) THEN
            PERFORM roskva.declare_table(target, whole IS TRUE AND NOT reshaped);
            PERFORM roskva.touch_table(target) WHERE reshaped;
        END IF;
    END IF;
    RETURN templates;
END $$;

-- The application's tables, less those of extensions.
CREATE VIEW roskva.application_tables AS
SELECT c.oid::regclass AS relation, t.templates, t.replicates IS TRUE AS replicates, s.nspname, c.relname
FROM pg_class c JOIN pg_namespace s ON s.oid = c.relnamespace LEFT JOIN roskva.tracked t ON t.relation = c.oid
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND s.nspname !~ '^(pg_|information_schema$|roskva$)'
  AND has_schema_privilege(s.oid, 'USAGE')
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e');
GRANT SELECT ON roskva.application_tables, roskva.tracked_parts TO PUBLIC;

-- Those that are not tracked yet, or with p_replicate not replicated yet, with the templates that they have.
CREATE FUNCTION roskva.untracked(p_replicate boolean) RETURNS TABLE (relation regclass, templates text[]) LANGUAGE sql STABLE AS $$
    SELECT relation, templates FROM roskva.application_tables WHERE templates IS NULL OR p_replicate AND NOT replicates ORDER BY nspname, relname;
$$;

-- Tracks all of those, with default ids where they have none. It passes over those that it cannot, and says why.
CREATE FUNCTION roskva.track_all(wait interval DEFAULT '5 seconds', replicate boolean DEFAULT false)
RETURNS TABLE (table_name text, templates text[], skipped text) LANGUAGE plpgsql AS $$
BEGIN
    FOR table_name, templates IN SELECT * FROM roskva.untracked(replicate) LOOP
        BEGIN
            templates := roskva.track(table_name, templates[1], templates[2:], wait, replicate);
            skipped := NULL;
        EXCEPTION WHEN invalid_table_definition OR insufficient_privilege OR invalid_parameter_value THEN
            templates := NULL;
            skipped := SQLERRM;
        END;
        RETURN NEXT;
    END LOOP;
END $$;

-- Stops signalling, and replicating, the table's changes. Returns whether it was tracked.
CREATE FUNCTION roskva.untrack(table_name text, wait interval DEFAULT '5 seconds') RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    target     regclass := roskva.find_table(table_name);
    replicated boolean := (SELECT replicates FROM roskva.tracked WHERE relation = target);
BEGIN
    IF NOT replicated OR replicated AND NOT roskva.follows() THEN
        PERFORM roskva.hold_table(target, 'ACCESS EXCLUSIVE', wait);
        replicated := (SELECT replicates FROM roskva.tracked WHERE relation = target);
        PERFORM roskva.touch_table(target) WHERE roskva.reshaped_unseen(target);
    END IF;
    IF NOT replicated THEN
        PERFORM roskva.drop_triggers(target, wait);
    ELSIF replicated AND NOT roskva.follows() THEN
        PERFORM roskva.drop_triggers(target, wait);
        PERFORM roskva.declare_table(target, true);
    END IF;
    RETURN replicated IS NOT NULL;
END $$;

-- Signals every id that the table's templates can make, by one touch, if the calling transaction commits.
CREATE FUNCTION roskva.publish_table(table_name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM roskva.touch_table(roskva.find_table(table_name));
END $$;

CREATE FUNCTION roskva.touch_table(p_table regclass) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO roskva.touches (patterns) SELECT roskva.template_patterns(templates) FROM roskva.tracked WHERE relation = p_table;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('%s is not tracked', p_table), HINT = 'Track it first.';
    END IF;
END $$;

-- The tables that a foreign key ties together, in both directions.
CREATE VIEW roskva.neighbours AS
SELECT DISTINCT coalesce(pg_partition_root(one), one::regclass) AS relation, coalesce(pg_partition_root(other), other::regclass) AS neighbour
FROM pg_constraint, LATERAL (VALUES (conrelid, confrelid), (confrelid, conrelid)) pair (one, other) WHERE contype = 'f';

-- What keeps tracked tables from being signalled row by row, or replicated whole.
CREATE FUNCTION roskva.tracking_problems() RETURNS TABLE (problem text, remedy text) LANGUAGE plpgsql STABLE SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT format('%s has no column "%s", which its template %s names; until that is mended, each write to it signals all ids of that form',
                  t.relation, part.column_name, template),
           format('Give the column its name back, or track %s again with templates that fit.', t.relation)
    FROM roskva.tracked t, unnest(t.templates) template, roskva.template_parts(template) part
    WHERE part.column_name IS NOT NULL AND NOT EXISTS (SELECT FROM roskva.columns c WHERE c.relation = t.relation AND c.name = part.column_name)
    UNION ALL
    SELECT format('changes to %s are not signalled: %s', member,
                  CASE WHEN trigger_xid IS NULL THEN format('it inherits from %s, but not its trigger', root) ELSE 'its trigger is disabled' END),
           CASE WHEN trigger_xid IS NULL THEN format('Track %s with the templates of %s.', member, root)
                ELSE format('Run: ALTER TABLE %s ENABLE TRIGGER roskva', member) END
    FROM roskva.tracked_parts WHERE NOT fires
    UNION ALL
    SELECT format('%s is replicated, and %s, to which a foreign key ties it, is not', t.relation, n.neighbour),
           format('Run: roskva track --replicate %s', n.neighbour)
    FROM roskva.tracked t JOIN roskva.neighbours n USING (relation)
    WHERE t.replicates AND n.neighbour NOT IN (SELECT relation FROM roskva.tracked WHERE replicates)
    ORDER BY 1;
END $$;

-- +goose StatementEnd
