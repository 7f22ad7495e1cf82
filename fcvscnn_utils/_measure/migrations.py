"""Results files of earlier formats, read as the present one."""

from .._core.protocols import Record

VERSION = 3
# Experiments whose trials an earlier release could also store under another name.
FORMER_NAMES = {f"gpu_network_{d}": "gpu_network" for d in (256, 512, 1024)}


def upgraded(record: Record) -> list[Record]:
    """The lines that stand for one line of version 1 or 2."""
    if "format" in record:
        header = {key: record[key] for key in ("format", "experiment", "seed")}
        return [header | {"version": VERSION}, *({"curve": each} for each in record["series"])]
    return [{"fingerprint" if key == "witness" else key: value for key, value in record.items()}]
