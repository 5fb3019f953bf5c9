"""Finds the strongest edge in each frame of a channel, on the device where the frame lies.

gst-launch-1.0 filesrc location=in.mp4 ! decodebin3 ! cudaringfilter ! \
    'video/x-raw(ANY),format=RGB' ! cudaringsink channel=cam0 &
python read_with_torch.py cam0
"""

import sys

import cudaring
import torch

SOBEL = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]]).expand(1, 3, 3, 3) / 3


def main(channel: str = "default") -> None:
    for frame in cudaring.Reader(channel):
        pixels = torch.from_dlpack(frame)  # rows, columns, RGB: no copy, and not to be written
        edges = torch.conv2d(pixels.permute(2, 0, 1).float(), SOBEL.to(pixels.device))
        print(frame.channel, frame.sequence, frame.device, f"{edges.abs().max():.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
