#!/usr/bin/env bash
# usage: ./run exec pipelines/one-file-two-readers.sh VIDEO FOLDER
# Decodes VIDEO once. A second process writes every frame to FOLDER/all.yuv, and a third writes the
# first as FOLDER/first.jpg and leaves.
set -euo pipefail
video=${1:?name a video} folder=${2:?name a folder for the results}
channel=example-$$

# The files are passed as descriptors, so that gst-launch-1.0 never parses their names.
gst-launch-1.0 -q cudaringsrc channel=$channel timeout=30000000000 ! video/x-raw ! \
  fdsink fd=3 sync=false 3>"$folder/all.yuv" &
recorder=$!
gst-launch-1.0 -q cudaringsrc channel=$channel timeout=30000000000 num-buffers=1 ! video/x-raw ! \
  videoconvert ! jpegenc ! fdsink fd=3 sync=false 3>"$folder/first.jpg" &
snapshot=$!

gst-launch-1.0 -q filesrc location=/dev/fd/3 ! decodebin3 ! \
  cudaringsink channel=$channel min-readers=2 3<"$video"
wait $recorder
wait $snapshot
