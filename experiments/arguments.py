"""The arguments that the measuring scripts share."""

import argparse
from pathlib import Path


def created_folder(name: str) -> Path:
    folder = Path(name)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def data_parser(description: str | None, work: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder with coco/, pope/, chair/ and vqa/")
    if work:
        parser.add_argument("work", type=created_folder, help="the folder for results and caches")
    return parser
