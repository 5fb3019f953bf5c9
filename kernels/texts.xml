<?xml version="1.0" encoding="UTF-8"?>
<!-- The texts that the library compiles at run time. Each .cu file is a built-in operation. -->
<gresources>
  <gresource prefix="/cudaring">
    <file>balance.cu</file>
    <file>blur.cu</file>
    <file>boxes.cu</file>
    <file>difference.cu</file>
    <file>gamma.cu</file>
    <file>invert.cu</file>
    <file>lut.cu</file>
    <file>median.cu</file>
    <file>pixelate.cu</file>
    <file>sharpen.cu</file>
    <file>sobel.cu</file>
    <file>threshold.cu</file>
    <file>undistort.cu</file>
    <file>warp.cu</file>
    <file>cudaring-kernel.h</file>
    <file>stamp.h</file>
    <file>engine/args.h</file>
    <file>engine/batch.h</file>
    <file>engine/colour.h</file>
    <file>engine/device.h</file>
    <file>engine/direct.h</file>
    <file>engine/gather.h</file>
    <file>engine/load.h</file>
    <file>engine/operate.h</file>
    <file>engine/pixels.h</file>
    <file>engine/resample.h</file>
    <file>engine/store.h</file>
    <file>engine/tiles.h</file>
    <file>engine/weights.h</file>
  </gresource>
</gresources>
