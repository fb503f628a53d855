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

-- Two versions of an object have the same meaning if nothing but settling lies between them.
CREATE FUNCTION roskva.meaning(p_id text, p_version bigint) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT means FROM roskva.aliases WHERE id = p_id AND version = p_version), p_version);
END $$;

-- Locks the objects of a transaction, in the order of every write. As there, one that does not exist gets a placeholder.
CREATE FUNCTION roskva.lock_objects(p_txn text) RETURNS void LANGUAGE sql AS $$
    -- One of rows may take long, and must not hold up a sweep, behind which all writes would wait.
    SELECT pg_advisory_xact_lock_shared(roskva.fence_lock() + 2) WHERE EXISTS (SELECT FROM roskva.steps_of(p_txn) WHERE kind NOT IN ('row', 'touch'));
    INSERT INTO roskva.objects (id, version, deleted)
    SELECT id, 0, false FROM roskva.steps_of(p_txn) WHERE kind IN ('put', 'publish', 'delete', 'check')
       AND NOT starts_with(id, '_observer/ack/') ORDER BY id
    ON CONFLICT (id) DO UPDATE SET version = 0 WHERE false;
$$;

-- Says why a transaction has been made already, or NULL.
CREATE FUNCTION roskva.superseded(p_txn text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT 'it was repeated with the same idempotency key'
    FROM roskva.steps_of(p_txn) s JOIN roskva.receipts r ON r.key = s.id AND r.fingerprint = s.value WHERE s.kind = 'receipt'
    UNION ALL
    -- Without its acknowledgement the object is dirty, or another run has committed. A replay could add only a second run.
    SELECT 'it is the run of an observer, which runs again if it has not yet' FROM roskva.steps_of(p_txn) WHERE starts_with(id, '_observer/ack/')
    UNION ALL
    -- The earlier observer has none of the later one's acknowledgements, so it would run again for every object.
    SELECT 'it is about an observer that has been made again since' FROM roskva.steps_of(p_txn) s JOIN roskva.objects o USING (id)
    WHERE CASE WHEN starts_with(id, '_observer/def/') AND s.kind IN ('put', 'delete')
               THEN convert_from(coalesce(s.value, s.before), 'UTF8')::jsonb -> 'since' < convert_from(o.value, 'UTF8')::jsonb -> 'since' END
    UNION ALL
    SELECT 'it sets a flag, which the primary takes from the routing table' FROM roskva.steps_of(p_txn)
    WHERE kind IN ('put', 'delete') AND starts_with(id, '_flags/')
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
    -- An object without a value may stand for a parked row, whose id is yet to be published.
    (SELECT format('it builds on %s, which is parked', p.txn) FROM step s, LATERAL (
        SELECT txn FROM roskva.parked JOIN roskva.outcomes o USING (txn)
        WHERE kind = 'touch' AND (parked.epoch, place) < (s.epoch, s.place) AND o.epoch > s.epoch AND (s.id = ANY (ids) OR s.id LIKE ANY (columns)) LIMIT 1
     ) p WHERE s.lived AND s.before IS NULL LIMIT 1)
    UNION ALL
    -- Where there is no value, only the version shows a change; and a sweep gives one too.
    (SELECT format('%s has changed since', s.id) FROM step s JOIN roskva.objects o USING (id)
     WHERE s.kind <> 'row' AND ((s.lived, s.before) IS DISTINCT FROM (o.version > 0 AND NOT o.deleted, o.value)
        OR s.lived AND s.before IS NULL AND (roskva.meaning(s.id, o.version) <> roskva.meaning(s.id, s.was)
                                             OR (SELECT version FROM roskva.swept(s.id)) >> 12 > roskva.millis(s.at))) LIMIT 1)
    UNION ALL
    -- It is absent as the transaction saw it, but someone may have written it again by hand, and then deleted it.
    (SELECT format('%s has been deleted since', s.id) FROM roskva.steps_of(p_txn) s JOIN roskva.objects o USING (id)
     WHERE s.kind IN ('put', 'publish') AND NOT s.lived AND o.deleted AND roskva.meaning(s.id, o.version) <> roskva.meaning(s.id, s.was) LIMIT 1)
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
            WHERE CASE WHEN NOT EXISTS (SELECT FROM %s p WHERE %s FOR KEY SHARE NOWAIT) THEN EXISTS (SELECT FROM %s c WHERE %s) END)$q$,
            f.image, roskva.width(f.columns), f.parent, f.in_parent, f.child, f.in_child) INTO broken USING here, f.id, f.columns;
        PERFORM roskva.conflict(format('it would break the foreign key %I of %s', f.conname, f.child)) WHERE broken;
    END LOOP;
