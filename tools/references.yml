# What `./run test` installs into .env-references/, to check the filter against.
name: gst-cudaring-references
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pillow=12.3
  - py-opencv=5.0
