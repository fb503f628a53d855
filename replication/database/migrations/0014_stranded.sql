-- +goose Up
-- +goose StatementBegin

-- Stranded transactions, until their outcome is safe in the history: this region's own, and those handed over to it.
-- An API request counts as a transaction. Its steps are its entries, with rows summed up by key; one of kind touch has
-- only ids to signal, or as its columns the patterns.
CREATE TABLE roskva.stranded (
    txn     text COLLATE "C",
    step    integer,
    epoch   bigint NOT NULL,
    xid     xid8 NOT NULL,
    place   pg_lsn NOT NULL,  -- of its last entry, which puts the transactions of an epoch in order
    origin  smallint NOT NULL,
    at      timestamptz NOT NULL,
    kind    text NOT NULL,
    id      text COLLATE "C",
    key     text COLLATE "C", -- of a row
    version bigint,
    was     bigint,
    lived   boolean,
    before  bytea,
    value   bytea,
    columns text[],
    ids     text[],
    PRIMARY KEY (txn, step)
);
CREATE INDEX ON roskva.stranded (epoch, place, txn) WHERE step = 1;

-- The versions that settling has given, each with the one that it stands for: the stranded version if it replayed that,
-- and else the one that the object had. They stay in this database. Where one is missing, the object counts as changed.
CREATE TABLE roskva.aliases (
    id      text COLLATE "C",
    version bigint,
    means   bigint NOT NULL,
    PRIMARY KEY (id, version)
);

-- What became of each: replayed, superseded or parked; then applied or discarded. The rows are kept for good, since a
-- region may hand a transaction over again after any time.
CREATE TABLE roskva.outcomes (
    txn        text COLLATE "C" PRIMARY KEY,
    outcome    text NOT NULL,
    reason     text NOT NULL,
    settled_at timestamptz NOT NULL,
    epoch      bigint NOT NULL, -- with xid, the transaction that settled it
    xid        xid8 NOT NULL
);
CREATE INDEX ON roskva.outcomes (txn) WHERE outcome = 'parked';

-- The steps of the transactions that are parked.
CREATE TABLE roskva.parked (LIKE roskva.stranded, PRIMARY KEY (txn, step));
CREATE INDEX ON roskva.parked USING hash ((id || coalesce(key, '')));
CREATE INDEX ON roskva.parked (epoch, place) WHERE kind = 'touch';

-- The last two are part of the history, and travel like the application's tables.
CREATE FUNCTION roskva.log_own_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO roskva.log (epoch, origin, kind, id, columns, before, value)
    SELECT roskva.admit(), number, 'row', 'roskva.' || TG_TABLE_NAME,
           CASE TG_TABLE_NAME WHEN 'parked' THEN roskva.columns_of('roskva.parked'::regclass) ELSE roskva.columns_of('roskva.outcomes'::regclass) END,
           roskva.image(OLD), roskva.image(NEW)
    FROM roskva.region;
    RETURN NULL;
END $$;

CREATE TRIGGER log AFTER INSERT OR UPDATE OR DELETE ON roskva.outcomes FOR EACH ROW EXECUTE FUNCTION roskva.log_own_row();
CREATE TRIGGER log AFTER INSERT OR UPDATE OR DELETE ON roskva.parked FOR EACH ROW EXECUTE FUNCTION roskva.log_own_row();

CREATE VIEW roskva.unsettled AS
SELECT txn, epoch, place FROM roskva.stranded s WHERE step = 1 AND NOT EXISTS (SELECT FROM roskva.outcomes WHERE txn = s.txn);

-- Those of p_txns that are neither here nor settled.
CREATE FUNCTION roskva.unheard_of(p_txns text[]) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT name FROM unnest(p_txns) name
    WHERE NOT EXISTS (SELECT FROM roskva.stranded WHERE txn = name AND step = 1) AND NOT EXISTS (SELECT FROM roskva.outcomes WHERE txn = name);
$$;

-- The next that are to be settled here, in order, after p_after or from the start.
CREATE FUNCTION roskva.to_settle(p_after text, p_limit integer) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    last roskva.stranded := (SELECT s FROM roskva.stranded s WHERE txn = p_after AND step = 1);
BEGIN
    IF roskva.open_epoch() IS NOT NULL THEN
        RETURN QUERY SELECT txn COLLATE "default" FROM roskva.unsettled u
        WHERE (epoch, place, txn) > (coalesce(last.epoch, 0), coalesce(last.place, '0/0'), p_after) ORDER BY epoch, place, u.txn LIMIT p_limit;
    END IF;