END $$;

-- Locks the row of a step. Unless p_force, it must be as the transaction found it.
CREATE FUNCTION roskva.claim_row(s roskva.stranded, p_force boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF roskva.lock_row(s.id, s.columns, coalesce(s.value, s.before)) IS DISTINCT FROM s.before AND NOT p_force THEN
        PERFORM roskva.conflict(format('the row %s of %s has changed since', s.key, s.id));
    END IF;
END $$;

-- Locks all rows of a transaction. To wait for one while holding others could make the application the victim of a
-- deadlock. So when a row is taken it lets go of all, queues for that one, and tries the others again.
CREATE FUNCTION roskva.claim_rows(p_txn text, p_force boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    attempts CONSTANT integer := 20;
    patience CONSTANT text := current_setting('lock_timeout');
    s        roskva.stranded;
    queueing boolean := false;
BEGIN
    FOR attempt IN 1..attempts LOOP
        BEGIN
            IF queueing THEN
                PERFORM roskva.claim_row(s, p_force);
                queueing := false;
            END IF;
            PERFORM set_config('lock_timeout', '1ms', true);
            FOR s IN SELECT * FROM roskva.steps_of(p_txn) WHERE kind = 'row' ORDER BY step LOOP
                PERFORM roskva.claim_row(s, p_force);
            END LOOP;
            PERFORM set_config('lock_timeout', patience, true);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            IF queueing OR attempt = attempts THEN
                RAISE;
            END IF;
            queueing := s.step IS NOT NULL;
        END;
    END LOOP;
END $$;

-- What a trigger with those templates would signal for a row's images, of which one may be NULL.
CREATE FUNCTION roskva.touch_images(p_templates text[], p_columns text[], p_old bytea, p_new bytea, OUT ids text[], OUT patterns text[])
LANGUAGE plpgsql STABLE AS $$
BEGIN
    SELECT array_agg(DISTINCT id) FILTER (WHERE whole), array_agg(DISTINCT roskva.template_pattern(template)) FILTER (WHERE broken)
    INTO ids, patterns FROM unnest(p_templates) template, unnest(ARRAY[p_old, p_new]) image, roskva.split(image, p_columns) s (fields), LATERAL (
        SELECT string_agg(piece, '' ORDER BY n) AS id, count(piece) = count(*) AS whole, bool_or(column_name <> ALL (p_columns)) AS broken
        FROM roskva.template_parts(template), coalesce(literal, fields[array_position(p_columns, column_name)]) piece
    ) made WHERE image IS NOT NULL;
END $$;

-- Writes the rows of a transaction. They include what its triggers and cascades did, so none of those runs again.
CREATE FUNCTION roskva.replay_rows(p_txn text, p_force boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    v_epoch  bigint := roskva.admit();
    patience text := current_setting('lock_timeout');
    s        roskva.stranded;
    found    bytea;
    added    text[];
    nulls    bytea; -- the step's image, with NULL for each of those
    whole    bytea;
    tracking jsonb := (SELECT jsonb_object_agg(roskva.name_of(relation), templates) FROM roskva.tracked
                       WHERE relation IN (SELECT to_regclass(id) FROM roskva.steps_of(p_txn) WHERE kind = 'row'));
BEGIN
    PERFORM roskva.conflict(format('%s has the deferrable constraint %I, which cannot be checked here', conrelid::regclass, conname))
    FROM pg_constraint WHERE condeferrable AND contype IN ('u', 'x')
     AND coalesce(pg_partition_root(conrelid), conrelid::regclass) IN (SELECT to_regclass(id) FROM roskva.steps_of(p_txn) WHERE kind = 'row' AND value IS NOT NULL);
    PERFORM roskva.as_link(true), set_config('roskva.applying', 'nothing', true);
    PERFORM roskva.claim_rows(p_txn, p_force);
    FOR s IN SELECT * FROM roskva.steps_of(p_txn) WHERE kind = 'row' ORDER BY step LOOP
        -- Columns that the table has gained since are logged too, or each region would give them a default of its own.
        added := ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = s.id::regclass AND attnum > 0 AND NOT attisdropped
                                                                AND attname <> ALL (s.columns) ORDER BY attnum);
        IF added <> '{}' THEN
            nulls := overlay(coalesce(s.value, s.before) PLACING convert_to(repeat(',', cardinality(added)), 'UTF8')
                             FROM length(coalesce(s.value, s.before)) FOR 0);
            whole := roskva.lock_row(s.id, s.columns || added, nulls);
        END IF;
        -- A unique value may be another transaction's. The log only ever waits for its file to grow, which is harmless.
        PERFORM set_config('lock_timeout', '1ms', true);
        found := roskva.force_row(s.id, s.columns, s.before, s.value);
        PERFORM set_config('lock_timeout', patience, true);
        CONTINUE WHEN found IS NULL AND s.value IS NULL;
        PERFORM roskva.conflict(format('the row %s of %s has changed since', s.key, s.id)) WHERE NOT p_force AND found IS DISTINCT FROM s.before;
        IF added <> '{}' THEN
            s.columns := s.columns || added;
            s.value := roskva.lock_row(s.id, s.columns, nulls);
            found := whole;
        END IF;
        -- The transaction's own ids are not enough: the row that it replaces may have others, and so may today's templates.
        INSERT INTO roskva.log (epoch, origin, kind, id, columns, before, value, ids, detail)
        SELECT v_epoch, number, 'row', s.id, s.columns, found, s.value, t.ids, to_jsonb(t.patterns)
        FROM roskva.region, roskva.touch_images(ARRAY(SELECT jsonb_array_elements_text(tracking -> s.id)), s.columns, found, s.value) t;
    END LOOP;
    PERFORM roskva.as_link(false), set_config('lock_timeout', '1ms', true);
    PERFORM roskva.check_references(v_epoch);
    PERFORM set_config('lock_timeout', patience, true);
END $$;

-- Writes the objects of a transaction, with its idempotency key; or, unless p_replay, only gives them new versions.
-- A client that saw a stranded version then reads again.
CREATE FUNCTION roskva.rewrite(p_txn text, p_replay boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    receipt roskva.stranded := (SELECT s FROM roskva.steps_of(p_txn) s WHERE kind = 'receipt' AND p_replay);
    c       record;
    w       record;
BEGIN
    SELECT array_agg(1) AS requests, array_agg(id ORDER BY step) AS ids, array_agg(CASE WHEN replays THEN value END ORDER BY step) AS "values",
           array_agg(CASE WHEN replays THEN kind WHEN lives THEN 'publish' ELSE 'delete' END ORDER BY step) AS kinds,
           -- A publish on top of another's change gives a state that no stranded transaction saw.
           array_agg(CASE WHEN NOT replays THEN present WHEN kind <> 'publish' OR present = roskva.meaning(id, was) OR present = 0 THEN version END
                     ORDER BY step) AS meanings,
           array_agg(CASE WHEN NOT replays THEN observed END ORDER BY step) AS unchanged
    INTO c FROM (
        -- A publish would bring a deleted object back.
        SELECT s.*, lives, p_replay AND (s.kind <> 'publish' OR lives OR NOT s.lived) AS replays, roskva.meaning(s.id, o.version) AS present,
               CASE WHEN lives THEN greatest(o.version, (SELECT version FROM roskva.swept(s.id))) ELSE o.version END AS observed
        FROM roskva.steps_of(p_txn) s JOIN roskva.objects o USING (id), LATERAL (SELECT o.version > 0 AND NOT o.deleted) l (lives)
        WHERE s.kind IN ('put', 'publish', 'delete') AND NOT starts_with(s.id, '_observer/ack/')
    ) change;
    IF c.ids IS NOT NULL THEN
        SELECT * INTO w FROM roskva.write(c.requests, c.kinds, c.ids, c."values", '{}', ARRAY[receipt.id], ARRAY[receipt.value]);
        PERFORM roskva.conflict('its idempotency key has been used for another request') WHERE w.outcome <> 'written';
        INSERT INTO roskva.aliases SELECT * FROM unnest(c.ids, w.versions, c.meanings) a (id, version, means) WHERE means IS NOT NULL
        ON CONFLICT DO NOTHING;
        PERFORM roskva.carry_acks(c.ids, c.unchanged, w.versions);
    END IF;
    DELETE FROM roskva.objects WHERE id IN (SELECT id FROM roskva.steps_of(p_txn) WHERE kind = 'check') AND version = 0;
END $$;

-- Has the ids of a transaction's rows signalled once its outcome commits. Publishing them here would keep their objects
-- locked until then. So each page rides on an entry that changes the outcome's row to what it is, and is published like
-- the ids of any row: in short writes, and by the next primary if this one is lost.
CREATE FUNCTION roskva.signal_rows(p_txn text) RETURNS void LANGUAGE sql AS $$
    INSERT INTO roskva.log (epoch, origin, kind, id, columns, before, value, ids, detail)
    SELECT o.epoch, r.number, 'row', 'roskva.outcomes', roskva.columns_of('roskva.outcomes'::regclass), roskva.image(o), roskva.image(o),
           s.ids, to_jsonb(s.columns)
    FROM roskva.steps_of(p_txn) s, roskva.outcomes o, roskva.region r WHERE s.kind = 'touch' AND o.txn = p_txn;
$$;

CREATE FUNCTION roskva.replay(p_txn text, p_force boolean) RETURNS void LANGUAGE sql AS $$
    SELECT roskva.replay_rows(p_txn, p_force) WHERE EXISTS (SELECT FROM roskva.steps_of(p_txn) WHERE kind = 'row');
    SELECT roskva.rewrite(p_txn, true);
$$;

-- Settles one stranded transaction, whole, and returns its outcome; NULL if it has one already. The caller takes them in
-- order. It fails only for reasons that pass, and parks the transaction for any other.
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
        BEGIN
            why := roskva.objection(p_txn, p_age, p_replay_sql);
            IF why IS NULL THEN
                PERFORM roskva.replay(p_txn, false);
                verdict := 'replayed';
                why := 'all that it wrote or tested was as it had found it';
            END IF;
        EXCEPTION WHEN connection_exception OR transaction_rollback OR insufficient_resources OR operator_intervention OR system_error
                       OR lock_not_available OR object_in_use OR read_only_sql_transaction THEN
            RAISE;
        WHEN OTHERS OR assert_failure THEN
            why := SQLERRM;
        END;
    END IF;
    -- An operator could do nothing with the record of a session, which has gone on without it.
    IF verdict = 'parked' AND EXISTS (SELECT FROM roskva.steps_of(p_txn) WHERE kind IN ('put', 'delete') AND starts_with(id, '_session/')) THEN
        verdict := 'superseded';
    END IF;
    IF verdict <> 'replayed' THEN
        PERFORM roskva.rewrite(p_txn, false);
    END IF;
    INSERT INTO roskva.parked SELECT * FROM roskva.stranded WHERE txn = p_txn AND verdict = 'parked';
    INSERT INTO roskva.outcomes VALUES (p_txn, verdict, why, now(), v_epoch, pg_current_xact_id());
    PERFORM roskva.signal_rows(p_txn);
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
    UPDATE roskva.outcomes SET (outcome, reason, settled_at, epoch, xid) = (verdict, coalesce(why, 'by ' || p_who), now(), v_epoch, pg_current_xact_id())
    WHERE txn = p_txn;
    PERFORM roskva.signal_rows(p_txn) WHERE p_apply;
    DELETE FROM roskva.parked WHERE txn = p_txn;
    RETURN verdict;
END $$;

-- +goose StatementEnd
