# What ./run installs into .env/ where the system's GStreamer or CUDA Toolkit is missing or too old.
name: gst-cudaring
channels:
  - conda-forge
dependencies:
  - gstreamer=1.28.1
  - gst-plugins-base=1.28.1
  - gst-plugins-good=1.28.1
  - gst-plugins-bad=1.28.1
  - gst-libav=1.28.1 # decodes H.264 and HEVC where there is no GPU
  - glib=2.88
  - zlib=1.3
  - expat=2.8
  - libegl-devel=1.7
  - libgl-devel=1.7
  - cuda-version=13.2
  - cuda-cudart-dev=13.2
  - cuda-nvrtc-dev=13.2
  - meson=1.12
  - ninja=1.13
  - pkg-config=0.29
  - python=3.14
  - numpy=2.5
  - pytest=9.1
  - gobject-introspection=1.86
  - pygobject=3.56