END $$;

CREATE FUNCTION roskva.entries_of(p_transactions roskva.transaction[]) RETURNS SETOF roskva.log LANGUAGE sql STABLE AS $$
    SELECT e.* FROM unnest(p_transactions) t,
        LATERAL (SELECT * FROM roskva.log WHERE epoch = t.epoch AND origin_xid = t.xid AND roskva.is_data(kind) OFFSET 0) e;
$$;

-- Copies a transaction from the log to roskva.stranded. One that settled another is left out: that other is still here,
-- and is settled afresh.
CREATE FUNCTION roskva.set_aside(p_transaction roskva.transaction) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF EXISTS (SELECT FROM roskva.entries_of(ARRAY[p_transaction]) WHERE kind = 'row' AND id = 'roskva.outcomes') THEN
        RETURN;
    END IF;
    WITH requests AS (
        SELECT request, max(lsn) AS place, max(origin) AS origin, max(at) AS at FROM roskva.entries_of(ARRAY[p_transaction])
        GROUP BY request HAVING bool_or(kind IN ('put', 'publish', 'delete', 'row'))
    ), steps AS (
        SELECT request, 0 AS rank, kind, id, NULL AS key, version, was, lived, before, value, columns, ids
        FROM roskva.entries_of(ARRAY[p_transaction]) WHERE request IS NOT NULL
        UNION ALL
        SELECT NULL, step, 'row', id, key, NULL, NULL, NULL, before, value, columns, NULL FROM roskva.net(ARRAY[p_transaction])
        UNION ALL
        SELECT NULL, NULL, 'touch', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, array_agg(id) FROM (
            SELECT id, row_number() OVER () / 1000 AS page FROM (SELECT DISTINCT unnest(ids) AS id FROM roskva.entries_of(ARRAY[p_transaction])) d
            WHERE id IS NOT NULL
        ) numbered GROUP BY page
        UNION ALL
        SELECT NULL, NULL, 'touch', NULL, NULL, NULL, NULL, NULL, NULL, NULL, array_agg(DISTINCT pattern), NULL FROM (
            SELECT jsonb_array_elements_text(detail) FROM roskva.entries_of(ARRAY[p_transaction]) WHERE kind = 'row'
            UNION ALL
            -- Rows that were written under roskva.quiet have no ids, and the application's own sweep does not wait for their replay.
            SELECT unnest(roskva.template_patterns(templates)) FROM roskva.tracked JOIN (
                SELECT DISTINCT id FROM roskva.entries_of(ARRAY[p_transaction]) WHERE kind = 'row' AND ids IS NULL AND detail IS NULL
            ) quiet ON relation = to_regclass(id)
        ) swept (pattern)
        WHERE pattern IS NOT NULL HAVING count(*) > 0
    )
    INSERT INTO roskva.stranded
    SELECT concat_ws('-', p_transaction.epoch, p_transaction.xid, r.request), row_number() OVER (PARTITION BY r.request ORDER BY s.rank, s.id),
           p_transaction.epoch, p_transaction.xid, r.place, r.origin, r.at, s.kind, s.id, s.key, s.version, s.was, s.lived, s.before, s.value, s.columns, s.ids
    FROM requests r JOIN steps s ON coalesce(s.request, 0) = coalesce(r.request, 0)
    ON CONFLICT DO NOTHING;
END $$;

