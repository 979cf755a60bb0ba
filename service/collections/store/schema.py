"""The tables of both databases. Each space also has a table of vectors, which the store makes."""

# The statements that take a database from each version to the next. Append; never edit.
MIGRATIONS = [
    [
        """CREATE TABLE bundles (
            hash {text}, name {text}, data {blob} NOT NULL, PRIMARY KEY (hash, name))""",
        """CREATE TABLE spaces (
            key {key}, hash {text} NOT NULL, model {text} NOT NULL, width INTEGER NOT NULL,
            probes INTEGER, rebuild_at BIGINT NOT NULL DEFAULT 0, checksum BIGINT)""",
        """CREATE TABLE collections (
            key {key}, name {text} UNIQUE, units {text}, keep_files BOOLEAN NOT NULL,
            count BIGINT NOT NULL DEFAULT 0, writes BIGINT NOT NULL DEFAULT 0,
            space BIGINT NOT NULL, next_space BIGINT, touched DOUBLE PRECISION NOT NULL)""",
        # A key's geometry never changes: a shape that replaces another gets a new key.
        """CREATE TABLE shapes (
            key {key}, collection BIGINT NOT NULL, id {text} NOT NULL,
            size DOUBLE PRECISION NOT NULL, metres DOUBLE PRECISION, record {text} NOT NULL,
            UNIQUE (collection, id))""",
        "CREATE INDEX shapes_by_size ON shapes (collection, size, metres)",
        """CREATE TABLE facts (
            shape BIGINT REFERENCES shapes ON DELETE CASCADE, name {text}, text {text},
            number DOUBLE PRECISION, collection BIGINT NOT NULL,
            PRIMARY KEY (shape, name, text)) {clustered}""",
        "CREATE INDEX facts_by_text ON facts (collection, name, text)",
        "CREATE INDEX facts_by_number ON facts (collection, name, number) WHERE number IS NOT NULL",
        """CREATE TABLE parts (
            shape BIGINT REFERENCES shapes ON DELETE CASCADE, name {text}, piece INTEGER,
            data {blob} NOT NULL, PRIMARY KEY (shape, name, piece))""",
        """CREATE TABLE jobs (
            key {key}, collection BIGINT NOT NULL REFERENCES collections ON DELETE CASCADE,
            kind {text} NOT NULL, options {text} NOT NULL, status {text} NOT NULL,
            done BIGINT NOT NULL DEFAULT 0, total BIGINT NOT NULL DEFAULT 0, error {text},
            attempt INTEGER NOT NULL DEFAULT 0, stalls INTEGER NOT NULL DEFAULT 0,
            held_until DOUBLE PRECISION NOT NULL DEFAULT 0, created {text} NOT NULL,
            result {blob})""",
        """CREATE TABLE notes (
            collection BIGINT REFERENCES collections ON DELETE CASCADE, name {text},
            note {text} NOT NULL, PRIMARY KEY (collection, name)) {clustered}""",
    ],
    [
        "ALTER TABLE parts RENAME TO blobs",
        # An assembly's component is a row of `shapes` too, with its own size, blobs and vectors.
        # Its `collection` is negated, which keeps it out of listings and look-ups by id.
        "ALTER TABLE shapes ADD COLUMN owner BIGINT REFERENCES shapes ON DELETE CASCADE",
        "CREATE INDEX shapes_by_owner ON shapes (owner) WHERE owner IS NOT NULL",
        "ALTER TABLE collections ADD COLUMN components BIGINT NOT NULL DEFAULT 0",
        """CREATE TABLE views (
            shape BIGINT PRIMARY KEY REFERENCES shapes ON DELETE CASCADE,
            collection BIGINT NOT NULL, version INTEGER NOT NULL, vectors {blob} NOT NULL)""",
        "CREATE INDEX views_by_collection ON views (collection, version, shape)",
        # The rows that lack their views. An outdated one may also lack its components.
        """CREATE TABLE pending (
            shape BIGINT PRIMARY KEY REFERENCES shapes ON DELETE CASCADE,
            collection BIGINT NOT NULL, outdated BOOLEAN NOT NULL)""",
        "CREATE INDEX pending_by_collection ON pending (collection, outdated, shape)",
        "INSERT INTO pending SELECT key, collection, TRUE FROM shapes",
    ],
]
VERSION = len(MIGRATIONS)
