-- Devices' states, explained findings, the console's sessions, and a sealed record of actions. Each row's seal covers its part.

-- `duty` is the state and the heartbeat that somebody has set. `awaited_from` repeats a part of it, for searching only.
ALTER TABLE devices ADD duty jsonb, ADD awaited_from bigint NOT NULL DEFAULT 0;

ALTER TABLE findings ADD course jsonb, ADD explanation jsonb;

ALTER TABLE tokens ADD session boolean NOT NULL DEFAULT false;

-- An action gets a position in the feed soon after it is stored. The feed has no gaps, so one that is removed is missed.
ALTER TABLE actions ADD count bigint NOT NULL DEFAULT 1, ADD last bigint, ADD position bigint, ADD seal bytea;
CREATE INDEX ON actions (position);

-- Gives a role all that a backend needs. It can add entries, leaves and records, and change none.
CREATE OR REPLACE FUNCTION grant_backend(backend name) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('GRANT SELECT ON _sqlx_migrations, expired_rows TO %I', backend);
    EXECUTE format('GRANT SELECT, UPDATE ON head, intake TO %I', backend);
    EXECUTE format('GRANT SELECT, INSERT ON devices, packs, runs, blocks, batches, loose_entries, commitments, '
        'false_answers, tree, leaves, checkpoints, events, finding_history, tokens, actions TO %I', backend);
    EXECUTE format('GRANT SELECT, INSERT, UPDATE ON progress, loose_verdicts, archives, sink_cursors, findings, '
        'exports, scrub, cosigned TO %I', backend);
    EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON work, entry_tiles TO %I', backend);
    EXECUTE format('GRANT SELECT, INSERT, DELETE ON purges TO %I', backend);
    EXECUTE format('GRANT SELECT, UPDATE, DELETE ON upgrade TO %I', backend);
    EXECUTE format('GRANT UPDATE (id, name, scheme, heartbeat_seconds, retired, replaced, registration_leaf, '
        'replaced_by, orders, expiry, expired_below, labels, duty, awaited_from, seal) ON devices TO %I', backend);
    EXECUTE format('GRANT UPDATE (seal) ON runs, blocks TO %I', backend);
    EXECUTE format('GRANT UPDATE (timestamp_token) ON checkpoints TO %I', backend);
    EXECUTE format('GRANT UPDATE (position, seal) ON actions TO %I', backend);
    EXECUTE format('GRANT UPDATE (revoked, seal) ON tokens TO %I', backend);
    EXECUTE format('GRANT EXECUTE ON FUNCTION free_closed, move_blocks, shrink, erase_rows, expire_rows, '
        'rewrite_blocks, prune_tree TO %I', backend);
END $$;

-- The roles that were backends stay backends.
SELECT grant_backend(rolname) FROM pg_class, aclexplode(relacl) AS granted, pg_roles
WHERE pg_class.oid = 'head'::regclass AND privilege_type = 'UPDATE' AND grantee = pg_roles.oid AND grantee <> relowner;
