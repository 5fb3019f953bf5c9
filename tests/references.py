"""The filter beside Pillow and OpenCV, wherever its manual names them."""

import subprocess
import tempfile
import unittest
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

SIZES = [((1920, 1080), (224, 224)), ((17, 13), (64, 64)), ((333, 200), (520, 97))]
PILLOW = {
    "antialias": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
}


def noise(size):
    return np.random.default_rng(1).integers(0, 256, (size[1], size[0], 3), np.uint8)


def run_filter(picture, size, *properties):
    height, width, _ = picture.shape
    with tempfile.TemporaryDirectory() as folder:
        picture.tofile(Path(folder, "in"))
        source = (
            f"filesrc location=in ! rawvideoparse format=rgb width={width} height={height} "
            f"plane-strides=<{3 * width}> frame-size={picture.size} ! cudaringfilter layout=nhwc"
        )
        sink = f"! tensor/strided,type=uint8,dims=<1,{size[1]},{size[0]},3> ! filesink location=out"
        command = ["gst-launch-1.0", "-q", *source.split(), *properties, *sink.split()]
        subprocess.run(command, cwd=folder, check=True, timeout=120)
        return np.fromfile(Path(folder, "out"), np.uint8).reshape(size[1], size[0], 3)


def pillow_in_floats(picture, size, method):
    channels = [Image.fromarray(picture[..., c].astype(np.float32)) for c in range(3)]
    return np.dstack([channel.resize(size, method) for channel in channels]).clip(0, 255)


class References(unittest.TestCase):
    def assert_within(self, levels, ours, theirs):
        self.assertLessEqual(np.abs(ours.astype(float) - theirs).max(), levels)

    def test_methods_are_pillows(self):
        for before, after in SIZES:
            for name, method in PILLOW.items():
                with self.subTest(name=name, size=after):
                    ours = run_filter(noise(before), after, f"method={name}")
                    self.assert_within(0.501, ours, pillow_in_floats(noise(before), after, method))

    def test_the_default_is_within_a_level_of_pillow_at_8_bits(self):
        for before, after in SIZES:
            theirs = Image.fromarray(noise(before)).resize(after, PILLOW["antialias"])
            self.assert_within(1, run_filter(noise(before), after), np.asarray(theirs))

    def test_bilinear_is_opencvs(self):
        for before, after in SIZES:
            theirs = cv2.resize(noise(before), after, interpolation=cv2.INTER_LINEAR)
            self.assert_within(1, run_filter(noise(before), after, "method=bilinear"), theirs)

    def test_nearest_is_pillows(self):
        # No centre falls on the edge between two pixels here. Pillow leaves those to rounding.
        for before, after in [((1921, 1081), (224, 224)), ((17, 13), (64, 64))]:
            theirs = Image.fromarray(noise(before)).resize(after, Image.Resampling.NEAREST)
            ours = run_filter(noise(before), after, "method=nearest")
            self.assert_within(0, ours, np.asarray(theirs))

    def test_neighbourhoods_are_opencvs(self):
        size, edge = (150, 90), {"borderType": cv2.BORDER_REPLICATE}
        picture = noise(size)
        exact = picture.astype(float)
        slopes = [cv2.Sobel(exact, -1, *order, scale=0.25, **edge) for order in ((1, 0), (0, 1))]
        for ops, theirs in {
            "blur(sigma=1.5)": cv2.GaussianBlur(exact, (11, 11), 1.5, **edge),
            "blur(sigma=7)": cv2.GaussianBlur(exact, (43, 43), 7, **edge),
            "median": cv2.medianBlur(picture, 3),
            "sobel(scale=0.25)": np.hypot(*slopes).clip(0, 255),
        }.items():
            with self.subTest(ops=ops):
                self.assert_within(0.51, run_filter(picture, size, f"ops={ops}"), theirs)

    def test_warps_are_opencvs(self):
        # OpenCV rounds places to 1/32 of a pixel, so the picture must be smooth, and fade to black.
        size = (320, 200)
        picture = cv2.GaussianBlur(cv2.resize(noise((20, 12)), size), (0, 0), 3)
        picture = (picture * cv2.createHanningWindow(size, cv2.CV_64F)[..., None]).astype(np.uint8)
        matrix = np.array([[0.9, 0.2, -8], [-0.1, 1.1, 5], [3e-4, -2e-4, 1]])
        lens = dict(k1=0.3, k2=-0.1, p1=0.01, p2=-0.02, k3=0.02, k4=0.05, k5=0.01, k6=-0.01)
        camera = np.array([[260, 0, 150.5], [0, 240, 104], [0, 0, 1]])
        settings = ",".join(f"{name}={value}" for name, value in lens.items())
        for ops, theirs in {
            f"warp(matrix={matrix.ravel().tolist()})": cv2.warpPerspective(picture, matrix, size),
            f"undistort(fx=260,fy=240,cx=150.5,cy=104,{settings})": cv2.undistort(
                picture, camera, np.array(list(lens.values()))
            ),
        }.items():
            with self.subTest(ops=ops):
                self.assert_within(1, run_filter(picture, size, f"ops={ops}"), theirs)


if __name__ == "__main__":
    unittest.main()
