"""The SQL that is PostgreSQL's own. Each statement is safe to repeat.

Lists of runs are matched by subqueries rather than joins. A join that was planned while the table
was small takes quadratic time once it has grown, and locks rows in no particular order.
"""

APPEND = """
    WITH held AS (
        UPDATE {schema}.runs SET size = $4
        WHERE key = $1 AND epoch = $2 AND size = $3 AND owner IS NOT NULL
        RETURNING key
    )
    INSERT INTO {schema}.chunks SELECT key, $4, $5, $6 FROM held RETURNING run
"""

# Returns the key of each run, or 0 where the commit is refused. The second insert into runs
# always conflicts: it is an update that needs no join.
COMMIT = """
    WITH fenced AS (
        SELECT c.*, CASE WHEN c.name IS NOT NULL THEN nextval('{schema}.run_keys') ELSE (
            SELECT r.key FROM {schema}.runs r
            WHERE r.key = c.leased AND r.epoch = c.epoch AND r.size = c.size
                AND r.owner IS NOT NULL
            FOR UPDATE
        ) END AS key
        FROM unnest(
            $1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bytea[],
            $7::text[], $8::text[], $9::text[], $10::float8[]
        ) WITH ORDINALITY
            AS c (id, leased, epoch, size, new_size, data, name, fingerprint, release, wake_at, n)
    ), created AS (
        INSERT INTO {schema}.runs
        SELECT key, id, name, fingerprint, coalesce(release, 'running'), {now}, {now}, wake_at,
            1, new_size, CASE WHEN release IS NULL THEN $11::text END, {now} + $12
        FROM fenced WHERE name IS NOT NULL
        ON CONFLICT (id) DO NOTHING
        RETURNING key
    ), updated AS (
        INSERT INTO {schema}.runs AS r
        SELECT key, id, '', '', coalesce(release, ''), 0, {now}, wake_at, 0, new_size, NULL, 0
        FROM fenced WHERE name IS NULL AND key IS NOT NULL
        ON CONFLICT (key) DO UPDATE SET
            size = excluded.size,
            wake_at = excluded.wake_at,
            status = CASE excluded.status WHEN '' THEN r.status ELSE excluded.status END,
            updated_at = CASE excluded.status WHEN '' THEN r.updated_at ELSE {now} END,
            owner = CASE excluded.status WHEN '' THEN r.owner END
    ), judged AS (
        SELECT n, new_size, data, CASE
            WHEN name IS NULL OR key IN (SELECT key FROM created) THEN coalesce(key, 0) ELSE 0
        END AS key
        FROM fenced
    ), appended AS (
        INSERT INTO {schema}.chunks
        SELECT key, new_size, $13::bigint + n, data FROM judged WHERE key > 0
        ON CONFLICT DO NOTHING
    ), result AS (
        SELECT array_agg(key ORDER BY n) AS keys FROM judged
    ), asked AS (
        INSERT INTO {schema}.questions (id, run, data)
        SELECT id, keys[n], data
        FROM result, unnest($14::int[], $15::text[], $16::bytea[]) AS q (n, id, data)
        WHERE keys[n] > 0
        ON CONFLICT (id) DO UPDATE SET run = excluded.run, data = excluded.data
    ), closed AS (
        DELETE FROM {schema}.questions WHERE id = ANY(ARRAY(
            SELECT q.id FROM result, unnest($17::int[], $18::text[]) AS q (n, id)
            WHERE keys[n] = (SELECT run FROM {schema}.questions WHERE id = q.id)
        ))
    )
    SELECT keys FROM result
"""

LANDED = """
    SELECT run FROM {schema}.chunks
    WHERE run = (SELECT key FROM {schema}.runs WHERE id = $1) AND size = $2 AND stamp = $3
"""

TAKE = """
    UPDATE {schema}.runs SET
        status = 'running', wake_at = NULL, updated_at = {now}, owner = $3, expires_at = {now} + $4,
        epoch = CASE claim_stamp WHEN $5 THEN epoch ELSE epoch + 1 END, claim_stamp = $5
    WHERE id = $1 AND (owner IS NULL OR owner = $2 OR expires_at <= {now} OR claim_stamp = $5)
    RETURNING epoch, size, key
"""

HOLDER = "SELECT owner, expires_at - {now} FROM {schema}.runs WHERE id = $1"

RENEW = """
    UPDATE {schema}.runs SET expires_at = {now} + $3
    WHERE key = ANY(ARRAY(
        SELECT (SELECT key FROM {schema}.runs WHERE key = l.key AND epoch = l.epoch FOR UPDATE)
        FROM unnest($1::bigint[], $2::bigint[]) AS l (key, epoch)
    ))
    RETURNING key, epoch
"""

