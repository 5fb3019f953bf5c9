# What `./run test` installs into .env-references/, to check the filter against.
name: gst-cudaring-references
channels:
  - conda-forge
dependencies:
  - python=3.13
  - pillow=12.3
  - py-opencv=4.13.0=headless*
