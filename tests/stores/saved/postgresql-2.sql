CREATE SCHEMA saved_2;
CREATE TABLE saved_2.agentsandbox_format (
    version integer NOT NULL
);
CREATE TABLE saved_2.chunks (
    run bigint NOT NULL,
    size bigint NOT NULL,
    stamp bigint NOT NULL,
    data bytea
);
CREATE TABLE saved_2.entries (
    key text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    data bytea NOT NULL
);
ALTER TABLE saved_2.entries ALTER COLUMN version ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME saved_2.entries_version_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE saved_2.letters (
    run bigint NOT NULL,
    number bigint NOT NULL,
    stamp bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    data bytea NOT NULL
);
CREATE TABLE saved_2.memos (
    key text NOT NULL COLLATE pg_catalog."C",
    expires_at double precision NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE saved_2.questions (
    number bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    run bigint NOT NULL,
    data bytea NOT NULL
);
ALTER TABLE saved_2.questions ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME saved_2.questions_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE saved_2.receipts (
    stamp bigint NOT NULL,
    expires_at double precision NOT NULL
);
CREATE SEQUENCE saved_2.run_keys
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE saved_2.runs (
    key bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    fingerprint text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    wake_at double precision,
    epoch bigint NOT NULL,
    size bigint NOT NULL,
    owner text,
    expires_at double precision NOT NULL,
    claim_stamp bigint
)
WITH (fillfactor='70');
CREATE TABLE saved_2.unread (
    run bigint NOT NULL,
    number bigint NOT NULL
);
INSERT INTO saved_2.agentsandbox_format VALUES (2);
INSERT INTO saved_2.chunks VALUES (1, 2, 214375576913906266, '\x01000000010000006162');
INSERT INTO saved_2.chunks VALUES (1, 3, 4592553468699926250, '\x63');
INSERT INTO saved_2.entries OVERRIDING SYSTEM VALUE VALUES ('kept', 2, '\x6b');
INSERT INTO saved_2.letters VALUES (1, 1, 3465797557999601987, 'signal', '\x21');
INSERT INTO saved_2.questions OVERRIDING SYSTEM VALUE VALUES (1, 'q', 1, '\x3f');
INSERT INTO saved_2.receipts VALUES (116192253209518217, 1798965995.797584);
INSERT INTO saved_2.receipts VALUES (1917228846283392728, 1798965995.798525);
INSERT INTO saved_2.runs VALUES (1, 'run', 'triage', 'f', 'waiting', 1798879595.793418, 1798879595.794807, 1234.5, 1, 3, NULL, 1798879625.793418, NULL);
INSERT INTO saved_2.unread VALUES (1, 1);
SELECT pg_catalog.setval('saved_2.entries_version_seq', 2, true);
SELECT pg_catalog.setval('saved_2.questions_number_seq', 1, true);
SELECT pg_catalog.setval('saved_2.run_keys', 1, true);
ALTER TABLE ONLY saved_2.chunks
    ADD CONSTRAINT chunks_pkey PRIMARY KEY (run, size, stamp);
ALTER TABLE ONLY saved_2.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (key);
ALTER TABLE ONLY saved_2.letters
    ADD CONSTRAINT letters_pkey PRIMARY KEY (run, number);
ALTER TABLE ONLY saved_2.letters
    ADD CONSTRAINT letters_run_id_key UNIQUE (run, id);
ALTER TABLE ONLY saved_2.memos
    ADD CONSTRAINT memos_pkey PRIMARY KEY (key);
ALTER TABLE ONLY saved_2.questions
    ADD CONSTRAINT questions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY saved_2.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (stamp);
ALTER TABLE ONLY saved_2.runs
    ADD CONSTRAINT runs_id_key UNIQUE (id);
ALTER TABLE ONLY saved_2.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (key);
ALTER TABLE ONLY saved_2.unread
    ADD CONSTRAINT unread_pkey PRIMARY KEY (run, number);
CREATE INDEX memos_expires_at_idx ON saved_2.memos USING btree (expires_at);
CREATE INDEX questions_number_idx ON saved_2.questions USING btree (number);
CREATE INDEX questions_run_idx ON saved_2.questions USING btree (run);
CREATE INDEX receipts_expires_at_idx ON saved_2.receipts USING btree (expires_at);
CREATE INDEX runs_fingerprint_status_idx ON saved_2.runs USING btree (fingerprint, status);
CREATE INDEX runs_status_wake_at_idx ON saved_2.runs USING btree (status, wake_at) WHERE ((status <> 'succeeded'::text) AND (status <> 'failed'::text) AND (status <> 'cancelled'::text));
