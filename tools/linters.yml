# What `./run lint` installs into .env-lint/. Pinned, since each release has its own opinions.
name: gst-cudaring-lint
channels:
  - conda-forge
dependencies:
  - clang=22.1.0
  - clang-format=22.1.0
  - clang-tools=22.1.0
  - shellcheck=0.11.0
  - ruff=0.16.9
  - mypy=2.3.0
