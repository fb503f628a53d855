-- +goose Up
-- +goose StatementBegin

-- Where a transaction is parked, it is the same as where it is stranded.
CREATE FUNCTION roskva.steps_of(p_txn text) RETURNS SETOF roskva.stranded LANGUAGE sql STABLE AS $$
    SELECT * FROM roskva.parked WHERE txn = p_txn
    UNION ALL
    SELECT * FROM roskva.stranded WHERE txn = p_txn AND NOT EXISTS (SELECT FROM roskva.parked WHERE txn = p_txn);
$$;

CREATE FUNCTION roskva.conflict(p_why text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = p_why;
END $$;

-- Locks the objects of a transaction, in the order of every write. As there, one that does not exist gets a placeholder.
CREATE FUNCTION roskva.lock_objects(p_txn text) RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock_shared(roskva.fence_lock() + 2);
    INSERT INTO roskva.objects (id, version, deleted)
    SELECT id, 0, false FROM roskva.steps_of(p_txn) WHERE kind IN ('put', 'publish', 'delete', 'check') ORDER BY id
    ON CONFLICT (id) DO UPDATE SET version = 0 WHERE false;
$$;

-- Says why a transaction has been made already, or NULL.
CREATE FUNCTION roskva.superseded(p_txn text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT 'it was repeated with the same idempotency key'
    FROM roskva.steps_of(p_txn) s JOIN roskva.receipts r ON r.key = s.id AND r.fingerprint = s.value WHERE s.kind = 'receipt'
    UNION ALL
    -- A later cut may take in what an earlier one left out.
    SELECT 'it is part of the history after all' FROM roskva.steps_of(p_txn) s, roskva.epoch e
    WHERE s.step = 1 AND (pg_visible_in_snapshot(s.xid, roskva.part_snapshot(e.cut -> s.epoch::text))
                          OR e.cut -> s.epoch::text -> 'extra' ? s.xid::text)
    LIMIT 1;
$$;

-- Says why a transaction is not to be replayed, as far as that is known before its rows are tried; or NULL.
CREATE FUNCTION roskva.objection(p_txn text, p_age interval, p_replay_sql boolean) RETURNS text LANGUAGE sql STABLE AS $$
    WITH step AS MATERIALIZED (SELECT * FROM roskva.steps_of(p_txn) WHERE kind IN ('put', 'delete', 'check', 'row'))
    (SELECT 'it is a transaction of the application''s own, so what it read is not known' FROM step WHERE kind = 'row' AND NOT p_replay_sql LIMIT 1)
    UNION ALL
    (SELECT format('it is older than %s', p_age) FROM step WHERE at < now() - p_age LIMIT 1)
    UNION ALL
    -- What was parked before the transaction's epoch was not there for it to build on.
    (SELECT format('it builds on %s, which is parked', p.txn)
     FROM step s JOIN roskva.parked p ON p.id || coalesce(p.key, '') = s.id || coalesce(s.key, '') JOIN roskva.outcomes o ON o.txn = p.txn
     WHERE p.kind IN ('put', 'delete', 'row') AND (p.epoch, p.place) < (s.epoch, s.place) AND o.epoch > s.epoch LIMIT 1)
    UNION ALL
    (SELECT format('%s has changed since', s.id) FROM step s JOIN roskva.objects o USING (id)
     WHERE s.kind <> 'row' AND (s.lived, s.before) IS DISTINCT FROM (o.version > 0 AND NOT o.deleted, o.value) LIMIT 1)
    UNION ALL
    -- It is absent as the transaction saw it, but someone may have written it again by hand, and then deleted it.
    (SELECT format('%s has been deleted since', s.id) FROM step s JOIN roskva.objects o USING (id)
     WHERE s.kind = 'put' AND o.deleted AND o.version <> s.was
       AND NOT EXISTS (SELECT FROM roskva.stranded WHERE version = s.was AND id = s.id) LIMIT 1)
    LIMIT 1;
$$;

-- Checks the foreign keys of the rows that this transaction has logged, which were written as a link writes them.
CREATE FUNCTION roskva.check_references(p_epoch bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    here   roskva.transaction[] := ARRAY[(p_epoch, pg_current_xact_id())::roskva.transaction];
    f      record;
    broken boolean;
BEGIN
    FOR f IN
        SELECT c.conname, t.id, t.columns, side.image, c.conrelid::regclass AS child, c.confrelid::regclass AS parent,
               string_agg(format('c.%I OPERATOR(%s.=) (i.f)%s', child.attname, o.oprnamespace::regnamespace, v.field), ' AND ') AS in_child,
               string_agg(format('p.%I OPERATOR(%s.=) (i.f)%s', parent.attname, o.oprnamespace::regnamespace, v.field), ' AND ') AS in_parent
        FROM (SELECT DISTINCT id, columns FROM roskva.entries_of(here) WHERE kind = 'row') t
        JOIN pg_constraint c ON c.contype = 'f' AND c.conparentid = 0
        JOIN LATERAL (VALUES (c.conrelid, 'value'), (c.confrelid, 'before')) side (relation, image)
             ON coalesce(pg_partition_root(side.relation), side.relation::regclass) = t.id::regclass
        CROSS JOIN unnest(c.conkey, c.confkey, c.conpfeqop) k (child, parent, operator) JOIN pg_operator o ON o.oid = k.operator
        JOIN pg_attribute child ON child.attrelid = c.conrelid AND child.attnum = k.child
        JOIN pg_attribute parent ON parent.attrelid = c.confrelid AND parent.attnum = k.parent
        LEFT JOIN roskva.fields(t.id, t.columns) v ON v.name = quote_ident(CASE side.image WHEN 'value' THEN child.attname ELSE parent.attname END)
        GROUP BY c.oid, 1, 2, 3, 4, 5, 6 HAVING bool_and(v.field IS NOT NULL)
    LOOP
        EXECUTE format($q$SELECT EXISTS (
            SELECT FROM (SELECT roskva.padded(%I, $3)::roskva.fields_%s AS f FROM roskva.entries_of($1) WHERE id = $2 AND columns = $3 OFFSET 0) i
            WHERE CASE WHEN NOT EXISTS (SELECT FROM %s p WHERE %s FOR KEY SHARE) THEN EXISTS (SELECT FROM %s c WHERE %s) END)$q$,
            f.image, roskva.width(f.columns), f.parent, f.in_parent, f.child, f.in_child) INTO broken USING here, f.id, f.columns;
        PERFORM roskva.conflict(format('it would break the foreign key %I of %s', f.conname, f.child)) WHERE broken;
    END LOOP;
END $$;

-- Writes the rows of a transaction. They include what its triggers and cascades did, so none of those runs again.
CREATE FUNCTION roskva.replay_rows(p_txn text, p_force boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_epoch bigint := roskva.admit();
    s       roskva.stranded;
    found   bytea;
BEGIN
    PERFORM roskva.conflict(format('%s has the deferrable constraint %I, which cannot be checked here', conrelid::regclass, conname))
    FROM pg_constraint WHERE condeferrable AND contype IN ('u', 'x')
     AND conrelid IN (SELECT to_regclass(id) FROM roskva.steps_of(p_txn) WHERE kind = 'row' AND value IS NOT NULL);
    PERFORM roskva.as_link(true), set_config('roskva.applying', 'nothing', true);
    FOR s IN SELECT * FROM roskva.steps_of(p_txn) WHERE kind = 'row' ORDER BY step LOOP
        IF NOT p_force AND roskva.lock_row(s.id, s.columns, coalesce(s.value, s.before)) IS DISTINCT FROM s.before THEN
            PERFORM roskva.conflict(format('the row %s of %s has changed since', s.key, s.id));
        END IF;
        found := roskva.force_row(s.id, s.columns, s.before, s.value);
        INSERT INTO roskva.log (epoch, origin, kind, id, columns, before, value)
        SELECT v_epoch, number, 'row', s.id, s.columns, found, s.value FROM roskva.region WHERE num_nonnulls(found, s.value) > 0;
    END LOOP;
    PERFORM roskva.as_link(false), roskva.check_references(v_epoch);
END $$;

-- Writes the objects of a transaction, with its idempotency key; or, unless p_replay, only gives them new versions. Either
-- way it signals the ids of its rows. A client that saw a stranded version then reads again.
CREATE FUNCTION roskva.rewrite(p_txn text, p_replay boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    receipt roskva.stranded := (SELECT s FROM roskva.steps_of(p_txn) s WHERE kind = 'receipt' AND p_replay);
    outcome text;
    ids     text[];
BEGIN
    -- A publish would bring a deleted object back.
    SELECT w.outcome INTO outcome FROM (
        SELECT array_agg(1) AS requests, array_agg(s.id ORDER BY step) AS ids,
               array_agg(CASE WHEN p_replay THEN s.value END ORDER BY step) AS "values",
               array_agg(CASE WHEN p_replay AND (s.kind <> 'publish' OR NOT s.lived AND o.version IN (0, s.was)) THEN s.kind
                              WHEN o.version > 0 AND NOT o.deleted THEN 'publish' ELSE 'delete' END ORDER BY step) AS kinds
        FROM roskva.steps_of(p_txn) s JOIN roskva.objects o USING (id) WHERE s.kind IN ('put', 'publish', 'delete') HAVING count(*) > 0
    ) c, roskva.write(c.requests, c.kinds, c.ids, c."values", '{}', ARRAY[receipt.id], ARRAY[receipt.value]) w;
    PERFORM roskva.conflict('its idempotency key has been used for another request') WHERE outcome <> 'written';
    DELETE FROM roskva.objects WHERE id IN (SELECT id FROM roskva.steps_of(p_txn) WHERE kind = 'check') AND version = 0;

    FOR ids IN
        SELECT ARRAY(SELECT id FROM unnest(s.ids) id, roskva.region WHERE roskva.is_id(id, id_bytes) UNION ALL SELECT '_sweep/' || unnest(s.columns))
        FROM roskva.steps_of(p_txn) s WHERE kind = 'touch'
    LOOP
        PERFORM roskva.write(array_fill(1, ARRAY[cardinality(ids)]), array_fill('publish'::text, ARRAY[cardinality(ids)]), ids, '{}', '{}', '{NULL}', '{NULL}')
        WHERE ids <> '{}';
    END LOOP;
END $$;

CREATE FUNCTION roskva.replay(p_txn text, p_force boolean) RETURNS void LANGUAGE sql AS $$
    SELECT roskva.replay_rows(p_txn, p_force) WHERE EXISTS (SELECT FROM roskva.steps_of(p_txn) WHERE kind = 'row');
    SELECT roskva.rewrite(p_txn, true);
$$;

-- Settles one stranded transaction, whole, and returns its outcome; NULL if it has one already. The caller takes them in
-- order. It gives way to any writer well before deadlock_timeout, so it is never the application's transaction that fails.
CREATE FUNCTION roskva.settle(p_txn text, p_age interval, p_replay_sql boolean) RETURNS text
LANGUAGE plpgsql SET lock_timeout = '200ms' SET jit = off AS $$
DECLARE
    v_epoch bigint := roskva.admit();
    verdict text := 'superseded';
    why     text;
BEGIN
    PERFORM pg_advisory_xact_lock(roskva.fence_lock() + 4), roskva.pin(true);
    IF NOT EXISTS (SELECT FROM roskva.unsettled WHERE txn = p_txn) THEN
        RETURN NULL;
    END IF;
    PERFORM roskva.lock_objects(p_txn);
    why := roskva.superseded(p_txn);
    IF why IS NULL THEN
        verdict := 'parked';
        why := roskva.objection(p_txn, p_age, p_replay_sql);
    END IF;
    IF why IS NULL THEN
        BEGIN
            PERFORM roskva.replay(p_txn, false);
            verdict := 'replayed';
            why := 'all that it wrote or tested was as it had found it';
        EXCEPTION WHEN integrity_constraint_violation OR data_exception OR syntax_error_or_access_rule_violation
                       OR raise_exception OR SQLSTATE '55000' THEN
            GET STACKED DIAGNOSTICS why = MESSAGE_TEXT;
            IF SQLSTATE = '55P03' THEN
                RAISE;
            END IF;
        END;
    END IF;
    IF verdict <> 'replayed' THEN
        PERFORM roskva.rewrite(p_txn, false);
    END IF;
    INSERT INTO roskva.parked SELECT * FROM roskva.stranded WHERE txn = p_txn AND verdict = 'parked';
    INSERT INTO roskva.outcomes VALUES (p_txn, verdict, why, now(), v_epoch, pg_current_xact_id());
    RETURN verdict;
END $$;

-- An operator's word on a parked transaction: it is written over whatever is there now, or discarded. It returns
-- the outcome, which is superseded if the transaction has been repeated meanwhile.
CREATE FUNCTION roskva.resolve(p_txn text, p_apply boolean, p_who text) RETURNS text
LANGUAGE plpgsql SET lock_timeout = '500ms' SET jit = off AS $$
DECLARE
    v_epoch bigint := roskva.admit();
    verdict text := CASE WHEN p_apply THEN 'applied' ELSE 'discarded' END;
    former  text;
    why     text;
BEGIN
    PERFORM pg_advisory_xact_lock(roskva.fence_lock() + 4), roskva.pin(true);
    SELECT outcome INTO former FROM roskva.outcomes WHERE txn = p_txn;
    IF former IS NULL THEN
        RAISE no_data_found USING MESSAGE = format('there is no conflict %L', left(p_txn, 80)), HINT = 'roskva conflicts list shows them.';
    ELSIF former <> 'parked' THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('%s is not parked: it was %s', p_txn, former);
    END IF;
    IF p_apply THEN
        PERFORM roskva.lock_objects(p_txn);
        why := roskva.superseded(p_txn);
        IF why IS NULL THEN
            PERFORM roskva.replay(p_txn, true);
        ELSE
            verdict := 'superseded';
            PERFORM roskva.rewrite(p_txn, false);
        END IF;
    END IF;
    DELETE FROM roskva.parked WHERE txn = p_txn;
    UPDATE roskva.outcomes SET (outcome, reason, settled_at, epoch, xid) = (verdict, coalesce(why, 'by ' || p_who), now(), v_epoch, pg_current_xact_id())
    WHERE txn = p_txn;
    RETURN verdict;
END $$;

-- +goose StatementEnd
