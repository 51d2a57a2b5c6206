"""Chooses the parquet files of a split, in a folder or on the Hugging Face Hub."""

import glob
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from huggingface_hub import CardData, DatasetCardData, dataset_info, errors, snapshot_download

from decodelens.backend.local.loading import hub
from decodelens.errors import InputError
from decodelens.evaluation.readers.hub_splits import (
    CARD,
    DEFAULT,
    Layout,
    Shard,
    hub_layout,
    read_card,
)
from decodelens.evaluation.readers.picture_files import visible_files

# The Hub's automatic parquet copy of a data set in another format.
CONVERTED = "refs/convert/parquet"


def in_folder(folder: Path, split: str | None, config: str | None) -> list[Shard]:
    """Choose a folder's shards, by its data set card if it has one, or else by file names."""
    source, names = folder.resolve().name, _parquet(map(Path.as_posix, visible_files(folder)))
    if not names:
        return []
    card = read_card(folder)
    layout = hub_layout(source, names, card) if card.get("configs") else _layout_by_name(names)
    return _choose(source, layout, split, config)


def download(name: str, split: str | None, config: str | None) -> tuple[Path, list[Shard]]:
    """Download only the chosen shards into the Hub cache. If the Hub fails, use cached ones."""
    try:
        for revision in (None, CONVERTED):
            with suppress(errors.RevisionNotFoundError):
                info = dataset_info(name, revision=revision, timeout=hub.TIMEOUT)
                files = [file.rfilename for file in info.siblings or []]
                layout = _layout(name, revision, files, info.card_data or DatasetCardData())
                if shards := _choose(name, layout, split, config):
                    # The card is kept too, since it names the splits when the Hub is unavailable.
                    patterns = [CARD, *(glob.escape(shard.name) for shard in shards)]
                    return Path(_snapshot(name, revision=revision, allow_patterns=patterns)), shards
    except InputError:
        raise
    except Exception as error:  # The Hub client raises its own errors, httpx's and the system's.
        if not isinstance(error, errors.RepositoryNotFoundError) and (
            cached := _cached(name, split, config)
        ):
            return cached
        raise InputError(hub.download_problem(name, error, "data set")) from error
    raise InputError(f"{name} has no parquet files; download it, and name its file of questions.")


_snapshot = partial(snapshot_download, repo_type="dataset")


def _cached(name: str, split: str | None, config: str | None) -> tuple[Path, list[Shard]] | None:
    for revision in (None, CONVERTED):
        with suppress(OSError, InputError):
            folder = Path(
                _snapshot(name, revision=revision, local_files_only=True, allow_patterns=[])
            )
            files = map(Path.as_posix, visible_files(folder))
            layout = _layout(name, revision, files, read_card(folder))
            if (shards := _choose(name, layout, split, config)) and not missing(shards):
                return folder, shards
    return None


def _layout(name: str, revision: str | None, files: Iterable[str], card: CardData) -> Layout:
    names = _parquet(files)
    # The converted copy is always CONFIG/SPLIT/0000.parquet, whatever the card says.
    return _layout_by_name(names) if revision == CONVERTED else hub_layout(name, names, card)


def _parquet(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.endswith(".parquet")]


def _layout_by_name(names: Iterable[str]) -> Layout:
    """Take the configuration and the split literally from each file's path.

    The paths look like CONFIG/SPLIT-00000-of-00002.parquet or CONFIG/SPLIT/0000.parquet. Without a
    card, `datasets` would merge all subfolders, and merge "dev" with "validation".
    """
    shards = []
    for path in map(PurePosixPath, names):
        folders = [part for part in path.parts[:-1] if part != "data"]
        split = re.sub(r"(?:^|[-_.])\d+(?:-of-\d+)?(?:-[0-9a-f]{8,})?$", "", path.stem)
        if split in ("", "part", "shard", "data"):
            split = folders.pop() if folders else DEFAULT
        shards.append(Shard("/".join(folders) or DEFAULT, split, str(path)))
    return Layout(shards)


def _choose(source: str, layout: Layout, split: str | None, config: str | None) -> list[Shard]:
    shards = sorted(layout.shards, key=lambda shard: shard.name)
    if not shards:
        return []
    if config is None and any(shard.config == layout.default_config for shard in shards):
        config = layout.default_config
    configs = _select_names(source, "config", config, [shard.config for shard in shards])
    shards = [shard for shard in shards if shard.config in configs]
    splits = _select_names(source, "split", split, [shard.split for shard in shards])
    return [shard for shard in shards if shard.split in splits]


def _select_names(source: str, option: str, choice: str | None, available: list[str]) -> list[str]:
    known = list(dict.fromkeys(available))
    if (choice == "all" and choice not in known) or (choice is None and len(known) == 1):
        return known
    chosen = [name.strip() for name in (choice or "").split(",")]
    if not set(chosen) <= set(known):
        listed = ", ".join(known)
        raise InputError(f"Use --{option} to choose from the {option}s of {source}: {listed}.")
    return chosen


def missing(shards: Sequence[Shard]) -> str:
    """Return a warning if the files' numbering shows that shards are missing, or else ""."""
    for shard in shards:
        total = re.search(r"-of-(\d+)", shard.name)
        present = sum(other[:2] == shard[:2] for other in shards)
        if total and present < int(total[1]):
            return f"Only {present} of the {int(total[1])} files of {shard.split} are here."
    return ""
