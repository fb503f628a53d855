-- +goose Up
-- +goose StatementBegin

-- Says whether this database takes its history from another region.
CREATE FUNCTION roskva.follows() RETURNS boolean LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT NOT ours AND (epoch > 0 OR EXISTS (SELECT FROM pg_publication WHERE pubname = 'roskva')) FROM roskva.epoch;
$$;

-- Says why a table cannot be replicated. It runs as Roskva's role, whose rights on the table matter.
CREATE FUNCTION roskva.plan_replicating(p_table regclass) RETURNS void
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key      record;
    denied   text := (SELECT string_agg(DISTINCT sequence::text, ', ') FROM roskva.sequences_of(p_table)
                      WHERE NOT (has_sequence_privilege(sequence, 'SELECT') AND has_sequence_privilege(sequence, 'UPDATE')));
    unlogged regclass := (SELECT min(oid) FROM pg_class
                          WHERE relpersistence <> 'p' AND relkind IN ('r', 'p') AND p_table IN (oid, pg_partition_root(oid)));
BEGIN
    SELECT bool_and(immediate) AS immediate, count(DISTINCT operators) AS schemas INTO key FROM roskva.keys WHERE relation = p_table;
    IF key.immediate IS NOT TRUE THEN
        RAISE invalid_table_definition USING MESSAGE = format('%s cannot be replicated without a primary key that is not deferrable', p_table),
            HINT = 'Add one, in every region.';
    ELSIF key.schemas > 1 THEN
        RAISE invalid_table_definition USING MESSAGE = format('the primary key of %s mixes types of an extension with others', p_table),
            HINT = 'Give it a key of built-in types, and make the present one a unique constraint.';
    ELSIF EXISTS (SELECT FROM pg_index, unnest(indkey::smallint[], indclass::oid[]) k (attnum, class)
                  JOIN pg_opclass c ON c.oid = k.class JOIN pg_attribute a USING (attnum) JOIN pg_type t ON t.oid = a.atttypid
                  WHERE indrelid = p_table AND indisprimary AND a.attrelid = p_table AND c.opcintype = 'anyenum'::regtype AND t.typtype = 'd') THEN
        RAISE invalid_table_definition USING MESSAGE = format('the primary key of %s has a domain over an enum, for which PostgreSQL has no =', p_table),
            HINT = 'Give that column the enum''s own type.';
    ELSIF EXISTS (SELECT FROM pg_attribute WHERE attrelid = p_table AND attgenerated <> '' AND attname = ANY (roskva.key_of(p_table))) THEN
        RAISE invalid_table_definition USING MESSAGE = format('the primary key of %s has a generated column, which a resync does not copy', p_table),
            HINT = 'Give it a key of ordinary or identity columns, and make the present one a unique constraint.';
    ELSIF EXISTS (SELECT FROM pg_rewrite WHERE ev_class = p_table AND ev_type = '2') THEN
        RAISE invalid_table_definition USING MESSAGE = format('%s has a rule on UPDATE, so PostgreSQL would refuse the inserts of a link', p_table),
            HINT = 'Put a trigger in the rule''s place, in every region.';
    ELSIF EXISTS (SELECT FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE p_table IN (inhparent, inhrelid) AND NOT relispartition) THEN
        RAISE invalid_table_definition USING MESSAGE = format('%s takes part in inheritance, which is not replicated', p_table),
            HINT = 'Use partitions.';
    ELSIF unlogged IS NOT NULL THEN
        RAISE invalid_table_definition USING MESSAGE = format('%s is unlogged, so a crash would empty it in one region', unlogged),
            HINT = format('Run: ALTER TABLE %s SET LOGGED', unlogged);
    ELSIF NOT (SELECT bool_and(has_table_privilege(p_table, needed)) FROM unnest('{SELECT,INSERT,UPDATE,DELETE,TRIGGER}'::text[]) needed) THEN
        RAISE insufficient_privilege USING MESSAGE = format('Roskva''s role %I may not read and write %s', current_user, p_table),
            HINT = format('In every region, run: GRANT SELECT, INSERT, UPDATE, DELETE, TRIGGER ON %s TO %I', p_table, current_user);
    ELSIF denied IS NOT NULL THEN
        RAISE insufficient_privilege USING MESSAGE = format('Roskva''s role %I may not read and set the sequence %s', current_user, denied),
            HINT = format('In every region, run: GRANT SELECT, UPDATE ON SEQUENCE %s TO %I', denied, current_user);
    ELSIF row_security_active(p_table) THEN
        RAISE insufficient_privilege USING MESSAGE = format('row-level security may hide rows of %s from Roskva''s role %I', p_table, current_user),
            HINT = format('In every region, run: ALTER ROLE %I BYPASSRLS', current_user);
    ELSIF (SELECT epoch = 0 FROM roskva.epoch) AND NOT roskva.follows() THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'no node has run on this database yet, so its fence would refuse every write',
            HINT = 'Start roskva serve first.';
    END IF;
