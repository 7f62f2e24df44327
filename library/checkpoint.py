"""Which ESM-2 model is meant, and getting it onto this machine."""

import hashlib
import json
import logging
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from foldsearch.library.errors import FoldsearchError
from foldsearch.library.formats.files import naming
from foldsearch.library.outputs import written_whole

_GRAPH_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    """An ESM-2 model on Hugging Face, at one commit."""

    name: str
    revision: str

    def __str__(self) -> str:
        return f"{self.name}@{self.revision}"

    @classmethod
    def parse(cls, text: str) -> "Checkpoint":
        name, _, revision = text.partition("@")
        if not revision:
            raise FoldsearchError(f"{text}: add @ and a commit, so that the model can't change")
        return cls(name, revision)

    @property
    def key(self) -> str:
        """A file name that differs between models, and between our conversions of one."""
        return hashlib.sha256(f"{self.name} {self.revision} {_GRAPH_VERSION}".encode()).hexdigest()[
            :16
        ]


def converted(checkpoint: Checkpoint) -> Path:
    """The checkpoint's ONNX file, which is made if it is missing or damaged."""
    folder = Path(os.environ.get("FOLDSEARCH_CACHE") or platformdirs.user_cache_dir("foldsearch"))
    with naming(str(folder)):
        if path := _sound_file(folder, checkpoint):
            return path
        from filelock import FileLock

        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            return _sound_file(folder, checkpoint) or _download_and_convert(checkpoint, folder)


def _sound_file(folder: Path, checkpoint: Checkpoint) -> Path | None:
    """A file's name ends with its checksum."""
    for path in folder.glob(f"esm2-{checkpoint.key}-*.onnx"):
        checksum = 0
        with path.open("rb") as file:
            while piece := file.read(1 << 18):
                checksum = zlib.crc32(piece, checksum)
        if path.stem.endswith(f"{checksum:08x}"):
            return path
    return None


def _download_and_convert(checkpoint: Checkpoint, folder: Path) -> Path:
    # These take a second to import, and only the first run needs them.
    from huggingface_hub import hf_hub_download
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    from foldsearch.library.esm_graph import build_graph

    def fetch(file: str, *, again: bool) -> str:
        try:
            return hf_hub_download(
                checkpoint.name, file, revision=checkpoint.revision, force_download=again
            )
        except Exception as error:  # The hub raises its own errors and those of its HTTP client.
            raise FoldsearchError(
                f"can't download {checkpoint.name} from huggingface.co "
                f"({type(error).__name__}): connect and "
                f"run again, or copy esm2-{checkpoint.key}-*.onnx from another machine to {folder}"
            ) from error

    def convert(*, again: bool) -> bytes:
        config = json.loads(Path(fetch("config.json", again=again)).read_text())
        return build_graph(
            load_file(fetch("model.safetensors", again=again)), config
        ).SerializeToString()

    logging.getLogger(__name__).info("Setting up %s. This happens once.", checkpoint.name)
    try:
        graph = convert(again=False)
    except (SafetensorError, ValueError):  # The hub's own copy is damaged.
        graph = convert(again=True)
    for abandoned in folder.glob(".*.partial"):
        abandoned.unlink()
    with written_whole(
        path := folder / f"esm2-{checkpoint.key}-{zlib.crc32(graph):08x}.onnx"
    ) as partial:
        partial.write_bytes(graph)
    return path
