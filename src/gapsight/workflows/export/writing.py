"""Write a training set to a folder of its own."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gapsight.checks.shortcuts.results import ShortcutsResult
from gapsight.core.errors import InputError
from gapsight.core.files import resolve_path, write_atomically
from gapsight.core.hashing import digest_path
from gapsight.core.output_folder import guard_output
from gapsight.core.record import require_known_format
from gapsight.engine import Grade
from gapsight.report.exports.carriers import CARRIERS_FILE, write_carriers
from gapsight.runner import Results, Suite, load_suite
from gapsight.workflows.export.balanced import balanced_set
from gapsight.workflows.export.boxes import as_coco
from gapsight.workflows.export.dataset import GapDataset
from gapsight.workflows.export.manifest import COCO_FILE, MANIFEST_FILE, Manifest

_LEFT_BY_FILE_BROWSERS = (".ds_store", "thumbs.db", "desktop.ini")


def export(
    run: Results | Suite | str | Path,
    out: str | Path,
    *,
    checks: Sequence[str] = (),
    weakest: Grade = "borderline",
    data: Any = None,
    model_labelled: bool = False,
) -> Manifest:
    """Write the gaps of a run to `out`: class folders for a classifier, COCO for a detector.

    Of a discovery, or of its suite, it writes each photo with and without the shortcuts instead.
    `data` then takes the place of the suite's.

    `out` must be new, empty, or an earlier export that was not edited. The options are those of
    `GapDataset`.
    """
    source, folder = _opened(run), resolve_path(out, Path.cwd())
    earlier = _earlier_export(folder)
    checks = [checks] if isinstance(checks, str) else checks
    with TemporaryDirectory(prefix="gapsight-") as name:
        scratch = Path(name)
        if isinstance(source, Suite):
            if weakest != "borderline" or model_labelled:
                raise InputError(
                    "A discovery is exported as a balanced set, which has no grades and no boxes. "
                    "Leave out --weakest and --model-labelled."
                )
            manifest, files = _balanced(source, checks, data, scratch)
        else:
            gaps = GapDataset(
                source, checks=checks, weakest=weakest, data=data, model_labelled=model_labelled
            )
            manifest, files = _gaps(source, gaps, scratch)
        hashes = {file: digest_path(origin) for file, origin in files.items()}
        manifest = manifest.model_copy(update={"sha256": hashes})
        _remove(earlier, folder)
        # The manifest comes first, so that what an interruption leaves is known to be ours.
        write_atomically(folder / MANIFEST_FILE, manifest.model_dump_json(indent=1).encode())
        for file, origin in files.items():
            write_atomically(folder / file, origin.read_bytes())
    return manifest


def _opened(run: Results | Suite | str | Path) -> Results | Suite:
    """A discovery stands for the suite that it wrote, as that is now."""
    if isinstance(run, str | Path):
        is_suite = Path(run).suffix.lower() in (".yaml", ".yml") and not Path(run).is_dir()
        run = load_suite(run) if is_suite else Results.load(run)
    if isinstance(run, Results):
        for result in run.checks:
            if isinstance(result, ShortcutsResult) and result.suite:
                return load_suite(run.folder / result.suite)
    return run


def _gaps(run: Results, dataset: GapDataset, scratch: Path) -> tuple[Manifest, dict[str, Path]]:
    """The manifest, and where each of its files is copied from."""
    files = {gap.file: run.folder / gap.image for gap in dataset.gaps}
    if detects := run.model.task == "detection":
        files[COCO_FILE] = scratch / COCO_FILE
        write_atomically(files[COCO_FILE], json.dumps(as_coco(dataset.gaps)).encode())
    manifest = Manifest(
        layout="coco" if detects else "class_folders",
        run=str(run.folder),
        suite=run.suite,
        model=run.model.name,
        data=run.data.name,
        gaps=dataset.gaps,
        notes=dataset.notes,
    )
    return manifest, files


def _balanced(
    suite: Suite, checks: Sequence[str], data: Any, scratch: Path
) -> tuple[Manifest, dict[str, Path]]:
    made = balanced_set(suite, checks, data, scratch)
    write_carriers(scratch, made.carriers)
    manifest = Manifest(
        layout="class_folders",
        run="",
        suite=suite.file and str(suite.file),
        model=made.model,
        data=made.data,
        gaps=(),
        balanced=tuple(made.images),
        notes=tuple(made.notes),
    )
    names = CARRIERS_FILE, *(image.file for image in made.images)
    return manifest, {name: scratch / name for name in names}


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
