"""Creates, recognises and migrates the store's schema."""

from asyncpg import Connection

from agentsandbox.stores import formats

MIGRATIONS = [
    """
    CREATE TABLE {schema}.agentsandbox_format (version integer NOT NULL);
    INSERT INTO {schema}.agentsandbox_format VALUES (0);
    CREATE SEQUENCE {schema}.run_keys;
    -- Pages are left part empty, so that a commit's update of size touches no index.
    CREATE TABLE {schema}.runs (
        key bigint PRIMARY KEY,
        id text COLLATE "C" NOT NULL UNIQUE,
        name text NOT NULL,
        fingerprint text COLLATE "C" NOT NULL,
        status text COLLATE "C" NOT NULL,
        created_at float8 NOT NULL,
        updated_at float8 NOT NULL,
        wake_at float8,
        epoch bigint NOT NULL,
        size bigint NOT NULL,
        owner text,
        expires_at float8 NOT NULL,
        claim_stamp bigint
    ) WITH (fillfactor = 70);
    CREATE INDEX ON {schema}.runs (fingerprint, status);
    -- One row for each commit, with the journal's size after it. Without records it has no data.
    CREATE TABLE {schema}.chunks (
        run bigint,
        size bigint,
        stamp bigint,
        data bytea,
        PRIMARY KEY (run, size, stamp)
    );
    CREATE TABLE {schema}.letters (
        run bigint,
        number bigint,
        stamp bigint NOT NULL,
        id text COLLATE "C" NOT NULL,
        data bytea NOT NULL,
        PRIMARY KEY (run, number),
        UNIQUE (run, id)
    );
    CREATE TABLE {schema}.questions (
        number bigint GENERATED ALWAYS AS IDENTITY,
        id text COLLATE "C" PRIMARY KEY,
        run bigint NOT NULL,
        data bytea NOT NULL
    );
    CREATE INDEX ON {schema}.questions (run);
    CREATE TABLE {schema}.memos (
        key text COLLATE "C" PRIMARY KEY,
        expires_at float8 NOT NULL,
        data bytea NOT NULL
    );
    CREATE INDEX ON {schema}.memos (expires_at);
    """,
    # No table changes, so a process that is connected in format 1 can go on writing.
    """
    CREATE INDEX ON {schema}.runs (status, wake_at)
        WHERE status <> 'succeeded' AND status <> 'failed' AND status <> 'cancelled';
    CREATE INDEX ON {schema}.questions (number);
    CREATE TABLE {schema}.entries (
        key text COLLATE "C" PRIMARY KEY,
        version bigint GENERATED ALWAYS AS IDENTITY,
        data bytea NOT NULL
    );
    CREATE TABLE {schema}.receipts (stamp bigint PRIMARY KEY, expires_at float8 NOT NULL);
    CREATE INDEX ON {schema}.receipts (expires_at);
    -- The letters that no owner has said it has seen.
    CREATE TABLE {schema}.unread (run bigint, number bigint, PRIMARY KEY (run, number));
    INSERT INTO {schema}.unread SELECT run, max(number) FROM {schema}.letters
    WHERE (SELECT status FROM {schema}.runs WHERE key = run) IN ('running', 'waiting')
    GROUP BY run;
    """,
]


async def migrate(db: Connection, schema: str, url: str) -> None:
    if not formats.pending(MIGRATIONS, await _version(db, schema, url), url):
        return
    async with db.transaction():
        await db.execute("SELECT pg_advisory_xact_lock(hashtext($1))", f"agentsandbox {schema}")
        # Not IF NOT EXISTS, which needs the right to create schemas even when it creates none.
        if not await db.fetchval("SELECT true FROM pg_namespace WHERE nspname = $1", schema):
            await db.execute(f'CREATE SCHEMA "{schema}"')
        # Another process may have got there first.
        for migration in formats.pending(MIGRATIONS, await _version(db, schema, url), url):
            await db.execute(migration.format(schema=f'"{schema}"'))
        await db.execute(f'UPDATE "{schema}".agentsandbox_format SET version = {len(MIGRATIONS)}')


async def _version(db: Connection, schema: str, url: str) -> int:
    tables = await db.fetchval(
        "SELECT ARRAY(SELECT tablename::text FROM pg_tables WHERE schemaname = $1)", schema
    )
    if not tables:
        return 0
    if "agentsandbox_format" not in tables:
        remedy = f'Schema "{schema}" has other tables. Name a new one with ?schema=NAME.'
        raise formats.not_ours(url, remedy)
    version = await db.fetchval(f'SELECT version FROM "{schema}".agentsandbox_format')
    if not version:
        raise formats.corrupt(url, "its format version is missing")
    return int(version)
