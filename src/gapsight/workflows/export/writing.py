"""Write a run's gaps to a folder of their own."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gapsight.core.files import resolve_path, write_atomically
from gapsight.core.hashing import digest_path
from gapsight.core.output_folder import guard_output
from gapsight.core.record import require_known_format
from gapsight.engine import Grade
from gapsight.runner import Results
from gapsight.workflows.export.boxes import as_coco
from gapsight.workflows.export.dataset import GapDataset
from gapsight.workflows.export.manifest import COCO_FILE, MANIFEST_FILE, Manifest

_LEFT_BY_FILE_BROWSERS = (".ds_store", "thumbs.db", "desktop.ini")


def export(
    run: Results | str | Path,
    out: str | Path,
    *,
    checks: Sequence[str] = (),
    weakest: Grade = "borderline",
    data: Any = None,
    model_labelled: bool = False,
) -> Manifest:
    """Write the gaps of a run to `out`: class folders for a classifier, COCO for a detector.

    `out` must be new, empty, or an earlier export that was not edited. The options are those of
    `GapDataset`.
    """
    results = run if isinstance(run, Results) else Results.load(run)
    folder = resolve_path(out, Path.cwd())
    earlier = _earlier_export(folder)
    dataset = GapDataset(
        results, checks=checks, weakest=weakest, data=data, model_labelled=model_labelled
    )
    sources = {gap.file: results.folder / gap.image for gap in dataset.gaps}
    hashes = {file: digest_path(source) for file, source in sources.items()}
    coco = None
    if results.model.task == "detection":
        coco = json.dumps(as_coco(dataset.gaps)).encode()
        hashes[COCO_FILE] = hashlib.sha256(coco).hexdigest()
    manifest = Manifest(
        layout="coco" if coco else "class_folders",
        run=str(results.folder),
        suite=results.suite,
        model=results.model.name,
        data=results.data.name,
        gaps=dataset.gaps,
        notes=dataset.notes,
        sha256=hashes,
    )
    _remove(earlier, folder)
    # The manifest comes first, so that what an interruption leaves is known to be ours.
    write_atomically(folder / MANIFEST_FILE, manifest.model_dump_json(indent=1).encode())
    for file, source in sources.items():
        write_atomically(folder / file, source.read_bytes())
    if coco:
        write_atomically(folder / COCO_FILE, coco)
    return manifest


def _earlier_export(folder: Path) -> list[Path]:
    """The files that may be replaced. A folder that holds any other is refused."""
    hashes = _listed(folder / MANIFEST_FILE)
    files = [
        file
        for file in folder.rglob("*")
        if (file.is_symlink() or not file.is_dir())
        and file.name.lower() not in _LEFT_BY_FILE_BROWSERS
    ]

    def is_ours(file: Path) -> bool:
        name = file.relative_to(folder).as_posix()
        return hashes is not None and (
            name == MANIFEST_FILE or hashes.get(name) == digest_path(file)
        )

    guard_output(folder, files, is_ours=is_ours)
    return [file for file in files if file != folder / MANIFEST_FILE]


def _listed(manifest: Path) -> dict[str, str] | None:
    try:
        stored = json.loads(manifest.read_bytes())
    except (OSError, ValueError):
        return None
    if not isinstance(stored, dict) or stored.get("kind") != "export":
        return None
    require_known_format(stored.get("format"), manifest)
    hashes = stored.get("sha256")
    return hashes if isinstance(hashes, dict) else None


def _remove(files: Sequence[Path], folder: Path) -> None:
    for file in files:
        file.unlink()
    parents = {parent for file in files for parent in file.parents if folder in parent.parents}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError):
            parent.rmdir()
