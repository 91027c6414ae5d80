PRAGMA application_id = 1097290594;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE chunks (place INTEGER PRIMARY KEY, data BLOB NOT NULL);
INSERT INTO "chunks" VALUES(4294967298,X'01000000010000006162');
INSERT INTO "chunks" VALUES(4294967299,X'63');
CREATE TABLE entries (
        version INTEGER PRIMARY KEY AUTOINCREMENT,
        key TEXT NOT NULL UNIQUE,
        data BLOB NOT NULL
    );
INSERT INTO "entries" VALUES(2,'kept',X'6B');
CREATE TABLE letters (
        run INTEGER NOT NULL,
        number INTEGER NOT NULL,
        id TEXT NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (run, number),
        UNIQUE (run, id)
    );
INSERT INTO "letters" VALUES(1,1,'signal',X'21');
CREATE TABLE memos (key TEXT PRIMARY KEY, expires_at REAL NOT NULL, data BLOB NOT NULL);
CREATE TABLE questions (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        run INTEGER NOT NULL,
        data BLOB NOT NULL
    );
INSERT INTO "questions" VALUES(1,'q',1,X'3F');
CREATE TABLE runs (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        name TEXT NOT NULL,
        fingerprint TEXT NOT NULL,
        status TEXT NOT NULL,
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL,
        wake_at REAL,
        epoch INTEGER NOT NULL,
        owner TEXT,
        expires_at REAL NOT NULL
    );
INSERT INTO "runs" VALUES(1,'run','triage','f','waiting',1.79887959506795978544e+09,1.79887959506873655319e+09,1234.5,1,NULL,1.79887962506795978548e+09);
CREATE TABLE unread (run INTEGER, number INTEGER, PRIMARY KEY (run, number)) WITHOUT ROWID;
INSERT INTO "unread" VALUES(1,1);
CREATE INDEX runs_by_fingerprint ON runs (fingerprint, status);
CREATE INDEX questions_by_run ON questions (run);
CREATE INDEX memos_by_expiry ON memos (expires_at)
    ;
CREATE INDEX runs_unfinished ON runs (status, wake_at)
        WHERE status <> 'succeeded' AND status <> 'failed' AND status <> 'cancelled';
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
INSERT INTO "sqlite_sequence" VALUES('entries',2);
COMMIT;
