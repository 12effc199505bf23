"""The SQLite file that records each use of test rows."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glmnet_bridge.core.errors import HoldoutError, InputError
from glmnet_bridge.core.files import atomic_path
from glmnet_bridge.study.ledger.fingerprint import Fingerprint, Key, Table

VERSION = 1
_APPLICATION = int.from_bytes(b"glmb")
_WAIT_SECONDS = 120
_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {VERSION};
    CREATE TABLE uses (number INTEGER PRIMARY KEY, record TEXT NOT NULL, hashes BLOB NOT NULL);
    CREATE TABLE seal (checksum TEXT NOT NULL);
    INSERT INTO seal VALUES ('{hashlib.sha256().hexdigest()}');
    COMMIT;
"""


@dataclass(frozen=True)
class Use:
    """One assessment.

    Attributes
    ----------
    at : when, in UTC
    model : in words
    reuse : the reason given for scoring spent rows again, or None
    procedure, sketch : a hash of how the model was chosen, and a few moments of its predictions
    numbers : the metrics and intervals
    fitted : for new rows, a hash of the model, by which its study finds the assessment without them
    """

    at: str
    model: str
    reuse: str | None
    procedure: str
    sketch: list[float]
    numbers: dict[str, Any]
    fitted: str = ""
    rows: int = 0
    notes: Sequence[str] = ()

    @property
    def independent(self) -> bool:
        return self.reuse is None


def ledger_path(given: str | os.PathLike[str] | None) -> Path:
    """The argument, else GLMNET_BRIDGE_LEDGER, else the user's data folder."""
    import platformdirs

    default = platformdirs.user_data_path("glmnet_bridge", appauthor=False) / "ledger.sqlite"
    return Path(given or os.environ.get("GLMNET_BRIDGE_LEDGER") or default).expanduser().resolve()


class Ledger:
    """An open transaction. One checksum covers every record, so that a lost or edited one shows."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self._checksum = connection, hashlib.sha256()
        application, version = (
            connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        )
        if application == _APPLICATION and version > VERSION:
            raise HoldoutError(
                f"The ledger {path} has format version {version}, and this glmnet_bridge reads version "
                f"{VERSION}. Upgrade glmnet_bridge."
            )
        if (application, version) != (_APPLICATION, VERSION):
            raise sqlite3.DatabaseError("it is empty, or not a ledger")
        self._rows = connection.execute(
            "SELECT CAST(record AS BLOB), CAST(hashes AS BLOB) FROM uses ORDER BY number"
        ).fetchall()
        for record, hashes in self._rows:
            self._checksum.update((record or b"") + (hashes or b""))
        if connection.execute("SELECT checksum FROM seal").fetchall() != [(self._checksum.hexdigest(),)]:
            raise sqlite3.DatabaseError("its records don't match their checksum")

    def entries(self) -> Iterator[tuple[Use, Fingerprint]]:
        for record, hashes in self._rows:
            fields = json.loads(record)
            yield Use(**fields["use"]), _read_fingerprint(fields["data"], hashes)

    def add(self, use: Use, fingerprint: Fingerprint) -> None:
        data = asdict(replace(fingerprint, keys=()))
        data["keys"] = [
            [key.kind, key.columns, key.witnesses, key.twins, key.bits, len(key.keys)]
            for key in fingerprint.keys
        ]
        record = json.dumps({"use": asdict(use), "data": data})
        hashes = b"".join(
            part.astype("<u8").tobytes() for key in fingerprint.keys for part in (key.keys, key.cells)
        )
        self._checksum.update(record.encode() + hashes)
        self._connection.execute("INSERT INTO uses (record, hashes) VALUES (?, ?)", (record, hashes))
        self._connection.execute("UPDATE seal SET checksum = ?", (self._checksum.hexdigest(),))


@contextmanager
def open_ledger(path: Path, *, write: bool) -> Iterator[Ledger]:
    """A transaction that is committed if the block succeeds. One writer has the ledger at a time."""
    try:
        if write and not path.exists():
            _create(path)
        address = f"{path.as_uri()}?mode=rw"
        with closing(
            sqlite3.connect(address, timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
        ) as connection:
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield Ledger(connection, path)
            connection.execute("COMMIT")
    except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
        raise HoldoutError(_explain(error, path)) from error


def read_entries(path: Path) -> list[tuple[Use, Fingerprint]]:
    """Oldest first. Reading makes no ledger."""
    if not path.exists():
        return []
    with open_ledger(path, write=False) as ledger:
        return list(ledger.entries())


def _create(path: Path) -> None:
    """A ledger appears whole, so that an empty file can only mean damage."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock", timeout=_WAIT_SECONDS):
        if not path.exists():
            try:
                with atomic_path(path) as scratch, closing(sqlite3.connect(scratch)) as connection:
                    connection.executescript(_SCHEMA)
            except InputError as error:
                raise OSError(str(error.__cause__)) from error


def _explain(error: Exception, path: Path) -> str:
    code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
    if isinstance(error, OSError) or code.startswith(
        ("FULL", "IOERR", "READONLY", "CANTOPEN", "BUSY", "PERM")
    ):
        return (
            f"Can't use the ledger {path}: {error}. Nothing was recorded or shown. Check that it is a "
            "writable file with room on its disk, or move it with GLMNET_BRIDGE_LEDGER or ledger=."
        )
    return (
        f"The ledger {path} is damaged: {error}. It can no longer say which test rows are spent. Restore it "
        "from a backup, or move it aside to begin a new one and treat earlier test rows as used."
    )


def _read_fingerprint(data: dict[str, Any], hashes: bytes) -> Fingerprint:
    values, keys = np.frombuffer(hashes or b"", "<u8"), []
    for kind, columns, witnesses, twins, bits, count in data["keys"]:
        keys.append(
            Key(
                kind, tuple(columns), tuple(witnesses), twins, bits, values[:count], values[count : 2 * count]
            )
        )
        values = values[2 * count :]
    tables = tuple(Table(**table) for table in data["tables"])
    return Fingerprint(data["outcome_name"], data["rows"], data["commonest"], tables, tuple(keys))