END $$;

CREATE FUNCTION roskva.refuse_truncate(p_table regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE feature_not_supported USING MESSAGE = format('%s is replicated, and TRUNCATE would empty it only in this region', p_table),
        HINT = format('Use DELETE FROM %s. For a large table: untrack it, truncate it in every region, and track it again.', p_table);
END $$;

-- Logs how a table is tracked from here on. Unless the other regions have its rows (p_whole) or it has none, they resync.
-- The caller has the table locked against writes.
CREATE FUNCTION roskva.declare_table(p_table regclass, p_whole boolean) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    templates text[] := (SELECT t.templates FROM roskva.tracked t WHERE relation = p_table AND replicates);
    empty     boolean;
BEGIN
    PERFORM roskva.check_caller(p_table);
    IF templates IS NOT NULL THEN
        EXECUTE format('SELECT NOT EXISTS (SELECT FROM %s) AND current_setting(''transaction_isolation'') = ''read committed''', p_table) INTO empty;
    END IF;
    INSERT INTO roskva.log (epoch, origin, kind, id, detail)
    SELECT roskva.admit(), number, 'table', roskva.name_of(p_table),
           jsonb_strip_nulls(jsonb_build_object('templates', templates, 'rows', CASE WHEN p_whole THEN 'same' WHEN empty THEN 'none' ELSE 'new' END))
    FROM roskva.region;
END $$;

-- Has a replicated table copied again, after its rows may have changed with no trigger firing.
CREATE FUNCTION roskva.copy_again(p_table regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF roskva.follows() THEN
        -- A resync that is under way may be past the table, and would close the gap. Under another name it cannot finish.
        UPDATE roskva.epoch SET resync = CASE WHEN resync IS NOT NULL THEN gen_random_uuid() END;
        PERFORM setval('roskva.gap', roskva.gap_within());
    ELSE
        PERFORM roskva.declare_table(p_table, false);
    END IF;
END $$;

-- Deals with a replicated table that has been dropped, or has lost its trigger. Another that is replicated under its name
-- has come with an entry, or else counts as altered.
CREATE FUNCTION roskva.lose_table(p_name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- No table may become replicated between this look and the commit.
    LOCK TABLE roskva.shapes IN SHARE ROW EXCLUSIVE MODE NOWAIT;
    IF EXISTS (SELECT FROM roskva.shapes_now WHERE name = p_name AND replicates) OR NOT EXISTS (SELECT FROM pg_publication WHERE pubname = 'roskva') THEN
        RETURN;
    ELSIF roskva.follows() THEN
        INSERT INTO roskva.lost SELECT name FROM roskva.shapes WHERE name = p_name AND replicates ON CONFLICT DO NOTHING;
    ELSE
        INSERT INTO roskva.log (epoch, origin, kind, id, detail) SELECT roskva.admit(), number, 'table', p_name, '{}' FROM roskva.region;
    END IF;
END $$;

-- For each peer and table, the last changes of layout there and here after which the two were found to have the same rows.
CREATE TABLE roskva.compared (peer integer, name text, stamp text NOT NULL, PRIMARY KEY (peer, name));

-- The replicated tables, as {name: the last change of layout}.
CREATE FUNCTION roskva.alterations() RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_object_agg(name, altered), '{}') FROM roskva.shapes WHERE replicates;
$$;

-- The tables that are to be compared with those of a peer that has p_alterations.
CREATE FUNCTION roskva.to_compare(p_peer integer, p_alterations jsonb) RETURNS TABLE (name text, stamp text) LANGUAGE sql STABLE AS $$
    SELECT key, concat(theirs.value, '/', ours.value) FROM jsonb_each_text(p_alterations) theirs JOIN jsonb_each_text(roskva.alterations()) ours USING (key)
    WHERE coalesce(theirs.value, ours.value) IS NOT NULL
    EXCEPT SELECT name, stamp FROM roskva.compared WHERE peer = p_peer ORDER BY 1;
$$;

CREATE FUNCTION roskva.note_compared(p_peer integer, p_name text, p_stamp text) RETURNS void LANGUAGE sql AS $$
    DELETE FROM roskva.compared WHERE (peer, name) = (p_peer, p_name) OR name NOT IN (SELECT name FROM roskva.shapes);
    INSERT INTO roskva.compared VALUES (p_peer, p_name, p_stamp) ON CONFLICT DO NOTHING;
$$;

-- The owners of replicated tables that could not act as Roskva's role, if it did not run their expressions in the other regions.
CREATE FUNCTION roskva.lesser_owners() RETURNS TABLE (owner text, role text, example text, tables bigint) LANGUAGE sql STABLE SET jit = off AS $$
    SELECT c.relowner::regrole::text, l.relowner::regrole::text, min(root::text), count(DISTINCT root)
    FROM roskva.tracked JOIN roskva.tracked_parts ON root = relation JOIN pg_class c ON c.oid = member, pg_class l
    WHERE replicates AND l.oid = 'roskva.log'::regclass AND NOT pg_has_role(c.relowner, l.relowner, 'MEMBER') GROUP BY 1, 2 ORDER BY 1;
$$;

-- Applies an entry of declare_table. A table becomes replicated here only together with its rows, so that a region that
-- takes over never passes rows of its own off as the history.
CREATE FUNCTION roskva.apply_table(p_table text, p_detail jsonb) RETURNS void LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    target regclass := to_regclass(p_table);
    same   boolean;
BEGIN
    IF NOT p_detail ? 'templates' THEN
        PERFORM roskva.drop_triggers(target, '5 seconds') WHERE roskva.is_replicated(target);
        -- The table may have been dropped here before the entry came.
        DELETE FROM roskva.shapes WHERE name = p_table AND replicates AND relation NOT IN (SELECT relation FROM roskva.tracked);
        DELETE FROM roskva.lost WHERE name = p_table;
        RETURN;
    ELSIF target IS NULL THEN
        RAISE undefined_table USING MESSAGE = format('roskva: this region cannot take a row: it lacks the table %s', p_table);
    END IF;
    PERFORM roskva.hold_table(target, 'SHARE ROW EXCLUSIVE', '5 seconds');
    PERFORM roskva.plan_replicating(target);
    same := roskva.is_replicated(target) AND p_detail ->> 'rows' = 'same';
    -- New triggers record the shape afresh, so this is the last chance to see what has changed only here.
    PERFORM roskva.copy_again(target), roskva.touch_table(target) WHERE same AND roskva.reshaped_unseen(target);
    PERFORM roskva.put_triggers(target, ARRAY(SELECT jsonb_array_elements_text(p_detail -> 'templates')), true, '5 seconds');
    IF p_detail ->> 'rows' = 'none' THEN
        EXECUTE format('SELECT NOT EXISTS (SELECT FROM %s)', target) INTO same;
    END IF;
    IF NOT same THEN
        PERFORM roskva.need_resync(roskva.gap_ahead(), format('the rows of %s are to be copied', p_table));
    END IF;
END $$;

-- The sequences that fill a table's columns, with the greatest value that the column holds.
CREATE FUNCTION roskva.sequences_of(p_table regclass) RETURNS TABLE (sequence regclass, name text, most bigint) LANGUAGE sql STABLE AS $$
    SELECT s.seqrelid::regclass, a.attname::text, CASE a.atttypid WHEN 'int2'::regtype THEN 32767 WHEN 'int4'::regtype THEN 2147483647 ELSE 9223372036854775807 END
    FROM (SELECT objid, refobjsubid FROM pg_depend
          WHERE refclassid = 'pg_class'::regclass AND refobjid = p_table AND classid = 'pg_class'::regclass AND deptype = 'i'
          UNION
          SELECT d.refobjid, f.adnum FROM pg_attrdef f JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = f.oid
          WHERE f.adrelid = p_table AND d.refclassid = 'pg_class'::regclass) used (sequence, attnum)
    JOIN pg_sequence s ON s.seqrelid = used.sequence JOIN pg_attribute a ON a.attrelid = p_table AND a.attnum = used.attnum;
$$;

-- Those of all replicated tables, with how many more values each can give. Reading one waits for a migration that alters it.
CREATE VIEW roskva.sequences AS
SELECT sequence, last, seqincrement AS increment, reached,
       floor(greatest(0, (CASE WHEN seqincrement > 0 THEN least(seqmax, most) ELSE greatest(seqmin, -most) END - reached::numeric) / seqincrement)) AS remaining
FROM (SELECT sequence, min(most) AS most FROM roskva.tracked, roskva.sequences_of(relation) WHERE replicates GROUP BY sequence) used
JOIN pg_sequence ON seqrelid = sequence, pg_sequence_last_value(sequence) last, coalesce(last, seqstart) reached;

-- As {table: {column: value}}, since a sequence's own name may differ between regions.
CREATE FUNCTION roskva.sequence_values() RETURNS jsonb LANGUAGE sql SET jit = off AS $$
    SELECT coalesce(jsonb_object_agg(roskva.name_of(relation), reached), '{}') FROM roskva.tracked, LATERAL (
        SELECT jsonb_object_agg(name, last) FROM roskva.sequences_of(relation), LATERAL (SELECT CASE WHEN replicates THEN pg_sequence_last_value(sequence) END) v (last)
        WHERE last IS NOT NULL
    ) s (reached) WHERE reached IS NOT NULL;
$$;

-- Logs the sequences' values, if they have changed.
CREATE FUNCTION roskva.note_sequences() RETURNS void LANGUAGE plpgsql SET lock_timeout = '100ms' SET jit = off AS $$
DECLARE
    v_epoch bigint := roskva.open_epoch();
    reached jsonb;
BEGIN
    IF v_epoch IS NULL OR roskva.solitary() THEN
        RETURN;
    END IF;
    reached := roskva.sequence_values();
    UPDATE roskva.noted SET sequences = reached WHERE sequences <> reached;
    IF FOUND THEN
        INSERT INTO roskva.log (epoch, origin, kind, detail) SELECT v_epoch, number, 'sequences', reached FROM roskva.region;
    END IF;
EXCEPTION WHEN lock_not_available THEN
    NULL; -- A migration is under way, and the next call sees its outcome.
END $$;

CREATE TABLE roskva.noted (only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row), sequences jsonb NOT NULL DEFAULT '{}');
INSERT INTO roskva.noted DEFAULT VALUES;

-- Brings sequences up to the primary's values. They never go back, since stranded rows may have used what lies between.
CREATE FUNCTION roskva.raise_sequences(p_values jsonb) RETURNS void LANGUAGE sql SET jit = off AS $$
    SELECT setval(seqrelid, reached) FROM jsonb_each(p_values) t, roskva.sequences_of(to_regclass(t.key)) s JOIN pg_sequence ON seqrelid = s.sequence,
                                          LATERAL (SELECT (t.value ->> s.name)::bigint) v (reached)
    WHERE reached BETWEEN seqmin AND seqmax AND (sign(seqincrement) * (reached::numeric - pg_sequence_last_value(seqrelid)) > 0) IS NOT FALSE;
$$;

-- Sets the sequences past whatever the primaries of the last p_epochs epochs may have used unseen. One that is short of
-- values skips half of what it has left.
CREATE FUNCTION roskva.skip_sequences(p_epoch bigint, p_epochs bigint) RETURNS void LANGUAGE plpgsql SET jit = off AS $$
BEGIN
    PERFORM setval(sequence, (reached + increment * least(sequence_gap * p_epochs, floor(remaining / 2)))::bigint) FROM roskva.sequences, roskva.region;
    IF FOUND THEN
        INSERT INTO roskva.log (epoch, origin, kind, detail) SELECT p_epoch, number, 'sequences', roskva.sequence_values() FROM roskva.region;
    END IF;
EXCEPTION WHEN insufficient_privilege THEN
    RAISE WARNING 'roskva: the sequences of replicated tables were not moved on, so new keys may collide: %', SQLERRM;
END $$;

-- How far the primary has turned the ids of logged rows into touches. It is empty at the start of an epoch.
CREATE TABLE roskva.collector (
    only_row  boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    epoch     bigint NOT NULL,
    collected pg_snapshot NOT NULL,
    -- Once no touch up to pending_xid is left, all rows below pending are signalled.
    pending     xid8 NOT NULL,
    pending_xid xid8 NOT NULL,
    pending_at  timestamptz NOT NULL
);

CREATE FUNCTION roskva.touch_rows(p_transactions roskva.transaction[]) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO roskva.touches (ids, patterns)
    SELECT ARRAY[id], CASE WHEN detail IS NOT NULL THEN ARRAY(SELECT jsonb_array_elements_text(detail)) END FROM (
        SELECT DISTINCT id, e.detail FROM unnest(p_transactions) t, LATERAL (
            SELECT ids, detail FROM roskva.log WHERE epoch = t.epoch AND origin_xid = t.xid AND kind = 'row' OFFSET 0
        ) e LEFT JOIN unnest(e.ids) id ON true
    ) touched WHERE id IS NOT NULL OR detail IS NOT NULL;
END $$;

-- Turns the ids of newly committed rows into touches. A row carries its ids, and heartbeats say how far they are
-- published, so that a new primary signals what the old one did not get to.
CREATE FUNCTION roskva.collect_rows() RETURNS void LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    e     roskva.epoch := (SELECT e FROM roskva.epoch e);
    c     roskva.collector;
    seen  pg_snapshot := pg_current_snapshot();
    fresh roskva.transaction[];
    due   boolean;
BEGIN
    IF NOT e.ours OR NOT pg_try_advisory_xact_lock(roskva.fence_lock() + 3) THEN
        RETURN;
    END IF;
    SELECT * INTO c FROM roskva.collector WHERE epoch = e.epoch;
    IF FOUND THEN
        fresh := ARRAY(SELECT (e.epoch, x)::roskva.transaction FROM roskva.transactions(e.epoch, c.collected, seen) x);
        due := c.pending_at NOT BETWEEN now() - interval '1 second' AND now();
        IF fresh = '{}' AND NOT due THEN
            RETURN;
        END IF;
    ELSE
        fresh := ARRAY(SELECT DISTINCT (epoch, origin_xid)::roskva.transaction FROM roskva.log
                       WHERE (epoch, origin_xid) >= (e.signalled_epoch, e.signalled) AND kind = 'row');
        PERFORM roskva.touch_table(relation) FROM roskva.tracked WHERE replicates AND e.copied IS NOT NULL;
    END IF;
    -- If a crash undoes this, it undoes all of it.
    PERFORM set_config('synchronous_commit', 'off', true), roskva.touch_rows(fresh);
    IF due THEN
        due := NOT EXISTS (SELECT FROM roskva.touches WHERE xid <= c.pending_xid);
        UPDATE roskva.epoch SET signalled_epoch = epoch, signalled = c.pending, copied = NULL WHERE due AND epoch = e.epoch;
        c.pending_at := now();
    END IF;
    IF due IS NOT FALSE THEN
        c := (true, e.epoch, seen, pg_snapshot_xmin(seen), pg_current_xact_id(), now());
    END IF;
    INSERT INTO roskva.collector VALUES (true, e.epoch, seen, c.pending, c.pending_xid, c.pending_at) ON CONFLICT (only_row) DO UPDATE
    SET (epoch, collected, pending, pending_xid, pending_at) = (e.epoch, seen, c.pending, c.pending_xid, c.pending_at);
END $$;

-- +goose StatementEnd
