"""Finished simulated surveys on disk, so that model recovery can resume."""

import json
from pathlib import Path

from tsuga.validation.recovery import Scores


class FolderJournal:
    """One small file a survey, each complete or absent."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, name: str, /) -> Scores | None:
        path = self._folder / f"{name}.json"
        return json.loads(path.read_text()) if path.exists() else None

    def __setitem__(self, name: str, scores: Scores, /) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        partial = self._folder / f"{name}.partial"
        partial.write_text(json.dumps(scores))
        partial.replace(self._folder / f"{name}.json")