-- Applies the rows of transactions that are in the log, or with p_back takes them back.
CREATE FUNCTION roskva.redo_rows(p_transactions roskva.transaction[], p_back boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    c record;
BEGIN
    IF EXISTS (SELECT FROM roskva.entries_of(p_transactions) WHERE kind = 'table' OR version IS NOT NULL AND was IS NULL AND p_back) THEN
        RAISE data_exception USING MESSAGE = 'the log does not have all that those transactions changed';
    END IF;
    PERFORM roskva.as_link(true);
    FOR c IN SELECT id, columns, CASE WHEN p_back THEN value ELSE before END AS before, CASE WHEN p_back THEN before ELSE value END AS value
             FROM roskva.net(p_transactions) ORDER BY CASE WHEN p_back THEN -step ELSE step END
    LOOP
        IF NOT roskva.change_row(c.id, c.columns, c.before, c.value) THEN
            RAISE data_exception USING MESSAGE = format('a row of %s is not as the log says', c.id);
        END IF;
    END LOOP;
    PERFORM roskva.as_link(false);
END $$;

-- The first half of bringing this database to a cut, in one transaction with roskva.catch_up: it sets aside what lies
-- beyond, and takes its effects back. It returns how many transactions that was, how many the database lacks, and what it
-- held; or no row if it has entered the epoch meanwhile. A data exception says that it takes a resync.
CREATE FUNCTION roskva.take_back(p_epoch bigint, p_cut jsonb) RETURNS TABLE (stranded bigint, lacking bigint, holdings jsonb)
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    beyond   roskva.transaction[];
    unlogged bigint;
    e        roskva.log;
BEGIN
    PERFORM roskva.shut_out('250ms') FROM roskva.epoch WHERE epoch < p_epoch AND NOT ours;
    IF NOT EXISTS (SELECT FROM roskva.epoch WHERE epoch < p_epoch AND NOT ours) THEN
        RETURN;
    END IF;
    SELECT c.*, roskva.holdings(), ARRAY(SELECT roskva.beyond(p_cut)) INTO stranded, lacking, unlogged, holdings, beyond FROM roskva.compare(p_cut) c;
    IF unlogged > 0 OR (SELECT last_value FROM roskva.gap) = roskva.gap_within() THEN
        RAISE data_exception USING MESSAGE = 'the log does not show all that the database holds beyond the cut';
    END IF;
    IF stranded > 0 THEN
        PERFORM roskva.set_aside(t) FROM unnest(beyond) t;
        PERFORM roskva.redo_rows(beyond, true);
        FOR e IN SELECT * FROM roskva.entries_of(beyond) WHERE kind NOT IN ('row', 'check') ORDER BY epoch DESC, lsn DESC LOOP
            IF e.kind = 'receipt' THEN
                DELETE FROM roskva.receipts WHERE key = e.id;
            ELSIF e.was = 0 THEN
                DELETE FROM roskva.objects WHERE id = e.id;
            ELSE
                INSERT INTO roskva.objects AS o VALUES (e.id, e.was, NOT e.lived, e.before) ON CONFLICT (id) DO UPDATE
                SET version = e.was, deleted = NOT e.lived, value = CASE e.kind WHEN 'publish' THEN o.value ELSE e.before END;
            END IF;
        END LOOP;
        DELETE FROM roskva.log l USING unnest(beyond) t WHERE l.epoch = t.epoch AND l.origin_xid = t.xid;
        PERFORM roskva.reset_feed();
    END IF;
    RETURN NEXT;
END $$;

-- The second half: it applies the transactions that the caller has copied from the primary's log, and enters the epoch.
-- The link must still bring the cut's own entry, which shows that it has missed nothing since.
CREATE FUNCTION roskva.catch_up(p_epoch bigint, p_cut jsonb, p_transactions roskva.transaction[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    e roskva.log;
BEGIN
    IF p_transactions <> '{}' THEN
        PERFORM roskva.redo_rows(p_transactions, false);
        FOR e IN SELECT * FROM roskva.entries_of(p_transactions) WHERE kind <> 'row' ORDER BY epoch, lsn LOOP
            PERFORM roskva.apply_change(e);
        END LOOP;
    END IF;
    PERFORM roskva.enter_epoch(p_epoch, jsonb_build_object('cut', p_cut), false), setval('roskva.gap', 0), pg_notify('roskva', '');
END $$;

-- Forgets up to p_limit stranded transactions whose outcome every successor has, and returns how many.
CREATE FUNCTION roskva.prune_stranded(p_limit integer) RETURNS bigint LANGUAGE sql AS $$
    DELETE FROM roskva.aliases WHERE ctid = ANY (ARRAY(SELECT ctid FROM roskva.aliases WHERE NOT EXISTS (SELECT FROM roskva.stranded) LIMIT p_limit));
    WITH safe AS (
        SELECT s.txn FROM roskva.stranded s JOIN roskva.outcomes o USING (txn), roskva.epoch e
        WHERE s.step = 1 AND e.floor IS NOT NULL AND (o.epoch, o.xid) < (e.epoch, e.floor)
          AND NOT EXISTS (SELECT FROM roskva.unsettled) LIMIT p_limit
    ), gone AS (
        DELETE FROM roskva.stranded WHERE txn IN (SELECT txn FROM safe)
    ) SELECT count(*) FROM safe;
$$;

-- +goose StatementEnd
