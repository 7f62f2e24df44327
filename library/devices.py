"""Where ESM-2 and the scan run."""

from foldsearch.library.errors import FoldsearchError

CPU = "cpu"
"""ONNX Runtime and our own kernel. Any other name is PyTorch's, for one of its devices."""


def checked_device(name: str) -> str:
    if name == CPU:
        return name
    try:
        import torch

        torch.zeros(1, device=name).item()
    except ModuleNotFoundError as error:
        raise FoldsearchError(f"device {name} needs torch: install the `gpu` extra") from error
    except (RuntimeError, AssertionError) as error:  # The latter is a build without CUDA's.
        raise FoldsearchError(f"device {name}: {str(error).splitlines()[0]}") from error
    return name
