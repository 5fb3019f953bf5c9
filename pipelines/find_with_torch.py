"""Reads cameras in batches, finds the brightest spot in each picture, and sends a box around it.

python find_with_torch.py boxes 'cam*'
gst-launch-1.0 cudaringsrc channel=cam0 annotations=boxes ! cudaringfilter ops=boxes ! \\
    video/x-raw ! autovideosink
"""

import sys
from collections import Counter

import cudaring
import torch


def detect(pictures: torch.Tensor, reach: int = 24) -> tuple[torch.Tensor, torch.Tensor]:
    """In place of a trained model: a box and a score for each picture"""
    brightness = torch.nn.functional.avg_pool2d(pictures.float().mean(1), 15, 1, 7)
    scores, places = brightness.flatten(1).max(1)
    centres = torch.stack([places % pictures.shape[3], places // pictures.shape[3]], 1)
    return torch.cat([centres - reach, centres + reach], 1), scores


def main(results: str, *cameras: str) -> None:
    seen: Counter[tuple[str | None, str]] = Counter()
    with (
        cudaring.Writer(results, slots=256) as writer,  # a backlog, for previews that join late
        cudaring.Reader(cameras, batch=8, size=320, dtype="float16", fit="letterbox") as reader,
    ):
        for batch in reader:
            boxes, scores = detect(torch.from_dlpack(batch))
            found = zip(boxes.tolist(), scores.tolist(), strict=True)
            writer.send_regions(batch, [[(box, "spot", score)] for box, score in found])
            seen.update((row.channel, batch.device) for row in batch.rows)
    for (channel, device), n_frames in sorted(seen.items()):
        print(channel, device, n_frames)


if __name__ == "__main__":
    main(*sys.argv[1:])