READ = """
    WITH wanted AS (SELECT key FROM {schema}.runs WHERE id = $1)
    SELECT size, CASE WHEN size > $2::bigint THEN data END FROM {schema}.chunks
    WHERE run = (TABLE wanted) AND data IS NOT NULL AND size >= coalesce((
        SELECT size FROM {schema}.chunks WHERE run = (TABLE wanted) AND size <= $2
        ORDER BY size DESC LIMIT 1
    ), 0)
    ORDER BY size
"""

SEEN = "DELETE FROM {schema}.unread WHERE run = $1 AND number <= $2"

# In a transaction of its own with what follows it, whose snapshot is then taken after the wait.
LOCK = "SELECT 1 FROM {schema}.runs WHERE id = ANY($1::text[]) ORDER BY key FOR UPDATE"

DELETE = """
    WITH gone AS (
        DELETE FROM {schema}.runs WHERE id = ANY($1::text[]) AND status = ANY($2::text[])
        RETURNING key, id
    ), chunks AS (
        DELETE FROM {schema}.chunks WHERE run = ANY(ARRAY(SELECT key FROM gone))
    ), letters AS (
        DELETE FROM {schema}.letters WHERE run = ANY(ARRAY(SELECT key FROM gone))
    ), unread AS (
        DELETE FROM {schema}.unread WHERE run = ANY(ARRAY(SELECT key FROM gone))
    ), questions AS (
        DELETE FROM {schema}.questions WHERE run = ANY(ARRAY(SELECT key FROM gone))
    )
    SELECT id FROM gone
"""

POST = """
    WITH posted AS (
        INSERT INTO {schema}.letters AS l
        SELECT key, (SELECT coalesce(max(number), 0) + 1 FROM {schema}.letters WHERE run = key),
            $2, $3, $4
        FROM {schema}.runs WHERE id = $1
        ON CONFLICT (run, id) DO UPDATE SET stamp = l.stamp WHERE l.stamp = excluded.stamp
        RETURNING run, number, stamp
    ), marked AS (
        INSERT INTO {schema}.unread SELECT run, number FROM posted ON CONFLICT DO NOTHING
    )
    SELECT stamp FROM posted
"""

MAIL = """
    SELECT seen.id, l.id, l.data
    FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY AS seen (id, number, n), LATERAL (
        SELECT id, number, data FROM {schema}.letters
        WHERE run = (SELECT key FROM {schema}.runs WHERE id = seen.id) AND number > seen.number
        ORDER BY number
    ) l
    ORDER BY seen.n, l.number
"""

REMEMBER = """
    WITH swept AS (
        DELETE FROM {schema}.memos WHERE key = ANY(ARRAY(
            SELECT key FROM {schema}.memos WHERE expires_at <= {now} AND key <> $1
            FOR UPDATE SKIP LOCKED
        ))
    )
    INSERT INTO {schema}.memos VALUES ($1, {now} + $3, $2)
    ON CONFLICT (key) DO UPDATE SET expires_at = excluded.expires_at, data = excluded.data
"""

# Without the receipt, a repeat would create again what another caller has since deleted.
PUT = """
    WITH created AS (
        INSERT INTO {schema}.entries (key, data) SELECT $1::text, $2::bytea
        WHERE $3::bigint = 0 AND NOT EXISTS (SELECT FROM {schema}.receipts WHERE stamp = $4)
        ON CONFLICT DO NOTHING RETURNING key
    ), replaced AS (
        UPDATE {schema}.entries SET version = DEFAULT, data = $2
        WHERE key = $1 AND version = $3 AND $2 IS NOT NULL RETURNING key
    ), deleted AS (
        DELETE FROM {schema}.entries WHERE key = $1 AND version = $3 AND $2 IS NULL RETURNING key
    ), swept AS (
        DELETE FROM {schema}.receipts WHERE stamp = ANY(ARRAY(
            SELECT stamp FROM {schema}.receipts WHERE expires_at <= {now}
            ORDER BY expires_at LIMIT 100 FOR UPDATE SKIP LOCKED
        ))
    )
    INSERT INTO {schema}.receipts SELECT $4, {now} + $5
    FROM (TABLE created UNION ALL TABLE replaced UNION ALL TABLE deleted) won
    RETURNING true
"""

RECEIPT = "SELECT true FROM {schema}.receipts WHERE stamp = $1"
