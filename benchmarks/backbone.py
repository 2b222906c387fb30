"""Images through a pretrained network, by the kit and by a plain transformers loop."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.preprocessing import normalize

from benchmarks import measure
from zslkit.own_data.encoders import backbones
from zslkit.own_data.encoders.cache import Cache
from zslkit.own_data.encoders.pretrained import Pretrained
from zslkit.own_data.images import image_files

COUNT = 64


def images(device: str, folder: Path | None) -> Iterator[dict[str, str]]:
    """SigLIP on 64 images, each time with loading the model. The cosine is the lowest to plain."""
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(0 if folder else COUNT):
            Image.effect_noise((500, 375), number + 1).save(Path(scratch, f"{number}.jpg"))
        ids = image_files.listed(folder := folder or Path(scratch))[:COUNT]
        _plain(folder, ids[:1], device)  # downloads the model, and imports its code
        found: list[np.ndarray] = []
        plain = measure.seconds(lambda: found.append(_plain(folder, ids, device)))
        yield {
            "Code": "plain fp32",
            "Images/s": f"{len(ids) / plain:.1f}",
            "Speed-up": "",
            "Cosine": "",
        }
        origin = backbones.shared_space(Pretrained.named(backbones.VISION_LANGUAGE), [])
        for precision in measure.precisions(device):
            empty = Cache(Path(scratch, f".{precision}"))
            arguments = [folder / image for image in ids], origin, empty, device, precision
            own = measure.seconds(lambda a: found.append(image_files.encode(*a)[0]), arguments)
            yield {
                "Code": f"kit {precision}",
                "Images/s": f"{len(ids) / own:.1f}",
                "Speed-up": f"{plain / own:.1f}",
                "Cosine": f"{(normalize(found[0]) * normalize(found[-1])).sum(1).min():.5f}",
            }


@torch.no_grad()
def _plain(folder: Path, ids: list[str], device: str) -> np.ndarray:
    source = Pretrained.named(backbones.VISION_LANGUAGE)
    model = source.load("transformers.AutoModel.from_pretrained").to(device)
    processor = source.load(backbones.PROCESSOR_LOADER, backend="pil")
    vectors = []
    for start in range(0, len(ids), 32):
        batch = [Image.open(folder / image).convert("RGB") for image in ids[start : start + 32]]
        inputs = processor(batch, return_tensors="pt").to(device)
        vectors.append(model.get_image_features(**inputs).pooler_output.cpu())
    return torch.cat(vectors).numpy()
