-- +goose Up
-- +goose StatementBegin

-- Which region this database is, and how far its log is pruned. One row.
CREATE TABLE roskva.region (
    only_row     boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    name         text NOT NULL,
    number       smallint NOT NULL CHECK (number BETWEEN 1 AND 15),
    -- limits.id_bytes of the node that started last, for roskva.publish.
    id_bytes     integer NOT NULL DEFAULT 1024,
    -- The API key of a node whose config gives none.
    api_key      text,
    -- Once the region has begun an epoch, a slot made for it would miss entries.
    has_led      boolean NOT NULL DEFAULT false,
    -- Entries of transactions below pruned_below may be gone. prune_next takes its place once it is old enough.
    pruned_below xid8 NOT NULL DEFAULT '0',
    prune_next   xid8 NOT NULL DEFAULT '0',
    prune_noted  timestamptz NOT NULL DEFAULT '-infinity'
);

-- An object with deleted set is a tombstone: it keeps the next version above the last.
CREATE TABLE roskva.objects (
    id      text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL,
    deleted boolean NOT NULL,
    value   bytea
) WITH (fillfactor = 80);

-- The reply to each write that had an idempotency key.
CREATE TABLE roskva.receipts (
    key         text COLLATE "C" PRIMARY KEY,
    fingerprint bytea NOT NULL,
    versions    bigint[] NOT NULL,
    at          timestamptz NOT NULL
);
CREATE INDEX ON roskva.receipts (at);

-- Every change, written by the transaction that makes it. The feed reads this table, and links carry it.
CREATE TABLE roskva.log (
    xid        xid8 NOT NULL DEFAULT pg_current_xact_id(), -- the transaction in this database
    origin_xid xid8 NOT NULL DEFAULT pg_current_xact_id(), -- the transaction in the region that wrote the entry
    epoch      bigint NOT NULL,
    at         timestamptz NOT NULL DEFAULT clock_timestamp(),
    version    bigint,
    request    integer,                                    -- tells apart the requests that share a commit
    origin     smallint NOT NULL,                          -- the number of the region that wrote the entry
    kind       text NOT NULL,                              -- put, publish, delete, receipt; cut, heartbeat, probe
    id         text COLLATE "C",
    value      bytea,
    detail     jsonb
);
CREATE INDEX ON roskva.log (xid);
CREATE INDEX ON roskva.log (epoch, origin_xid);

-- Cuts, heartbeats and probes change no data, so they are never stranded.
CREATE FUNCTION roskva.is_data(kind text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN kind NOT IN ('cut', 'heartbeat', 'probe');

-- The epoch that this database stands in, and the last heartbeat that it has of it. One row.
CREATE TABLE roskva.epoch (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    epoch    bigint NOT NULL DEFAULT 0,
    ours     boolean NOT NULL DEFAULT false,  -- this region began the epoch, and has not closed it
    cut      jsonb NOT NULL DEFAULT '{}',     -- see roskva.holdings()
    snapshot pg_snapshot,                     -- the primary's: every transaction visible in it is here
    mark     bigint NOT NULL DEFAULT 0,       -- counts the heartbeats that saw new data
    revision bigint NOT NULL DEFAULT 0,       -- of the primary's ledger
    floor    xid8                             -- every successor has the primary's transactions below this
);
INSERT INTO roskva.epoch DEFAULT VALUES;

-- What the failover rules remember in this region: the routing table and the promises. One row.
CREATE TABLE roskva.ledger (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    revision bigint NOT NULL DEFAULT 0,
    record   jsonb NOT NULL DEFAULT '{}'
);
INSERT INTO roskva.ledger DEFAULT VALUES;

-- Names one run of this database. After a crash, on a standby that has taken over and in a restored backup,
-- transaction ids may be used a second time, and an earlier snapshot means nothing. Being unlogged, the table is
-- then empty; or, if it comes from a dump, it is another table than its row says.
CREATE UNLOGGED TABLE roskva.boot (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id       uuid NOT NULL DEFAULT gen_random_uuid(),
    place    text NOT NULL
);
INSERT INTO roskva.boot (place) VALUES ('');

CREATE FUNCTION roskva.timeline() RETURNS text LANGUAGE sql
RETURN left(pg_walfile_name(pg_current_wal_lsn()), 8);

-- Records which region this database is, unless that is on record. Returns the record.
CREATE FUNCTION roskva.claim(INOUT name text, INOUT number smallint) LANGUAGE sql AS $$
    INSERT INTO roskva.region (name, number) VALUES ($1, $2) ON CONFLICT DO NOTHING;
    SELECT r.name, r.number FROM roskva.region r;
$$;

-- +goose StatementEnd
